"""The one builder of the items that a chat leaves."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from atlaso.domain.records import MAX_TEXT, Details, Item, Kind, Scope, Writer, details_of, digest, timestamp
from atlaso.domain.tags import MANUAL, TRANSCRIPT, scope_tags
from atlaso.extractors import Episode, Statement
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.store.sessions import Origin


def item(
    origin: Origin,
    client_id: str,
    kind: Kind,
    text: str,
    at: float,
    *,
    scope: Scope = "project",
    tags: Sequence[str] = (),
    details: Details | None = None,
) -> Item:
    made: Item = {
        "client_id": client_id,
        "text": text,
        "kind": kind,
        "tags": [*scope_tags(scope, origin.settings.project), *tags, *origin.settings.tags],
        "bank": origin.settings.bank,
        "tool": origin.tool,
        "session": origin.session,
        "captured_at": timestamp(at),
    }
    return cast(Item, {**made, **details_of(details or {})})


def notes(origin: Origin, writer: Writer, key: str, at: float, statements: Sequence[Statement]) -> Iterator[Item]:
    """`key` names what the writer read. The ids follow from it, so reading it again makes no second copy."""
    counts: Counter[str] = Counter()
    for statement in statements:
        named = () if writer == "gate" else (writer,)  # the gate's ids are older than writers' names
        client_id = digest(origin.tool, origin.session, key, statement.source, counts[statement.source], *named)
        counts[statement.source] += 1
        tags = [f"polarity:{statement.polarity}", f"source:{statement.source}"]
        details: Details = {**(statement.details or {}), "writer": writer}
        made = item(origin, client_id, "note", statement.text, at, scope=statement.scope, tags=tags, details=details)
        changes = {"replaces": list(statement.replaces), "confirms": statement.confirms, "retires": statement.retires}
        yield cast(Item, {**made, **{name: value for name, value in changes.items() if value}})


def whole_turn(origin: Origin, key: str, turn: Episode) -> list[Item]:
    """With `capture = "full"`, a turn is one note."""
    sides = [(name, text) for name, text in (("User", turn.prompt), ("Agent", turn.reply)) if text]
    text = "\n".join(f"{name}: {scrub_to(text, MAX_TEXT // len(sides) - 10)}" for name, text in sides)
    client_id = digest(origin.tool, origin.session, key, "transcript")
    return [item(origin, client_id, "note", text, turn.at, tags=[MANUAL, TRANSCRIPT])] if text else []
