"""Operations on the session writer: reading and tidying at the user's wish, and its jobs for the agent in a chat."""

import json
from typing import TypedDict

from atlaso import hosts
from atlaso.daemon.operations.request import Request
from atlaso.errors import BadInput, NotFound, Unavailable
from atlaso.notes.writer import calls, choice, tidying
from atlaso.notes.writer.calls import BadAnswer
from atlaso.notes.writer.in_chat import Assignment, ChatAgent, Taken
from atlaso.notes.writer.queue import Progress
from atlaso.notes.writer.tidying import Left, TidyingReport
from atlaso.records import Record
from atlaso.store.backlog import Tidied
from atlaso.store.known_secrets import KnownSecrets
from atlaso.store.sessions import CaptureSettings, Origin

_LATEST_NOTES = 500


class TidiedNow(TypedDict):
    tidying: TidyingReport | None  # None if nothing was changed
    refusals: list[str]


class Undone(TypedDict):
    at: str  # of the tidying
    restored: list[Record]
    retired: list[Record]
    left: list[Left]
    earlier: bool  # whether there is another to undo


def make_chats_due(request: Request, since: float) -> int:
    """For a user who waits for the session writer. Gives the number of exchanges from `since` on that it can read."""
    request.require_access()
    request.runtime.writer.queue.make_all_due(list(choice.by_tool(request.settings)))
    return _waiting(request, since)


def write_notes(request: Request, first: bool, since: float = 0) -> Progress:
    """One call of the session writer, on a chat from `since` on. The `first` makes all that waits due."""
    request.require_access()
    if first:
        make_chats_due(request, since)
    progress = request.runtime.writer.run_for_a_command(request.settings, since)
    return {**progress, "waiting": _waiting(request, since)}


def _waiting(request: Request, since: float) -> int:
    chosen, paused = choice.by_tool(request.settings), request.store.projects.paused()
    chats = request.store.backlog(request.account).chats(since)
    return sum(chat.episodes for chat in chats if chat.tool in chosen and not paused.cover(chat.project))


def unread_chats(request: Request) -> Assignment | None:
    agent = _agent(request)
    request.catch_up()
    request.refuse_if_revoked()  # the brain may just have said so
    return request.runtime.writer.tickets.fetch(agent)


def submit_notes(request: Request, ticket: str, answer: str) -> Taken:
    agent = _agent(request)
    request.sync_once()  # a note may have been forgotten, or the tool revoked, on another device
    request.refuse_if_revoked()
    known = KnownSecrets(request.store, agent.origin.tool, request.project, request.settings.scrub_patterns)
    answer, left_out = _without_secrets(answer, known)
    taken = request.runtime.writer.tickets.submit(agent, ticket, answer)
    taken["refusals"] += left_out
    return taken


def _without_secrets(answer: str, known: KnownSecrets) -> tuple[str, list[str]]:
    """The agent has its own chat before it too, unscrubbed. Gives its answer without that, and what to tell it."""
    try:
        operations, whole = calls.parse(answer)
    except BadAnswer:
        return answer, []  # it is refused with the reason
    places = []
    for number, operation in enumerate(operations, 1):
        kept, fields = known.leave_out(operation)
        operation.update(kept)
        places += [f"the {field} of operation {number}" for field in fields]
    summary = whole.get("summary")
    if isinstance(summary, dict):
        whole["summary"] = {name: known.hide(part) if isinstance(part, str) else part for name, part in summary.items()}
        if whole["summary"] != summary:
            places.append("the summary")
    if not places:
        return answer, []
    told = f"the secrets or private text in {', '.join(places)}, which were left out"
    return json.dumps(whole, ensure_ascii=False), [told]


def tidy(request: Request) -> TidiedNow:
    log = request.store.writer_log(request.account)
    request.settings.require_privacy()
    if request.store.projects.paused().cover(request.project):
        raise BadInput("this project is paused, so no model is sent its notes; run `atlaso resume` first")
    before = log.last_tidying(request.view)
    progress = request.runtime.writer.queue.tidy_now(request.settings, _origin(request, _tool_with_a_writer(request)))
    if progress["problem"]:
        raise Unavailable(f"nothing was tidied: {progress['problem']}")
    changed = log.last_tidying(request.view) != before
    return TidiedNow(tidying=last_tidying(request) if changed else None, refusals=progress["refusals"])


def last_tidying(request: Request) -> TidyingReport | None:
    request.sync_once()
    tidied = request.store.writer_log(request.account).last_tidying(request.view)
    return _report(request, tidied) if tidied else None


def undo_tidying(request: Request) -> Undone:
    """The tidying stays in the log until all is done, so that this can be run again after a failure."""
    log, outbox = request.store.writer_log(request.account), request.outbox
    tidied = log.last_tidying(request.view)
    if not tidied:
        raise NotFound(f"this device has no tidying of {request.project} to undo")
    request.runtime.drain()
    if outbox.holds_retirement_of(tidied.removed) or any(map(outbox.holds, tidied.made)):
        raise Unavailable("the brain has not taken that tidying yet, so nothing was undone; see `atlaso status`")
    done, brain = _report(request, tidied), request.brain(timeout=60)
    undo = tidying.plan(done)
    restored = [brain.bring_back(note["id"], replaced_on) for note, replaced_on in undo.bring_back]
    for note in undo.retire:
        outbox.add(tidying.retirement(note), None)
    request.runtime.drain()
    hosts.withdraw_notes(request.store.folder)
    retired = request.local_copy.get([note["id"] for note in undo.retire])
    log.remove_tidying(tidied)
    earlier = log.last_tidying(request.view) is not None
    return Undone(at=done["at"], restored=restored, retired=retired, left=undo.left, earlier=earlier)


def _report(request: Request, tidied: Tidied) -> TidyingReport:
    unsent = request.outbox.unsent_notes(held=())
    stored = request.local_copy.get([*tidied.made, *tidied.removed])
    return tidying.report(tidied, {note["id"]: note for note in (*unsent, *stored)})


def _agent(request: Request) -> ChatAgent:
    if not request.tool:
        raise BadInput("only a tool's agent can read chats this way; `atlaso sync` has the session writer read them")
    runtime, origin = request.runtime, _origin(request, request.tool)
    background = runtime.brains.settings()
    return ChatAgent(
        request.account, runtime.writer.queue, request.settings, background, origin, runtime.sync_loop.flush
    )


def _origin(request: Request, tool: str) -> Origin:
    settings = CaptureSettings.of(request.settings, tool, request.project, "", "", "")
    return Origin(tool, "", settings._replace(bank=request.view.bank))


def _tool_with_a_writer(request: Request) -> str:
    """With `own`, it must be a tool that is used in this project, or the notes would reach a second vendor."""
    store, chosen, each = request.store, choice.by_tool(request.settings), choice.allowed_tools(request.settings)
    chats = store.sessions.latest_in(request.account.key, request.view, _LATEST_NOTES)
    notes = store.local_copy(request.account).newest(request.view, "note", _LATEST_NOTES)
    used = [*(chat.tool for chat in chats), *(note["tool"] for note in notes if note["scope"] == "project")]
    for tool in (*used, *(tool for tool in chosen if each[tool].writer != "own")):
        if tool and tool in chosen:
            return tool
    if request.settings.writer == "own":
        raise BadInput(
            "no tool that is used in this project can run the session writer by itself. Its agent tidies when enough "
            'has changed, if you type "update my atlaso notes" in a chat; or name a model with the setting `writer`'
        )
    raise BadInput("tidying needs the session writer, which is off; turn it on with `atlaso setup --writer own`")
