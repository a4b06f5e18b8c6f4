"""Operations that remove memories. A forget goes to disk first, so it works offline."""

import time
from contextlib import suppress
from itertools import chain
from typing import Any

from atlaso import hosts
from atlaso.brain_client.api import CleanupReply
from atlaso.daemon import left_behind
from atlaso.daemon.operations.request import Request, bounded
from atlaso.domain import merges
from atlaso.domain.records import MAX_FORGET, Record, record_id, summary_client_id, timestamp
from atlaso.errors import BadInput, SignedOut, Unavailable
from atlaso.store import forgetting

Fields = dict[str, Any]


def forget(request: Request, ids: list[str], session: str | None, project: str | None) -> Fields:
    if sum(map(bool, (ids, session, project))) != 1:
        raise BadInput("say what to forget: ids, or a session, or a project")
    project = project and request.store.projects.of_key(project)
    store, account, runtime = request.store, request.account, request.runtime
    if request.tool:
        with suppress(Unavailable, SignedOut):  # the forget itself goes on the shared token
            request.brain().health()
    runtime.close_due(everything=not ids)
    runtime.uploader.flush()
    ids, session = request.full_ids(ids), request.full_session(session)
    records, outbox = _matching(request, ids, session, project), store.outbox(account)
    if shared := next((record for record in records if "team" in record), None):
        raise BadInput(
            f"{shared['id']} is {shared['author']}'s note in the team {shared['team']}, so nothing was forgotten; "
            "`atlaso hide ID` hides it for you, and its author or a maintainer can `atlaso unshare ID`"
        )
    if ids:
        records += merges.originals(records, lambda wanted: _matching(request, wanted, None, None))
    found = [record["id"] for record in records]
    merged = merges.made_from(records, [*outbox.unsent_notes(held=()), *store.copy(account).merged_notes()])
    if request.tool and (rule := next((record for record in (*records, *merged) if record["kind"] == "rule"), None)):
        remedy = f"only the user can, with `atlaso rules remove {rule['id']}`"
        raise BadInput(f"nothing was forgotten: an agent cannot erase a standing rule; {remedy}")
    chats = {(r["tool"], r["session"]) for r in records if r["tool"] and r["session"]}
    summaries = _matching(request, sorted({record_id(summary_client_id(*c)) for c in chats} - set(found)), None, None)
    with store.db.transaction():
        if not ids:  # the brain may hold more than this device has seen
            bank, until = request.view.bank, timestamp(time.time())
            outbox.request_forget({"session": session, "project": project, "bank": bank, "until": until})
        for first in range(0, len(found), MAX_FORGET):
            outbox.request_forget({"ids": found[first : first + MAX_FORGET], "with_originals": bool(ids)})
    if not ids:
        forgetting.erase_sessions(store, account, session, project, request.view.bank)
    if not ids:
        merged += [record for record in records if "merged" in record]
        records = [record for record in records if "merged" not in record]
    _remove_merged(request, merged)
    forgetting.remove(store, account, records, quotes_too=not project)
    runtime.uploader.flush(timeout=30)
    if not (sent := not outbox.forget_requests()) and not project:
        forgetting.cut_from_copy(store, account, records)
    forgetting.erase_traces(store, account)
    hosts.withdraw_notes(store.folder)
    left_behind.withdraw(store, runtime.brains, list(map(forgetting.Withdrawn, records)))
    unknown = [id_ for id_ in ids if id_ not in found]
    return {
        "ids": found,
        "summaries": [record["id"] for record in summaries],
        "unknown": unknown,
        "sent": sent,
        "merged": [record["id"] for record in merged if record["id"] not in found],
    }


def _remove_merged(request: Request, merged: list[Record]) -> None:
    """Removes merged notes and puts their originals back in force, as the brain will once it hears.

    Their quotes are not cut, because they also say what those originals do.
    """
    copy = request.store.copy(request.account)
    successors = {note["id"]: note["replaced_by"] for note in merged}
    for original in copy.get([id_ for note in merged for id_ in note.get("merged", [])]):
        successor, passed = original["replaced_by"], set()
        while successor in successors and successor not in passed:
            passed.add(successor)
            successor = successors[successor]
        branches = [entry for entry in original.get("replaced_on", []) if entry.partition(" ")[2] not in successors]
        copy.put([{**original, "replaced_by": successor, "replaced_on": branches}])
    forgetting.remove(request.store, request.account, merged, quotes_too=False)


def cleanup(request: Request, days: int | None, dry_run: bool) -> CleanupReply:
    """`days` is for observations, and None keeps them. Episodes go by their setting."""
    days = None if days is None else bounded(days, "the number of days", 0, 36_500)
    request.runtime.uploader.flush()
    brain = request.brain(timeout=600)
    reply = brain.cleanup(days, request.settings.episode_days or None, dry_run=dry_run, compact=True)
    if not dry_run:
        request.store.sessions.prune()
        request.runtime.drain()
        request.store.compact(request.account)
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
