"""The session writer: a language model reads a chat beside the stored notes, and says what to add or change."""

from collections.abc import Callable, Sequence

from atlaso.domain.records import Details, Record, Scope, Writer, timestamp
from atlaso.extractors import Episode, Statement
from atlaso.extractors.rules.polarity import polarity
from atlaso.notes.writer.session import answer, prompt
from atlaso.notes.writer.session.answer import Operation

_CHANGE = "Read by the session writer."  # not the note's text, which a forget would then leave in the outbox


class SessionWriter:
    """An `Extractor` for one call. It then has `read`, how many episodes fitted, and the `summary`."""

    name: Writer = "session"

    def __init__(
        self, complete: Callable[[str], str], context: int, notes: Sequence[Record], drafts: Sequence[Record]
    ) -> None:
        """`notes` are the related ones, best first. `drafts` are the gate's notes of this chat, which make way."""
        self._complete, self._context, self._notes, self._drafts = complete, context, notes, drafts
        self.read = 0
        self.summary: dict[str, str] = {}

    def extract(self, new: Sequence[Episode], earlier: Sequence[Episode]) -> list[Statement]:
        asked = prompt.build(new, earlier, self._notes, self._context)
        operations, doubted, self.summary = answer.check(self._complete(asked.data), asked)
        self.read = len(asked.episodes)
        statements, retired = [_statement(operation) for operation in operations], []
        for draft in self._drafts:
            episode = next((one for one in asked.episodes.values() if _rests_on(draft, one)), None)
            if not episode or episode.id in doubted:
                continue
            if (place := _successor(draft, episode, statements)) is None:
                own = Details(sources=[episode.id], branch=draft.get("branch", ""), package="")
                retired.append(Statement(_CHANGE, draft["scope"], "positive", "agent", own, retires=draft["id"]))
            else:
                statements[place] = statements[place]._replace(replaces=(*statements[place].replaces, draft["id"]))
        return [*retired, *statements]  # in this order, or the brain could take a new note for a repeat of a draft


def _statement(operation: Operation) -> Statement:
    note, op = operation.note, operation.op
    scope: Scope = "personal" if operation.personal else "project"
    if note and op in ("confirm", "retire"):
        confirms, retires = (note["id"] * (op == name) for name in ("confirm", "retire"))
        scope = note["scope"] if confirms else scope
        details: Details = {**operation.details, "files": note.get("files", []), "errors": []}
        return Statement(_CHANGE, scope, "positive", operation.source, details, (), confirms, retires)
    replaces = (note["id"],) if note else ()
    return Statement(operation.text, scope, polarity(operation.text), operation.source, operation.details, replaces)


def _rests_on(draft: Record, episode: Episode) -> bool:
    return episode.id in (draft["id"], *draft.get("sources", [])) or draft["stated_at"] == timestamp(episode.at)


def _successor(draft: Record, episode: Episode, statements: Sequence[Statement]) -> int | None:
    """The place of a new note that rests on the same episode, and holds wherever the draft did."""
    for place, new in enumerate(statements):
        is_note = not (new.confirms or new.retires) and new.scope in ("personal", draft["scope"])
        if is_note and episode.id in (new.details or {}).get("sources", []):
            return place
    return None
