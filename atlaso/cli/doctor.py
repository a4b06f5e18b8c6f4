"""`atlaso doctor`: whether each tool is installed, and whether its hooks work and have been seen to fire."""

import os
import time
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from typer import Option

from atlaso import hosts
from atlaso.cli.common import Json, count, daemon, emit_json, say, settings, short_time, tool_named, warn
from atlaso.cli.status import gather
from atlaso.client import daemon_calls
from atlaso.errors import AtlasoError, BadInput, Unavailable
from atlaso.hooks import live_test
from atlaso.install import tools
from atlaso.install.disk import shown
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan
from atlaso.notes.writer import choice
from atlaso.records import TOOLS, one_line
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.system import sqlite

_VERDICTS = {
    "delivered": "delivered",
    "dropped": "not delivered: the hook answered, and the reply does not have its word",
    "no hook fired": "not tried: no hook fired there",
}
_CREDENTIALS = {"own": "its own", "shared": "the device's shared token"}


@dataclass
class Checkup:
    installed: bool
    last_seen: str | None = None
    last_capture: str | None = None
    last_upload: str | None = None
    backlog: int = 0
    credential: str = "none"
    hook_ms: int | None = None  # None if the sample prompt got no answer
    writer: str = ""  # the way from its chats to a model, in words
    writer_program: str | None = None  # its path, if it is found and can be used
    problems: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)  # nothing is broken, so these do not change the exit code


def doctor(
    live: Annotated[str | None, Option(metavar="TOOL", help="Test with one prompt what reaches its model.")] = None,
    as_json: Json = False,
) -> None:
    """Check the brain and the hooks, and suggest remedies."""
    plan = Plan(os.environ, settings().folder)
    installs = tools.installed(plan)
    if live is not None:
        _live_test(tool_named(live), installs, as_json)
        return
    status, detected, checkups = _status(), tools.detected(plan), {}
    for tool in TOOLS:
        own = [install for install in installs if install.tool == tool]
        checkups[tool] = checkup = _check(tool, own, status["tools"].get(tool, {}))
        if own:
            _check_writer(tool, checkup, status.get("writer", {}).get("tools", {}))
        elif tool in detected:
            checkup.hints.append(f"it is on this machine; run `atlaso setup --tool {tool}`")
    general = status["problems"]
    if not installs:
        general.append("no tool is set up; run `atlaso setup`")
    problems = len(general) + sum(len(checkup.problems) for checkup in checkups.values())
    unproven = [tool for tool, checkup in checkups.items() if checkup.installed and not checkup.last_seen]
    splits = daemon().likely_splits() if status.get("brain_answered") else []
    hints = [
        f"{old} and {new} may be one project; if so, run `atlaso projects merge {old} {new}`" for old, new in splits
    ]
    if not sqlite.has_log_fix():
        hints.append(sqlite.LACKS_LOG_FIX)
    if as_json:
        each = {tool: asdict(checkup) for tool, checkup in checkups.items()}
        emit_json({"ok": not problems, "problems": general, "hints": hints, "never_fired": unproven, "tools": each})
    else:
        if status.get("brain_answered"):
            say(f"Brain: answers, and holds {count(status['memories'], 'memory')}")
        for tool, checkup in checkups.items():
            if checkup.installed or checkup.hints:
                _print(tool, checkup)
        for hint in hints:
            say(f"hint: {one_line(hint)}")
        for problem in general:
            say(f"problem: {problem}")
    if problems:
        raise AtlasoError(f"{count(problems, 'problem')} found; each is listed with its remedy")
    if unproven and not as_json:
        titles = ", ".join(hosts.load(tool).TITLE for tool in unproven)
        say(f"Not known to work yet: no hook has fired in {titles}. Send a prompt there, then run this again.")
    elif not as_json:
        say("No problem found.")


def _status() -> dict[str, Any]:
    status: dict[str, Any] = {"tools": {}, "problems": []}
    if not os.path.isdir(settings().folder):  # asking would make it
        return status
    try:
        status = gather()
        if status["signed_in"] and not (status["daemon"] or status["daemon_mute"]):  # only the daemon can ask the brain
            daemon_calls.ensure_running(settings().folder)
            status = gather()
    except AtlasoError as error:
        status["problems"].append(str(error))
    return status


