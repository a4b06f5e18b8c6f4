"""What is known of the file that the agent has just opened, or of the error that it has just met.

It comes from the local copy alone, so a tool's hook that has nothing to say waits for no brain.
"""

from collections.abc import Callable, Iterator, Sequence

from atlaso.capture.observation import path_from_root
from atlaso.domain import anchors, failures
from atlaso.domain.records import WRITERS, Record, writer_of
from atlaso.domain.teams import said_once
from atlaso.hosts.base.events import Action, Event
from atlaso.store import Store
from atlaso.store.sessions import Session

_FOR_A_FILE, _FOR_AN_ERROR, _MOST_FILES = 3, 2, 8
_QUOTED_WORDS = 3  # of an error, that a note must hold to be about it

MayGive = Callable[[Record], bool]


def notes_for(store: Store, session: Session, event: Event, may_give: MayGive) -> Iterator[Record]:
    """Each file and error always yields the same few, so that leaving out what was given leaves nothing."""
    for action in event.actions:
        if action.kind != "edit" and failures.has_failed(
            action.subject[:2_000], action.failed, action.exit_code, action.output
        ):
            yield from _for_error(store, session, action, may_give)
    touched = [*event.reads, *(action.subject for action in event.actions if action.kind == "edit")]
    for given in touched[:_MOST_FILES]:
        if path := path_from_root(given, event.cwd or event.workspace, session.settings.root):
            found = store.anchored(session.account, session.settings.view, path.split("/"))
            closeness = {note["id"]: anchors.closeness(note, path) for note in found if may_give(note)}
            near = _best_first([note for note in found if closeness.get(note["id"])])
            yield from sorted(near, key=lambda note: -closeness[note["id"]])[:_FOR_A_FILE]


def _for_error(store: Store, session: Session, action: Action, may_give: MayGive) -> list[Record]:
    signatures = list(filter(None, map(failures.signature, failures.explanations(action.output))))
    if not signatures:
        return []
    view = session.settings.view
    found = list(filter(may_give, store.anchored(session.account, view, signatures)))
    notes = [record for record in found if record["kind"] != "episode"]
    if len(words := failures.telling_words(signatures[0])) >= _QUOTED_WORDS or any(len(word) > 11 for word in words):
        quoting = store.copy_of(session.account).matching(view, [max(words, key=len)], 20)
        notes += [
            n for n in quoting if n["kind"] != "episode" and may_give(n) and words <= failures.telling_words(n["text"])
        ]
    return _best_first(notes)[:_FOR_AN_ERROR]


def _best_first(records: Sequence[Record]) -> list[Record]:
    newest = sorted({r["id"]: r for r in records}.values(), key=lambda record: record["stated_at"], reverse=True)
    return said_once(sorted(newest, key=lambda record: WRITERS.index(writer_of(record))))
