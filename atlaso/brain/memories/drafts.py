"""From an item as it was sent to a checked and scrubbed row. This is the slow part of storing, and takes no lock."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from atlaso.binding import rules
from atlaso.brain.memories.requests import Clock, Edit, NewItem
from atlaso.brain.memories.rows import Row
from atlaso.errors import BadInput
from atlaso.records import (
    ALL_BANKS,
    DETAILS,
    MANUAL,
    MAX_NAME,
    MAX_TEXT,
    SCOPES,
    Scope,
    checked_details,
    record_id,
    scope_of,
    scope_tags,
)
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub, scrub_to

KEPT_BY_THE_BRAIN = ("confirmations", "confirmed_at", "fetches", "edited_at", "kept_at", "forget_at")
_SET_BY_SHARING = {"team": None, "author": None}  # so that no note passes for a teammate's


class Draft(NamedTuple):
    row: Row  # with no `pk` or `seq` yet
    item: NewItem


def draft(user_id: str, fields: object, tool: str | None, clock: Clock) -> Draft:
    item = NewItem.parse(fields)
    if item.bank == ALL_BANKS:
        raise BadInput(f"bank: {ALL_BANKS} means every bank, and a memory goes in one")
    tags = [_canonical(tag) for tag in item.tags if tag]
    if any(tag.lower().startswith("scope:") and tag.removeprefix("scope:") not in SCOPES for tag in tags):
        raise BadInput(f"tags: this brain knows only the scopes {' and '.join(SCOPES)}; upgrade it")
    times = {name: min(getattr(item, name) or "", clock.now) for name in ("confirmed_at", "edited_at")}
    given = {**cast(dict[str, Any], fields), **times, "ends_at": item.ends_at, "lifted_until": item.lifted_until}
    if tool and (item.rebinds or any(map(given.get, rules.FIELDS))):
        raise BadInput(rules.ONLY_THE_USER)
    given["forget_at"] = None  # nothing would finish the drop of a restored note, and it may have been undone
    details = _checked(given if item.restored else given | dict.fromkeys(KEPT_BY_THE_BRAIN))
    scope, project = scope_of(tags)
    own_id = record_id(item.client_id)
    row = {
        "user_id": user_id,
        "id": own_id,
        "client_id": item.client_id,
        "text": _storable_text(item.text),
        "kind": item.kind,
        "scope": scope,
        "project": project,
        "bank": item.bank,
        "tool": item.tool or tool,
        "session": item.session or None,
        "tags": with_scope(tags, scope, project),
        "stated_at": clock.date_of(item.captured_at),
        "created_at": clock.now,
        "replaced_by": item.replaced_by if item.replaced_by not in ("", own_id) else None,
        "revision": item.revision,
        "edited": "edited_at" in details and item.kind in ("note", "rule"),
        "restored": item.restored,
    }
    return Draft(row | details, item)


def rewording(row: Row, request: Edit) -> Row:
    """Gives the text, the kind and the successor that an edit leaves a row with."""
    return {
        "text": row["text"] if request.text is None else _storable_text(request.text),
        "kind": request.kind or row["kind"],
        "replaced_by": None if request.brings_back else row["replaced_by"],
    }


def amendments(details: Mapping[str, Any]) -> Row:
    """Gives those of an edit's details that a client may change. An empty value removes one."""
    fixed = (*KEPT_BY_THE_BRAIN, *rules.FIELDS, "writer")
    given = {name: details[name] for name in DETAILS if name in details and name not in fixed}
    ends_at = NewItem.parse({"client_id": "-", "text": "", "ends_at": given.get("ends_at") or None}).ends_at
    return dict.fromkeys(given) | _checked({**given, "ends_at": ends_at})


def _checked(details: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(checked_details({**details, **_SET_BY_SHARING}, lambda text: scrub(valid_unicode(text))))
    except ValueError as error:
        raise BadInput(str(error)) from None


def _storable_text(text: str) -> str:
    scrubbed = scrub_to(text, MAX_TEXT)
    if not scrubbed.strip():
        raise BadInput("text: is empty, or is all private")
    return scrubbed


def with_scope(tags: Sequence[str], scope: Scope, project: str | None) -> list[str]:
    """Gives the same tags in the same order, except that they name no place but this one."""
    place = scope_tags(scope, project)
    kept = [tag for tag in tags if tag in place or not tag.startswith(("scope:", "project:"))]
    return list(dict.fromkeys([*kept, *place]))


def as_users_words(tags: Sequence[str]) -> list[str]:
    return ["source:user" if tag == "source:agent" else tag for tag in tags]


def _canonical(tag: str) -> str:
    """`Scope:Project` taken as an ordinary tag would make a project's note personal."""
    lowered = tag.lower().replace(" ", "") if tag.lower().startswith("scope:") else tag.lower()
    if lowered in (MANUAL, "scope:personal", "scope:project"):
        return lowered
    if lowered.startswith("project:"):
        return f"project:{tag[len('project:') :].strip()}"
    return " ".join(scrub(tag).split())[:MAX_NAME] or "private"
