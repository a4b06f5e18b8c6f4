"""Operations that remove memories. A forget goes to disk first, so it works offline."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from atlaso import hosts
from atlaso.capture import close
from atlaso.daemon.operations.request import Request, bounded
from atlaso.errors import AtlasoError, BadInput, NotFound, SignedOut, Unavailable
from atlaso.forgetting import mentions, merges
from atlaso.forgetting.mentions import Mention
from atlaso.records import MAX_BATCH, MAX_FORGET, Record, record_id, summary_client_id, timestamp
from atlaso.store import erasing
from atlaso.sync import former_brain
from atlaso.sync.api import CleanupReply

Fields = dict[str, Any]


def forget(request: Request, ids: list[str], session: str | None, project: str | None) -> Fields:
    if sum(map(bool, (ids, session, project))) != 1:
        raise BadInput("say what to forget: ids, or a session, or a project")
    project = project and request.store.projects.of_key(project)
    store, account, runtime = request.store, request.account, request.runtime
    if request.tool:
        with suppress(Unavailable, SignedOut):  # the forget itself goes on the shared token
            request.brain().health()
    close.close_due(store, everything=not ids)  # the runtime's own would wake the sync_loop
    ids, session, outbox = request.full_ids(ids), request.full_session(session), store.outbox(account)
    unsent, unsent_merges = _drop_unsent(request, ids, session, project)
    runtime.sync_loop.flush()
    ids, session = request.full_ids(ids), request.full_session(session)
    records, merged = _doomed(request, ids, session, project, unsent)
    merged = list({record["id"]: record for record in (*unsent_merges, *merged)}.values())
    found = [record["id"] for record in records]
    chats = {(r["tool"], r["session"]) for r in records if r["tool"] and r["session"]}
    summaries = _matching(request, sorted({record_id(summary_client_id(*c)) for c in chats} - set(found)), None, None)
    with store.db.transaction():
        if not ids:  # the brain may hold more than this device has seen
            bank, until = request.view.bank, timestamp(time.time())
            outbox.request_forget({"session": session, "project": project, "bank": bank, "until": until})
        for first in range(0, len(found), MAX_FORGET):
            outbox.request_forget({"ids": found[first : first + MAX_FORGET], "with_originals": bool(ids)})
    if not ids:
        erasing.erase_sessions(store, account, session, project, request.view.bank)
    if not ids:
        merged += [record for record in records if "merged" in record]
        records = [record for record in records if "merged" not in record]
    _remove_merged(request, merged)
    erasing.remove(store, account, records, quotes_too=not project)
    runtime.sync_loop.flush(timeout=30)
    if not (sent := not outbox.forget_requests()) and not project:
        erasing.cut_from_copy(store, account, records)
    hosts.withdraw_notes(store.folder)
    former_brain.withdraw(store, account, list(map(erasing.Withdrawn, records)), runtime.brains.http)
    unknown = [id_ for id_ in ids if id_ not in found]
    return {
        "ids": found,
        "summaries": [record["id"] for record in summaries],
        "unknown": unknown,
        "sent": sent,
        "merged": [record["id"] for record in merged if record["id"] not in found],
        "mentions": likely_mentions(request, found) if found else [],
        "remaining": _remaining(request),
    }


def likely_mentions(request: Request, notes: list[str]) -> list[Mention]:
    """Gives the sentences that wait for the user to erase or keep them; with `notes`, the mentions of those."""
    unsent = (record for record in request.outbox.records() if record.get("mentions"))
    marked = {record["id"]: record for record in (*request.local_copy.with_mentions(), *unsent)}
    return mentions.listed(marked.values(), notes)


def settle_mentions(request: Request, erase: list[str], keep: list[str]) -> list[str]:
    """Returns why the erased text is not yet gone from everywhere, if it is not."""
    request.sync_once()
    known = {mention["id"] for mention in likely_mentions(request, [])}
    if unknown := [id_ for id_ in (*erase, *keep) if id_ not in known]:
        raise NotFound(f"nothing was changed: no mention has the id {unknown[0]}; `atlaso mentions` shows ids")
    if both := set(erase) & set(keep):
        raise BadInput(f"nothing was changed: {min(both)} cannot be both erased and kept")
    brain = request.brain(timeout=60)
    for first in range(0, max(len(erase), len(keep)), MAX_BATCH):
        brain.settle_mentions(erase[first : first + MAX_BATCH], keep[first : first + MAX_BATCH])
    if not request.runtime.sync_loop.flush(timeout=30):
        return ["this device's copy has it until the next sync"] if erase else []
    return _remaining(request) if erase else []


def _doomed(
    request: Request, ids: list[str], session: str | None, project: str | None, dropped: Sequence[Record] = ()
) -> tuple[list[Record], list[Record]]:
    """Gives the records that a forget names and the notes that were merged from them, or refuses it."""
    store, account = request.store, request.account
    records = list({r["id"]: r for r in (*dropped, *_matching(request, ids, session, project))}.values())
    if shared := next((record for record in records if "team" in record), None):
        raise BadInput(
            f"{shared['id']} is {shared['author']}'s note in the team {shared['team']}, so nothing was forgotten; "
            "`atlaso hide ID` hides it for you, and its author or a maintainer can `atlaso unshare ID`"
        )
    if ids:
        records += merges.originals(records, lambda wanted: _matching(request, wanted, None, None))
    candidates = [*store.outbox(account).unsent_notes(held=()), *store.local_copy(account).merged_notes()]
    merged = merges.made_from(records, candidates)
    if request.tool and (rule := next((record for record in (*records, *merged) if record["kind"] == "rule"), None)):
        remedy = f"only the user can, with `atlaso rules remove {rule['id']}`"
        raise BadInput(f"nothing was forgotten: an agent cannot erase a standing rule; {remedy}")
    return records, merged


def _drop_unsent(
    request: Request, ids: list[str], session: str | None, project: str | None
) -> tuple[list[Record], list[Record]]:
    """Keeps the text out of the sync that a forget begins with. Gives the records and merged notes that it dropped."""
    store, account = request.store, request.account
    records, merged = _doomed(request, ids, session, project)
    outbox, copy = store.outbox(account), store.local_copy(account)
    unsent, unsent_merges = ([r for r in found if outbox.holds(r["id"])] for found in (records, merged))
    never_sent = [record for record in unsent if not copy.get([record["id"]])]
    with store.db.transaction():
        for first in range(0, len(never_sent), MAX_FORGET):  # the brain may have stored one whose receipt was lost
            outbox.request_forget({"ids": [record["id"] for record in never_sent[first : first + MAX_FORGET]]})
        outbox.discard(record["id"] for record in never_sent)
        outbox.drop_about(record["id"] for record in (*records, *merged))
    # A merged note of a forgotten session also says what its other originals do.
    quoted = [erasing.Withdrawn(record) for record in records if ids or "merged" not in record]
    erasing.withdraw(store, account, quoted, quotes_too=not project)
    if not project:
        erasing.cut_from_copy(store, account, never_sent, tell_brain=True)
    return unsent, unsent_merges


def _remaining(request: Request) -> list[str]:
    """Clears this device's files, and says where removed text may still be."""
    store, found = request.store, []
    if not erasing.erase_traces(store, request.account):
        found.append("another program is reading this device's files, so traces stay in them until a later sync")
    if store.outbox(request.account).forget_requests():
        found.append("the brain has not heard yet, so it and your other devices have it until this one syncs")
    elif "forget" in store.journal.faults():
        found.append("a brain did not take the forget; `atlaso status` says why")
    else:
        try:
            if request.brain().has_traces():
                found.append("the brain has yet to clear the traces from its files, and keeps trying")
        except AtlasoError:
            found.append("the brain did not confirm that its files are clear")
    return [*found, *filter(None, [erasing.set_aside_warning(store)])]


