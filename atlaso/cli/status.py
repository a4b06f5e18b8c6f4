"""`atlaso status`."""

import os
import time
from datetime import datetime
from typing import Any

from atlaso import __version__
from atlaso.cli.common import Json, ask_daemon, client, count, emit_json, say, settings
from atlaso.client import daemon_calls
from atlaso.domain.records import EMBEDDED, TOOLS, timestamp
from atlaso.errors import AtlasoError
from atlaso.store import Store, pauses, revocations
from atlaso.store.account import VERSION, Account, account_for, read_auth, saved_account
from atlaso.system import files

Report = dict[str, Any]
_TIMES = {"last_seen": "seen", "last_capture": "capture", "last_upload": "upload"}


def status(as_json: Json = False) -> None:
    """Show the brain, the daemon, each tool's activity, and anything that is wrong."""
    report = gather()
    if as_json:
        emit_json(report)
        return
    brain = "embedded" if report["server"] == EMBEDDED else report["server"]
    lines = {
        "Brain": f"{brain}, {'signed in' if report['signed_in'] else 'not signed in'}",
        "Tokens": {"keyring": "in the OS keyring", "file": "in owner-only files", None: ""}[report["tokens"]],
        "Daemon": "running" if report["daemon"] else "not running; the next hook or command starts it",
        "Memories": f"{report['memories']:,}" + f", {report['unindexed']:,} being indexed" * bool(report["unindexed"]),
        "Recall": _recall_line(report["embedding"]),
        "Outbox": f"{report['backlog']:,} waiting"
        + f", {report['dropped']:,} dropped past its cap" * bool(report["dropped"]),
        "Project": report["project"],
        "Paused": "everywhere" if report["paused"]["everywhere"] else ", ".join(report["paused"]["projects"]),
        "Folder": report["folder"],
    }
    say("\n".join(f"{name:9} {text}" for name, text in lines.items() if text))
    tools = {name: t for name, t in report["tools"].items() if t["last_seen"] or t["credential"] in ("own", "revoked")}
    if tools:
        say(f"\n{'Tool':12} {'Credential':11} {'Last seen':12} {'Last capture':13} {'Last upload':12} Backlog")
    for name, tool in tools.items():
        seen, captured, uploaded = (_ago(tool[field]) for field in _TIMES)
        say(f"{name:12} {tool['credential']:11} {seen:12} {captured:13} {uploaded:12} {tool['backlog']:,}")
    if report["problems"]:
        say("\nProblems:\n" + "\n".join(f"- {problem}" for problem in report["problems"]))


def gather() -> Report:
    """Asks the brain only if the daemon is running, and starts nothing."""
    folder, problems = settings().folder, list(settings().warnings)
    account = saved_account(folder) or Account(settings().server or EMBEDDED)
    running = daemon_calls.is_running(folder)
    health: Report = {}
    try:
        account_for(settings())
        health = ask_daemon("health") if running and account.signed_in else {}
    except AtlasoError as trouble:
        problems.append(str(trouble))
    account, auth = saved_account(folder) or account, read_auth(folder) or {}
    with Store(folder) as store:
        marks, faults, backlog = store.journal.marks(), store.journal.faults(), store.outbox(account).backlog()
        refusals = store.outbox(account).refusals()
        memories = health["deposit_count"] if "deposit_count" in health else _copied(store, account, problems)
    if health or problems[len(settings().warnings) :]:  # just now is better than what was last recorded
        faults.pop("brain", None)
    if not account.signed_in and not faults.keys() & {"signed-out", "approve"}:
        problems.append(f"this device is not signed in; run `atlaso {'connect' if auth else 'setup'}`")
    problems += faults.values()
    if refusals:
        refused = count(len(refusals), "item")
        problems.append(f"the brain refused {refused} ({refusals[-1]['reason']}); `atlaso sync --retry` tries again")
    return {
        "version": __version__,
        "folder": folder,
        "server": account.server,
        "signed_in": account.signed_in,
        "tokens": "file" if "token" in auth else "keyring" if "fingerprint" in auth else None,
        "daemon": running,
        "memories": memories,
        "unindexed": health.get("pending", 0),
        "embedding": health.get("embedding") or _embedding_on_disk(account),
        "backlog": sum(backlog.values()),
        "set_aside": refusals,
        "dropped": int(marks.get("dropped", 0)),
        "project": client().project,
        "paused": pauses.read(folder)._asdict(),
        "tools": {tool: _tool(tool, account, marks) | {"backlog": backlog.get(tool, 0)} for tool in TOOLS},
        "problems": list(dict.fromkeys(problems)),
    }


def _copied(store: Store, account: Account, problems: list[str]) -> int:
    try:
        return store.copy(account).count()
    except AtlasoError as trouble:
        problems.append(str(trouble))
        return 0


def _tool(tool: str, account: Account, marks: dict[str, float]) -> Report:
    folder = settings().folder
    try:
        fields = files.read_json(os.path.join(folder, "tools", f"{tool}.json"), VERSION) or {}
    except AtlasoError:
        fields = {}
    if revocations.is_revoked(folder, tool):
        credential = "revoked"
    elif not account.signed_in:
        credential = "none"
    else:
        credential = "own" if fields.get("device_id") == account.device_id else "shared"
    times = {field: marks.get(f"{mark}:{tool}") for field, mark in _TIMES.items()}
    return {"credential": credential} | {field: timestamp(at) if at else None for field, at in times.items()}


def _embedding_on_disk(account: Account) -> Report | None:
    if not account.embedded:
        return None
    from atlaso.brain.retrieval.embedding.download import has_model, is_off

    name = settings().embedding_model
    present = not is_off(name) and has_model(name, os.path.join(settings().folder, "models"))
    return {"model": name, "state": "ready" if present else "off" if is_off(name) else "missing"}


def _recall_line(embedding: Report | None) -> str:
    if not embedding:
        return ""
    return {
        "ready": f"by keyword and meaning, with {embedding['model']}",
        "loading": f"by keyword while {embedding['model']} loads",
        "missing": f"by keyword only: the model {embedding['model']} is missing; `atlaso setup` fetches it",
    }.get(embedding["state"], "by keyword only: embedding_model is none")


def _ago(moment: str | None) -> str:
    if not moment:
        return "never"
    seconds = time.time() - datetime.fromisoformat(moment).timestamp()
    units = (("d", 86_400), ("h", 3600), ("min", 60))
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in units if seconds >= size), "just now")
