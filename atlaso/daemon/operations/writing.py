"""Operations that add to the memory or change it. Remembering goes to disk first, so it works offline."""

import time
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any, cast

from atlaso import hosts
from atlaso.daemon.operations.request import Request, bounded
from atlaso.domain.authority import outranks, protection
from atlaso.domain.records import (
    MAX_DETAIL_ENTRIES,
    MAX_NAME,
    Details,
    Item,
    Kind,
    Record,
    Scope,
    checked_details,
    digest,
    record_of,
    timestamp,
    writer_of,
)
from atlaso.domain.tags import scope_tags
from atlaso.errors import BadInput, NotFound
from atlaso.extractors.rules.polarity import polarity
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import parsers
from atlaso.store import forgetting, revocations

Fields = dict[str, Any]


def remember(
    request: Request,
    text: str,
    personal: bool,
    rule: bool,
    tags: list[str],
    details: Mapping[str, Any] = {},
    replaces: Sequence[str] = (),
) -> Fields:
    began = time.time()
    store, account, view = request.store, request.account, request.view
    text = request.whole_text(text)
    kind: Kind = "rule" if rule else "note"
    scope: Scope = "personal" if personal else "project"
    try:
        own_tags = parsers.tags([request.text(tag, "a tag", MAX_NAME) for tag in tags])
    except ValueError as error:
        raise BadInput(f"tags {error}") from None
    item = Item(
        client_id=digest("remember", text, time.time_ns()),  # with the time, so that a forgotten text can be said anew
        text=text,
        kind=kind,
        tags=[
            *scope_tags(scope, request.project),
            "manual",
            f"polarity:{polarity(text)}",
            *["source:agent"] * bool(request.tool),
            *own_tags,
            *request.settings.tags,
        ],
        bank=view.bank,
        tool=request.tool,
        captured_at=timestamp(began),
    )
    item = cast(Item, {**item, **_details(request, details)})
    item["writer"] = "agent" if request.tool and not rule else "user"
    outbox = store.outbox(account)
    known = chain(store.copy(account).with_text(view, kind, text), filter(view.shows, outbox.unsent_notes(held=())))
    record = next((r for r in known if (r["text"], r["kind"], r["scope"]) == (text, kind, scope)), None)
    if replaces or not record:
        if record and writer_of(record) == item["writer"] and "edited_at" not in record:  # the same note, said again
            item |= {"client_id": record["client_id"], "revision": store.journal.rising("remember")}
        if replaces:
            item["replaces"] = _replaceable(request, replaces, record_of(item))
        outbox.add(item, request.tool)
        record = record_of(item)
    elif set(own_tags) - set(record["tags"]) or any(details.values()) or outranks(record_of(item), record):
        outbox.add({**item, "confirms": record["id"]}, request.tool)
        record = {**record, "tags": list(dict.fromkeys([*record["tags"], *own_tags]))}
    request.runtime.uploader.flush()
    if request.tool and revocations.is_revoked(store.folder, request.tool):
        forgetting.discard_captures(store, account, request.tool, since=began)
        request.refuse_if_revoked()
    return {"record": record, "sent": not outbox.holds(record["id"])}


def _details(request: Request, given: Mapping[str, Any]) -> Details:
    ends_at = given.get("ends_at")
    try:
        fields = {"type": given.get("type"), "files": given.get("files"), "ends_at": ends_at and _end(ends_at)}
        return checked_details(fields, lambda text: scrub(text, request.settings.scrub_patterns))
    except ValueError as error:
        raise BadInput(str(error)) from None


def _end(given: str) -> str:
    """A day holds to its end."""
    try:
        moment = datetime.fromisoformat(given := given.strip().upper())
    except ValueError:
        raise ValueError("ends_at: must be a date such as 2031-12-31, with or without a time") from None
    end = moment.timestamp() + (86_400 - 0.001) * (len(given) <= len("2031-12-31"))
    if end < time.time():
        raise ValueError(f"ends_at: {given} has passed; today is {date.today()}")
    return timestamp(end)


def _replaceable(request: Request, given: Sequence[str], new: Record) -> list[str]:
    """Refuses the whole note if one of them must stay, since the two would then contradict each other."""
    bounded(len(given), "the number of notes replaced", 1, MAX_DETAIL_ENTRIES)
    request.runtime.uploader.flush()
    store, account, ids = request.store, request.account, request.full_ids(given)
    known = {r["id"]: r for r in (*store.outbox(account).unsent_notes(held=()), *store.copy(account).get(ids))}
    for id_ in ids:
        if id_ not in known:
            raise NotFound(f"nothing was stored: no memory has the id {id_}")
        if reason := "it is a team's note" if known[id_].get("team") else protection(known[id_], new):
            raise BadInput(f"nothing was stored: {id_} cannot be replaced, as {reason}; the user can `atlaso edit` it")
    return ids


def edit(request: Request, id_: str, text: str | None, scope: Scope | None) -> Record:
    if text is None and scope is None:
        raise BadInput("nothing to change; give a new text or scope")
    text = None if text is None else request.whole_text(text)
    request.runtime.uploader.flush()
    project = request.project if scope == "project" else None
    record = request.brain(timeout=60).edit(request.full_ids([id_])[0], text=text, scope=scope, project=project)
    request.runtime.uploader.flush()
    hosts.withdraw_notes(request.store.folder)
    return record
