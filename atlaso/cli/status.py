"""`atlaso status`."""

import os
import time
from collections import Counter
from contextlib import suppress

from atlaso import hosts
from atlaso.cli.common import Json, client, count, current_project, daemon, emit_json, say, settings
from atlaso.cli.writer import IN_CHAT_REQUEST, turn_on_command
from atlaso.client import daemon_calls
from atlaso.daemon.status import Report, held_locks, without_daemon
from atlaso.errors import StorageError
from atlaso.records import EMBEDDED, one_line
from atlaso.records.times import seconds_of
from atlaso.store import Store, project_of
from atlaso.system import processes, shell


def status(as_json: Json = False) -> None:
    """Show the brain, the daemon, each tool's activity and any problems."""
    report = gather()
    if as_json:
        emit_json(report)
        return
    brain = "embedded" if report["server"] == EMBEDDED else report["server"]
    user = f" as {report['account']}" if report["account"] else ""
    unindexed = f", {report['unindexed']:,} being indexed" if report["unindexed"] else ""
    dropped = f", {report['dropped']:,} dropped past its cap" if report["dropped"] else ""
    absent = "does not answer" if report["daemon_mute"] else "not running; the next hook or command starts it"
    lines = {
        "Brain": f"{brain}, " + (f"signed in{user}" if report["signed_in"] else "not signed in"),
        "Tokens": {"keyring": "in the OS keyring", "file": "in owner-only files", None: ""}[report["tokens"]],
        "Daemon": "running" if report["daemon"] else absent,
        "Memories": f"{report['memories']:,}{unindexed}",
        "Recall": _recall_line(report["embedding"]),
        "Outbox": f"{report['backlog']:,} waiting{dropped}",
        "Writer": f"\n{'':10}".join(_writer_lines(report["writer"])),
        "Follows": ", ".join(f"{hosts.load(tool).TITLE}'s memory" for tool in report.get("following", ())),
        "Project": report["project"],
        "Paused": _paused_line(report),
        "Folder": report["folder"],
    }
    say("\n".join(f"{name:9} {text}" for name, text in lines.items() if text))
    tools = {name: t for name, t in report["tools"].items() if t["last_seen"] or t["credential"] in ("own", "revoked")}
    if tools:
        say(f"\n{'Tool':12} {'Credential':11} {'Last seen':12} {'Last capture':13} {'Last upload':12} Backlog")
    for name, tool in tools.items():
        seen, captured, uploaded = (_ago(tool[field]) for field in ("last_seen", "last_capture", "last_upload"))
        say(f"{name:12} {tool['credential']:11} {seen:12} {captured:13} {uploaded:12} {tool['backlog']:,}")
    if report["writer"]["refused"]:
        _say_refusals(report["writer"]["refused"])
    if report["problems"]:
        say("\nProblems:\n" + "\n".join(f"- {problem}" for problem in report["problems"]))


def gather() -> Report:
    """Asks the brain only if the daemon is running, and starts nothing."""
    folder = settings().folder
    is_mute, held = processes.is_mute(folder), held_locks(folder)
    report = daemon().status() if not is_mute and daemon_calls.is_running(folder) else without_daemon(settings())
    mute = ["the daemon is stopped or stuck; the next hook or command replaces it"] if is_mute else []
    # To note a new folder would take the lock.
    project = project_of(settings(), client().project) if is_mute or held else current_project()
    return {**report, "daemon_mute": is_mute, "project": project, "problems": [*mute, *held, *report["problems"]]}


def _paused_line(report: Report) -> str:
    if report["paused"]["everywhere"]:
        return "everywhere"
    named = report["paused"]["projects"]
    line = ", ".join(named)
    if named and report["project"] not in named:
        with suppress(StorageError), Store(report["folder"], lock_timeout=1) as store:
            paused = store.projects.paused()
            wider = paused.of_project(report["project"]) or paused.of_path(os.getcwd())
            if wider:
                line += f"; this project is paused as part of {wider}"
    return line


def _writer_lines(writer: Report) -> list[str]:
    if writer["setting"] == "off" and not (writer["tools"] or writer["chats_on_request"]):
        return [f"off, so only explicit statements become notes; `{turn_on_command()}` turns it on"]
    lines = [
        f"{', '.join(sorted(set(writer['tools'].values()))) or 'the agent in the chat, on request'}; "
        f"today {writer['tokens_today']:,} of {writer['daily_tokens']:,} tokens, "
        f"in {writer['calls_today']:,} of {writer['daily_calls']:,} calls"
    ]
    if writer["chats"]:
        older = writer["chats_for_sync"]
        needs_sync = f"; {older:,} older, for `atlaso sync` to read" if older else ""
        lines.append(f"waiting: {count(writer['chats'], 'chat')} ({count(writer['backlog'], 'exchange')}){needs_sync}")
    for tool, chats in writer["chats_on_request"].items():
        title = hosts.load(tool).TITLE
        lines.append(f"waiting: {count(chats, 'chat')} of {title}; type {IN_CHAT_REQUEST} in a chat of the project")
    return lines


def _say_refusals(refused: list[Report]) -> None:
    say("\nRefused of the writer's operations in the last week:")
    for (session, reason), times in Counter((each["session"], each["reason"]) for each in refused).items():
        repeated = f" ({times} times)" if times > 1 else ""
        say(one_line(f"- {reason}{repeated}; see `{shell.join(['atlaso', 'show', session])}`"))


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
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"
