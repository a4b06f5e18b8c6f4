"""The lines that tell the user, and not the model, what was recalled, what was saved and what waits to be read."""

import math
import time
from collections import Counter
from collections.abc import Collection, Sequence

from atlaso.hosts.base.events import Event
from atlaso.recall.summary import shortened
from atlaso.records import SHORT_ID, TOOLS, TRANSCRIPT, Record, one_line
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.sessions import Session

LEAST_WAITING = 12  # exchanges; most leave no note, so fewer are not worth a turn
_UNREAD_EVERY = 86_400
_PROPOSALS_EVERY = 7 * 86_400  # where the model has to pass the line on
_PROPOSAL_TOLD = "told:proposal:"
_NO_MODEL = "no-background-model:"
_QUOTED, _NAMED = 3, 8


def recalled(records: Sequence[Record]) -> list[str]:
    if len(records) <= _QUOTED:
        return [f"recalled {_quoted(record, 70)}" for record in records]
    kinds = Counter("earlier chat" if r["kind"] in ("summary", "episode") else r["kind"] for r in records)
    counts = ", ".join(f"{number} {kind}s" if number > 1 else f"1 {kind}" for kind, number in kinds.items())
    ids = " ".join(record["id"][:SHORT_ID] for record in records[:_NAMED])
    if len(records) > _NAMED:
        ids += " …"
    return [f"recalled {counts} [{ids}]; `atlaso why` shows them"]


def saved(store: Store, session: Session, event: Event) -> list[str]:
    """Names the notes that no line has named yet. A new chat names those that the project's last ones could not."""
    turn = store.turns.last(session) if event.kind == "reply" else None
    if turn and turn.reply and turn.due and turn.due <= time.time():
        from atlaso.capture.close import close_turn

        close_turn(store, turn)  # now, so that its notes are named while the user still reads the reply
    copy, outbox = store.local_copy(session.account), store.outbox(session.account)
    chats = store.sessions.latest_in(session.account, session.settings.view, 3) if event.kind == "start" else [session]
    notes: list[Record] = []
    for chat in chats:
        stored = (*copy.of_session(chat.tool, chat.id, "note"), *outbox.of_session(chat.tool, chat.id, "note"))
        found = {note["id"]: note for note in stored if not note["replaced_by"] and TRANSCRIPT not in note["tags"]}
        notes += [found[id_] for id_ in store.sessions.take_unshown(chat, list(found))]
    lines = []
    for note in notes[:_QUOTED]:
        reach = " for all projects" if note["scope"] == "personal" else ""
        lines.append(f"saved {_quoted(note, 110)}{reach}")
    if len(notes) > _QUOTED:
        lines.append(f"saved {len(notes) - _QUOTED} more; `atlaso recent` shows them")
    elif lines:
        lines[-1] += f" (undo: atlaso forget {notes[0]['id'][:SHORT_ID] if len(notes) == 1 else 'ID'})"
    return lines


def proposals(store: Store, session: Session, *, rarely: bool = False) -> list[str]:
    """Gives one line for the proposed rules that are new. With `rarely` a model may read it, so it quotes none."""
    copy, journal = store.local_copy(session.account), store.journal
    new = [note for note in copy.proposals(session.settings.view) if not journal.mark(_PROPOSAL_TOLD + note["id"])]
    if not new or session.settings.scripted:
        return []
    if rarely and not journal.claim("told:proposals", _PROPOSALS_EVERY):
        return []
    new = [note for note in new if journal.claim(_PROPOSAL_TOLD + note["id"], math.inf)]
    formers = copy.replaced_by([note["id"] for note in new])
    amended = {former["replaced_by"] for former in formers if journal.mark(_PROPOSAL_TOLD + former["id"])}
    new = [note for note in new if note["id"] not in amended]
    if len(new) > 1:
        return [f"{len(new)} things that you said could be rules; `atlaso review` shows them"]
    if not new:
        return []
    what = "something" if rarely else _quoted(new[0], 70)
    said = f"you have said {what} again" if new[0]["proposed"] == "repeated" else f"you ruled out {what}"
    return [f"{said}; `atlaso review` can make it a rule"]


def _quoted(record: Record, limit: int) -> str:
    return f'[{record["id"][:SHORT_ID]}] "{shortened(one_line(record["text"]), limit)}"'


def mark_tools_without_a_model(store: Store, tools: Collection[str]) -> None:
    """The daemon tells hooks which they are, since finding out takes more than a hook may load."""
    for tool in TOOLS:
        if bool(store.journal.mark(_NO_MODEL + tool)) != (tool in tools):
            store.journal.stamp(_NO_MODEL + tool, float(tool in tools))


def unread_chats(store: Store, session: Session, settings: Settings) -> list[str]:
    """For a chat's start, where it interrupts no work. It is given once a day for a project."""
    if settings.writer != "own" or not settings.auto_capture or session.settings.scripted:
        return []
    tools, view = [tool for tool in TOOLS if store.journal.mark(_NO_MODEL + tool)], session.settings.view
    if session.tool not in tools:
        return []
    waiting = store.backlog(session.account).count_in(view, tools)
    mark = f"told:unread:{view.bank or ''}:{view.project}"
    if waiting < LEAST_WAITING or not store.journal.claim(mark, _UNREAD_EVERY):
        return []
    return [
        f"{waiting:,} exchanges of this project have not been read for notes yet. "
        'When it suits you, type "update my atlaso notes" in a chat.'
    ]
