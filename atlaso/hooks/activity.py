"""The line that tells the user, and not the model, what was recalled and what was saved."""

from collections import Counter
from collections.abc import Sequence

from atlaso.recall.summary import shortened
from atlaso.records import SHORT_ID, TRANSCRIPT, Record, one_line
from atlaso.store import Store
from atlaso.store.sessions import Session

_QUOTED, _NAMED = 3, 8


def recalled(records: Sequence[Record]) -> list[str]:
    if len(records) <= _QUOTED:
        return [f"recalled {_quoted(record, 70)}" for record in records]
    kinds = Counter("earlier chat" if r["kind"] in ("summary", "episode") else r["kind"] for r in records)
    counts = ", ".join(f"{number} {kind}{'s' * (number > 1)}" for kind, number in kinds.items())
    ids = " ".join(record["id"][:SHORT_ID] for record in records[:_NAMED]) + " …" * (len(records) > _NAMED)
    return [f"recalled {counts} [{ids}]; `atlaso why` shows them"]


def saved(store: Store, session: Session, *, at_start: bool) -> list[str]:
    """The notes that no line has named yet. A new chat names those that the project's last ones had no chance to."""
    copy, outbox, notes = store.local_copy(session.account), store.outbox(session.account), list[Record]()
    for chat in store.sessions.latest_in(session.account, session.settings.view, 3) if at_start else [session]:
        stored = (*copy.of_session(chat.tool, chat.id, "note"), *outbox.of_session(chat.tool, chat.id, "note"))
        found = {note["id"]: note for note in stored if not note["replaced_by"] and TRANSCRIPT not in note["tags"]}
        notes += [found[id_] for id_ in store.sessions.take_unshown(chat, list(found))]
    lines = [f"saved {_quoted(n, 110)}" + " for all projects" * (n["scope"] == "personal") for n in notes[:_QUOTED]]
    if len(notes) > _QUOTED:
        lines.append(f"saved {len(notes) - _QUOTED} more; `atlaso recent` shows them")
    elif lines:
        lines[-1] += f" (undo: atlaso forget {notes[0]['id'][:SHORT_ID] if len(notes) == 1 else 'ID'})"
    return lines


def _quoted(record: Record, limit: int) -> str:
    return f'[{record["id"][:SHORT_ID]}] "{shortened(one_line(record["text"]), limit)}"'