def _remove_merged(request: Request, merged: list[Record]) -> None:
    """Removes merged notes and puts their originals back in force, as the brain will once it hears.

    Their quotes are not cut, because they also say what those originals do.
    """
    copy = request.local_copy
    successors = {note["id"]: note["replaced_by"] for note in merged}
    for original in copy.get([id_ for note in merged for id_ in note.get("merged", [])]):
        successor, passed = original["replaced_by"], set()
        while successor in successors and successor not in passed:
            passed.add(successor)
            successor = successors[successor]
        branches = [entry for entry in original.get("replaced_on", []) if entry.partition(" ")[2] not in successors]
        copy.put([{**original, "replaced_by": successor, "replaced_on": branches}])
    erasing.remove(request.store, request.account, merged, quotes_too=False)


def cleanup(request: Request, days: int | None, dry_run: bool) -> CleanupReply:
    """`days` is for observations, and None keeps them. Episodes go by their setting."""
    days = None if days is None else bounded(days, "the number of days", 0, 36_500)
    request.sync_once()
    brain = request.brain(timeout=600)
    reply = brain.cleanup(days, request.settings.episode_days or None, dry_run=dry_run, compact=True)
    if not dry_run:
        request.store.sessions.prune()
        request.runtime.drain()
        request.store.compact(request.account)
    return reply


def _matching(request: Request, ids: list[str], session: str | None, project: str | None) -> list[Record]:
    """Among the records that this device knows, sent or not."""
    copy, outbox, wanted = request.local_copy, request.outbox, set(ids)

    def matches(record: Record) -> bool:
        if not (session or project):
            return record["id"] in wanted
        in_bank = record["bank"] == request.view.bank
        return in_bank and (record["session"] == session if session else record["project"] == project)

    candidates = chain(outbox.records(), copy.records() if session or project else copy.get(ids))
    return list({record["id"]: record for record in candidates if matches(record)}.values())
