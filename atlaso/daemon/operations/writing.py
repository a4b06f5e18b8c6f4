"""Operations that add to the memory or change it. Remembering goes to disk first, so it works offline."""

import time
from itertools import chain
from typing import Any

from atlaso import hosts
from atlaso.daemon.operations.request import Request
from atlaso.domain.authority import outranks
from atlaso.domain.records import (
    MAX_NAME,
    Item,
    Kind,
    Record,
    Scope,
    digest,
    record_of,
    scope_tags,
    timestamp,
)
from atlaso.errors import BadInput
from atlaso.extractors.rules.polarity import polarity
from atlaso.settings import parsers
from atlaso.store import forgetting, revocations

Fields = dict[str, Any]


def remember(request: Request, text: str, personal: bool, rule: bool, tags: list[str]) -> Fields:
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
    outbox = store.outbox(account)
    known = chain(store.copy(account).with_text(view, kind, text), filter(view.shows, outbox.unsent_notes(held=())))
    record = next((r for r in known if (r["text"], r["kind"], r["scope"]) == (text, kind, scope)), None)
    if not record:
        outbox.add(item, request.tool)
        record = record_of(item)
    elif set(own_tags) - set(record["tags"]) or outranks(record_of(item), record):
        outbox.add({**item, "confirms": record["id"]}, request.tool)
        record = {**record, "tags": list(dict.fromkeys([*record["tags"], *own_tags]))}
    request.runtime.uploader.flush()
    if request.tool and revocations.is_revoked(store.folder, request.tool):
        forgetting.discard_captures(store, account, request.tool, since=began)
        request.refuse_if_revoked()
    return {"record": record, "sent": not outbox.holds(record["id"])}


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
