"""`atlaso status`."""

import time

from atlaso.cli.common import Json, count, current_project, daemon, emit_json, say, settings
from atlaso.client import daemon_calls
from atlaso.daemon.status import Report, without_daemon
from atlaso.domain.records import EMBEDDED
from atlaso.domain.times import seconds_of


def status(as_json: Json = False) -> None:
    """Show the brain, the daemon, each tool's activity, and anything that is wrong."""
    report = gather()
    if as_json:
        emit_json(report)
        return
    brain = "embedded" if report["server"] == EMBEDDED else report["server"]
    user = f" as {report['account']}" if report["account"] else ""
    lines = {
        "Brain": f"{brain}, " + (f"signed in{user}" if report["signed_in"] else "not signed in"),
        "Tokens": {"keyring": "in the OS keyring", "file": "in owner-only files", None: ""}[report["tokens"]],
        "Daemon": "running" if report["daemon"] else "not running; the next hook or command starts it",
        "Memories": f"{report['memories']:,}" + f", {report['unindexed']:,} being indexed" * bool(report["unindexed"]),
        "Recall": _recall_line(report["embedding"]),
        "Outbox": f"{report['backlog']:,} waiting"
        + f", {report['dropped']:,} dropped past its cap" * bool(report["dropped"]),
        "Writer": _writer_line(report["writer"]),
        "Project": report["project"],
        "Paused": "everywhere" if report["paused"]["everywhere"] else ", ".join(report["paused"]["projects"]),
        "Folder": report["folder"],
    }
    say("\n".join(f"{name:9} {text}" for name, text in lines.items() if text))
    tools = {name: t for name, t in report["tools"].items() if t["last_seen"] or t["credential"] in ("own", "revoked")}
    if tools:
        say(f"\n{'Tool':12} {'Credential':11} {'Last seen':12} {'Last capture':13} {'Last upload':12} Backlog")
    for name, tool in tools.items():
        seen, captured, uploaded = (_ago(tool[field]) for field in ("last_seen", "last_capture", "last_upload"))
        say(f"{name:12} {tool['credential']:11} {seen:12} {captured:13} {uploaded:12} {tool['backlog']:,}")
    if report["problems"]:
        say("\nProblems:\n" + "\n".join(f"- {problem}" for problem in report["problems"]))


def gather() -> Report:
    """Asks the brain only if the daemon is running, and starts nothing."""
    report = daemon().status() if daemon_calls.is_running(settings().folder) else without_daemon(settings())
    return {**report, "project": current_project()}


def _writer_line(writer: Report) -> str:
    if not writer["tools"]:
        return "off, so notes are picked by rules; `atlaso setup --help` shows the choices"
    return (
        f"{' and '.join(sorted(set(writer['tools'].values())))}, {count(writer['backlog'], 'exchange')} waiting; "
        f"today {writer['calls_today']:,} of {writer['daily_calls']:,} calls, about {writer['tokens_today']:,} tokens"
    )


def _recall_line(embedding: Report | None) -> str:
    if not embedding:
        return ""
    return {
        "ready": f"by keyword and meaning, with {embedding['model']}",
        "loading": f"by keyword while {embedding['model']} loads",
        "missing": f"by keyword only: the model {embedding['model']} is missing; `atlaso setup` fetches it",
        "damaged": f"by keyword only: the model {embedding['model']} is damaged",
        "unsupported": "by keyword only: onnxruntime is not installed, as it has no build for this Python and system",
    }.get(embedding["state"], "by keyword only: embedding_model is none")


def _ago(moment: str | None) -> str:
    if not moment:
        return "never"
    seconds = time.time() - seconds_of(moment)
    units = (("d", 86_400), ("h", 3600), ("min", 60))
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in units if seconds >= size), "just now")
