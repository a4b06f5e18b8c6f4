"""The item of a note or a rule that the user, or an agent, gives outright with `remember`."""

import time
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple, cast

from atlaso.errors import BadInput
from atlaso.notes.items import place
from atlaso.notes.polarity import polarity_tag
from atlaso.records import (
    MANUAL,
    Details,
    Item,
    Kind,
    Scope,
    checked_details,
    details_of,
    digest,
    scope_tags,
    timestamp,
)
from atlaso.records.times import seconds_of
from atlaso.records.visibility import View
from atlaso.scrubbing.scrubber import scrub
from atlaso.store.sessions import CaptureSettings


class Said(NamedTuple):
    """What the caller said. Its text and tags are scrubbed already, and its details are not."""

    text: str
    kind: Kind
    scope: Scope
    tags: Sequence[str]
    details: Mapping[str, Any]


def item_of(given: Said, view: View, tool: str | None, patterns: Sequence[str], at: float) -> Item:
    """With `tool`, a note is the agent's."""
    source = ["source:agent"] if tool else []
    item = Item(
        client_id=digest("remember", given.text, time.time_ns()),  # with the time, so a forgotten text can be said anew
        text=given.text,
        kind=given.kind,
        tags=[*scope_tags(given.scope, view.project), MANUAL, polarity_tag(given.text), *source, *given.tags],
        bank=view.bank,
        tool=tool,
        captured_at=timestamp(at),
        writer="agent" if tool and given.kind == "note" else "user",
    )
    return cast(Item, {**item, **_details(given.details, patterns)})


def tied_to(item: Item, settings: CaptureSettings) -> Item:
    """Ties an agent's note to the branch and the package in which the agent works."""
    return cast(Item, {**item, **details_of(place(settings, item.get("files", []), item.get("type")))})


def _details(given: Mapping[str, Any], patterns: Sequence[str]) -> Details:
    fields = {name: given.get(name) for name in ("type", "files", "subject", "triggers")}
    try:
        if given.get("ends_at"):
            fields["ends_at"] = _end(given["ends_at"])
        details = checked_details(fields, lambda text: scrub(text, patterns))
    except ValueError as error:
        raise BadInput(str(error)) from None
    if "triggers" in details:
        details["applies"] = "when"
    return details


def _end(given: str) -> str:
    try:
        end = seconds_of(given, end_of_day=True, local=True)
    except ValueError as error:
        raise ValueError(f"ends_at: {error}") from None
    if end < time.time():
        raise ValueError(f"ends_at: {given} has passed; today is {date.today()}")
    return timestamp(end)
