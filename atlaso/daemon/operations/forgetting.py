"""Operations that remove memories. A forget goes to disk first, so it works offline."""

import time
from contextlib import suppress
from itertools import chain
from typing import Any

from atlaso import hosts
from atlaso.brain_client.api import Cleaned
from atlaso.daemon.operations.request import Request, bounded, plain_id
from atlaso.domain.records import (
    MAX_FORGET,
    Record,
    timestamp,
)
from atlaso.errors import BadInput, SignedOut, Unavailable
from atlaso.store import forgetting

Fields = dict[str, Any]


def forget(request: Request, ids: list[str], session: str | None, project: str | None) -> Fields:
    if sum(map(bool, (ids, session, project))) != 1:
        raise BadInput("say what to forget: ids, or a session, or a project")
    store, account, runtime = request.store, request.account, request.runtime
    ids = list(dict.fromkeys(map(plain_id, ids)))
    if request.tool:
        with suppress(Unavailable, SignedOut):  # the forget itself goes on the shared token
            request.brain().health()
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
    hosts.withdraw_notes(store.folder)
    runtime.uploader.flush(timeout=30)
    runtime.brains.forget_left_behind([record["id"] for record in doomed])
    return {
        "ids": found,
        "summaries": [record["id"] for record in summaries],
        "unknown": [id_ for id_ in ids if id_ not in found],
        "sent": not outbox.forget_requests(),
    }


def cleanup(request: Request, days: int, dry_run: bool) -> Cleaned:
    before = timestamp(time.time() - bounded(days, "the number of days", 0, 36_500) * 86_400)
    request.runtime.uploader.flush()
    reply = request.brain(timeout=600).cleanup(before, dry_run=dry_run)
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
