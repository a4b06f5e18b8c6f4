"""Operations that change the memory. Remembering and forgetting go to disk first, so they work offline."""

import time
from contextlib import suppress
from itertools import chain
from typing import Any

from atlaso.brain_client.records import as_record
from atlaso.daemon.operations.request import Request, bounded, plain_id
from atlaso.domain.records import (
    MAX_FORGET,
    MAX_NAME,
    MAX_TEXT,
    Item,
    Kind,
    Record,
    Scope,
    digest,
    record_of,
    scope_tags,
    timestamp,
)
from atlaso.errors import BadInput, SignedOut, Unavailable
from atlaso.extractors.rules.polarity import polarity
from atlaso.hosts import cursor_rules
from atlaso.settings import parsers
from atlaso.store import forgetting

Fields = dict[str, Any]


def remember(request: Request, text: str, personal: bool, rule: bool, tags: list[str]) -> Fields:
    store, account, view = request.store, request.account, request.view
    text = request.text(text, "the text", MAX_TEXT)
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
            *own_tags,
            *request.settings.tags,
        ],
        bank=view.bank,
        tool=request.tool,
        captured_at=timestamp(time.time()),
    )
    outbox = store.outbox(account)
    known = chain(store.copy(account).with_text(view, kind, text), filter(view.shows, outbox.unsent_notes(held=())))
    record = next((r for r in known if (r["text"], r["kind"], r["scope"]) == (text, kind, scope)), None)
    if not record:
        outbox.add(item, request.tool)
        record = record_of(item)
    request.runtime.uploader.flush()
    request.refuse_if_revoked()
    return {"record": record, "sent": not outbox.holds(record["id"])}


def edit(request: Request, id_: str, text: str | None, scope: Scope | None) -> Record:
    if text is None and scope is None:
        raise BadInput("nothing to change; give a new text or scope")
    fields = {"text": None if text is None else request.text(text, "the text", MAX_TEXT), "scope": scope}
    request.runtime.uploader.flush()
    reply = request.ask(
        "PATCH",
        f"/v1/memories/{plain_id(id_)}",
        fields | {"project": request.project if scope == "project" else None},
        60,
    )
    request.runtime.uploader.flush()
    cursor_rules.remove_all(request.store.folder)
    return as_record(reply)


def forget(request: Request, ids: list[str], session: str | None, project: str | None) -> Fields:
    if sum(map(bool, (ids, session, project))) != 1:
        raise BadInput("say what to forget: ids, or a session, or a project")
    store, account, runtime = request.store, request.account, request.runtime
    ids = list(dict.fromkeys(map(plain_id, ids)))
    if request.tool:
        with suppress(Unavailable, SignedOut):  # the forget itself goes on the shared token
            request.ask("GET", "/v1/health")
    runtime.close_due(everything=not ids)
    runtime.uploader.flush()
    records = _matching(request, ids, session, project)
    found = [record["id"] for record in records]
    summaries = _matching(request, sorted(forgetting.summary_ids(records) - set(found)), None, None)
    outbox, doomed = store.outbox(account), [*records, *summaries]
    with store.db.transaction():
        for first in range(0, len(doomed), MAX_FORGET):
            outbox.request_forget({"ids": [record["id"] for record in doomed[first : first + MAX_FORGET]]})
        if not ids:  # the brain may hold more than this device has seen
            bank, until = request.view.bank, timestamp(time.time())
            outbox.request_forget({"session": session, "project": project, "bank": bank, "until": until})
    if not ids:
        forgetting.erase_sessions(store, account, session, project, request.view.bank)
    if doomed:
        forgetting.remove(store, account, doomed, for_good=True)
    forgetting.erase_traces(store, account)
    cursor_rules.remove_all(store.folder)
    runtime.uploader.flush(timeout=30)
    runtime.brains.forget_left_behind([record["id"] for record in doomed])
    return {
        "ids": found,
        "summaries": [record["id"] for record in summaries],
        "unknown": [id_ for id_ in ids if id_ not in found],
        "sent": not outbox.forget_requests(),
    }


def cleanup(request: Request, days: int, dry_run: bool) -> Fields:
    before = timestamp(time.time() - bounded(days, "the number of days", 0, 36_500) * 86_400)
    request.runtime.uploader.flush()
    reply = request.ask("POST", "/v1/cleanup", {"observations_before": before, "dry_run": dry_run}, 600)
    if not dry_run:
        request.store.sessions.prune()
        request.runtime.drain()
    return reply


def _matching(request: Request, ids: list[str], session: str | None, project: str | None) -> list[Record]:
    """Among the records that this device knows, sent or not."""
    copy, outbox, wanted = request.store.copy(request.account), request.store.outbox(request.account), set(ids)

    def matches(record: Record) -> bool:
        if not (session or project):
            return record["id"] in wanted
        in_bank = record["bank"] == request.view.bank
        return in_bank and (record["session"] == session if session else record["project"] == project)

    candidates = chain(outbox.records(), copy.records() if session or project else copy.get(ids))
    return list({record["id"]: record for record in candidates if matches(record)}.values())