def _check(tool: str, installs: list[Install], status: dict[str, Any]) -> Checkup:
    facts = ("last_seen", "last_capture", "last_upload", "backlog", "credential")
    checkup = Checkup(bool(installs), **{fact: status[fact] for fact in facts if fact in status})
    if not installs:
        return checkup
    for install in installs:
        plan = Plan(os.environ, settings().folder)
        checkup.problems += tools.faults(install, plan.survey([install]))
        checkup.problems += hosts.load(tool).obstacles(plan.site(install))
        checkup.hints += hosts.load(tool).doubts(plan.site(install))
        try:
            checkup.hook_ms = tools.time_hook(plan.site(install))
        except Unavailable as failure:
            checkup.hook_ms = None
            checkup.problems.append(str(failure))
    if checkup.credential == "revoked":
        checkup.problems.append(f"it is revoked, so it has no memory; `atlaso connect --tool {tool}` restores it")
    if not checkup.last_seen and not checkup.problems:
        checkup.hints.append(f"no hook has fired yet; one should with the next prompt. {hosts.load(tool).AFTER_SETUP}")
    checkup.problems = list(dict.fromkeys(checkup.problems))
    return checkup


def _check_writer(tool: str, checkup: Checkup, in_the_daemon: dict[str, str]) -> None:
    """With the writer off, it looks for the program that `own` would run."""
    own = Settings(os.environ, tool)
    route = choice.routes("own" if own.writer == "off" else own.writer, [tool], own)[tool]
    checkup.writer_program = route.path or None
    found = f"{route.model} at {route.title}" if route.name == "llm" else f"{route.name} is at {shown(route.path)}"
    if own.writer == "off":
        checkup.writer = f"off ({route.reason or found})"
    elif not route.reason:
        checkup.writer = found
        if route.path and route.setting not in own.sources:
            remedy = f"`atlaso setup --writer {own.writer}` tries it and saves its path"
            checkup.hints.append(f"a daemon that an editor starts may not find {route.name}; {remedy}")
    elif tool in in_the_daemon:
        checkup.writer = "cannot run"
        checkup.problems.append(f"the session writer cannot read its chats: {route.reason}")
    else:
        checkup.writer = f"the agent in the chat, on request ({route.reason})"


def _print(tool: str, checkup: Checkup) -> None:
    say(f"{hosts.load(tool).TITLE}: {'set up' if checkup.installed else 'not set up'}")
    if checkup.installed:
        seen = f"{short_time(checkup.last_seen, seconds=True)} UTC" if checkup.last_seen else "never"
        say(f"  last seen firing  {seen}")
        say(f"  sample prompt     {'no answer' if checkup.hook_ms is None else f'answered in {checkup.hook_ms} ms'}")
        say(f"  credential        {_CREDENTIALS.get(checkup.credential, checkup.credential)}")
        say(f"  backlog           {checkup.backlog:,}")
        say(f"  writer            {checkup.writer}")
    for problem in checkup.problems:
        say(f"  problem: {problem}")
    for hint in checkup.hints:
        say(f"  hint: {hint}")


def _live_test(tool: str, installs: list[Install], as_json: bool) -> None:
    title, tell = hosts.load(tool).TITLE, warn if as_json else say
    if all(install.tool != tool for install in installs):
        raise BadInput(f"{title} is not set up; run `atlaso setup --tool {tool}`")
    with Store(settings().folder) as store:
        live_test.begin(store.journal, tool)
        try:
            minutes, deadline = live_test.SECONDS // 60, time.monotonic() + live_test.SECONDS
            tell(f"Start a new chat in {title} and send this. Waiting for {minutes} minutes; Ctrl-C gives up.")
            tell(f"\n  {live_test.PROMPT}\n")
            while (verdicts := live_test.verdicts(store.journal, tool)) is None:
                if time.monotonic() > deadline:
                    raise AtlasoError(f"no hook of {title} reported a reply; `atlaso doctor` may say why")
                time.sleep(0.25)
        finally:
            live_test.end(store.journal, tool)
    if as_json:
        emit_json({"tool": tool, "paths": verdicts})
    else:
        say("\n".join(f"  {path:14}  {_VERDICTS[verdict]}" for path, verdict in verdicts.items()))
    if "delivered" not in verdicts.values():
        raise AtlasoError(f"no hook's context reached the model in {title}, so it has notes only through MCP")
