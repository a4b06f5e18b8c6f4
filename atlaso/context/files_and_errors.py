"""Looks up the notes on the commands that the agent runs, the files that it opens and the errors that it meets.

They come from the local copy alone, so a tool's hook that has nothing to say waits for no brain.
"""

from collections.abc import Iterable, Iterator

from atlaso.capture.work import path_from_root
from atlaso.hosts.base.events import Action, Event
from atlaso.language import failures
from atlaso.recall import anchors, during_work
from atlaso.recall.eligibility import withheld
from atlaso.records import Record
from atlaso.store import Store
from atlaso.store.sessions import Session

_MOST_FILES = 8


def notes_for(store: Store, session: Session, event: Event, given: list[str]) -> Iterator[Record]:
    for script in event.scripts:
        yield from _for_command(store, session, script)
    if event.kind == "before":
        return
    for action in event.actions:
        command = action.subject[:2_000]
        if action.kind != "edit" and failures.has_failed(command, action.failed, action.exit_code, action.output):
            yield from _for_error(store, session, action)
    touched = [*event.reads, *(action.subject for action in event.actions if action.kind == "edit")]
    for file in touched[:_MOST_FILES]:
        path = path_from_root(file, event.cwd or event.workspace, session.settings.root)
        if not path:
            continue
        found = _allowed(store.anchored(session.account, session.settings.view, path.split("/")), session)
        if found:
            due, unasked = during_work.for_file(found, path, _request(store, session))
            yield from due
            yield from (note for note in unasked if note["id"] not in given and _may_come_unasked(store, session))


def _for_command(store: Store, session: Session, script: str) -> list[Record]:
    found = _allowed(store.anchored(session.account, session.settings.view, [anchors.ON_A_COMMAND]), session)
    return during_work.for_command(found, script) if found else []


def _for_error(store: Store, session: Session, action: Action) -> list[Record]:
    signatures = list(filter(None, map(failures.signature, failures.explanations(action.output))))
    if not signatures:
        return []
    view, word = session.settings.view, during_work.word_to_look_up(signatures[0])
    found = store.anchored(session.account, view, signatures)
    found += store.local_copy(session.account).matching(view, [word], 20) if word else []
    return during_work.for_error(_allowed(found, session), signatures, signatures[0])


def _allowed(records: Iterable[Record], session: Session) -> list[Record]:
    return [record for record in records if record["kind"] != "episode" and not withheld(record, session.situation)]


def _request(store: Store, session: Session) -> str:
    """Gives the last two prompts, since the last may be only "go on"."""
    return "\n".join(turn.prompt for turn in store.turns.with_text(session, 2))


def _may_come_unasked(store: Store, session: Session) -> bool:
    places = (f"unasked {number}" for number in range(during_work.MOST_UNASKED))
    return any(store.sessions.first_time(session, [place]) for place in places)
