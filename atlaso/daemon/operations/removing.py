"""Operations that remove memories. A forget goes to disk first, so it works offline."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, cast

from atlaso import hosts
from atlaso.capture import close
from atlaso.daemon.operations.request import Request, bounded
from atlaso.daemon.operations.sharing import shares
from atlaso.errors import AtlasoError, BadInput, NotFound, SignedOut, Unavailable
from atlaso.forgetting import mentions, merges
from atlaso.forgetting.mentions import Mention
from atlaso.records import MAX_BATCH, Record, record_id, summary_client_id, timestamp
from atlaso.store import erasing
from atlaso.sync import former_brain
from atlaso.sync.api import CleanupReply


class _Target(NamedTuple):
    """What a forget names, which is only one of these."""

    ids: Sequence[str] = ()
    session: str | None = None
    project: str | None = None


def forget(request: Request, ids: list[str], session: str | None, project: str | None) -> dict[str, Any]:
    if sum(map(bool, (ids, session, project))) != 1:
        raise BadInput("say what to forget: ids, or a session, or a project")
    project = project and request.store.projects.of_key(project)
    store, account, outbox = request.store, request.account, request.outbox
    if request.tool:
        with suppress(Unavailable, SignedOut):  # the forget itself goes on the shared token
            request.brain().health()
    close.close_due(store, everything=not ids)  # the runtime's own would wake the sync loop
    ids, session = request.full_ids(ids), request.full_session(session)
    unsent, unsent_merges = _drop_unsent(request, _Target(ids, session, project))
    request.sync_once()
    ids, session = request.full_ids(ids), request.full_session(session)
    records, merged = _doomed(request, _Target(ids, session, project), unsent)
    merged, found = _distinct(unsent_merges, merged), _ids(records)
    chats = {(record["tool"], record["session"]) for record in records if record["tool"] and record["session"]}
    summaries = _matching(
        request, _Target(sorted({record_id(summary_client_id(*chat)) for chat in chats} - set(found)))
    )
    with store.db.transaction():
        if not ids:  # the brain may hold more than this device has seen
            bank, until = request.view.bank, timestamp(time.time())
            outbox.request_forget({"session": session, "project": project, "bank": bank, "until": until})
        outbox.request_forget_of(found, with_originals=bool(ids))
    if not ids:
        erasing.erase_sessions(store, account, session, project, request.view.bank)
        merged += [record for record in records if "merged" in record]
        records = [record for record in records if "merged" not in record]
    _release_originals(request, merged)
    erasing.remove(store, account, merged, quotes_too=False)  # they also say what those originals do
    erasing.remove(store, account, records, quotes_too=not project)
    request.runtime.sync_loop.flush(timeout=30)
    sent = not outbox.forget_requests()
    if not sent and not project:
        erasing.cut_from_copy(store, account, records)
    hosts.withdraw_notes(store.folder)
    former_brain.withdraw(store, account, list(map(erasing.Withdrawn, records)), request.runtime.brains.http)
    return {
        "ids": found,
        "summaries": _ids(summaries),
        "unknown": [id_ for id_ in ids if id_ not in found],
        "sent": sent,
        "merged": [id_ for id_ in _ids(merged) if id_ not in found],
        "mentions": likely_mentions(request, found) if found else [],
        "remaining": [*_remaining(request), *(_kept_by_teams(request, {*found, *_ids(merged)}) if sent else ())],
    }


def likely_mentions(request: Request, notes: list[str]) -> list[Mention]:
    """Gives the sentences that wait for the user to erase or keep them; with `notes`, the mentions of those."""
    unsent = (record for record in request.outbox.records() if record.get("mentions"))
    return mentions.listed(_distinct(request.local_copy.with_mentions(), unsent), notes)


def settle_mentions(request: Request, erase: list[str], keep: list[str]) -> list[str]:
    """Returns why the erased text is not yet gone from everywhere, if it is not."""
    request.sync_once()
    known = {mention["id"] for mention in likely_mentions(request, [])}
    for id_ in (*erase, *keep):
        if id_ not in known:
            raise NotFound(f"nothing was changed: no mention has the id {id_}; `atlaso mentions` shows ids")
    both = set(erase) & set(keep)
    if both:
        raise BadInput(f"nothing was changed: {min(both)} cannot be both erased and kept")
    brain = request.brain(timeout=60)
    for first in range(0, max(len(erase), len(keep)), MAX_BATCH):
        brain.settle_mentions(erase[first : first + MAX_BATCH], keep[first : first + MAX_BATCH])
    if not request.runtime.sync_loop.flush(timeout=30):
        return ["this device's copy has it until the next sync"] if erase else []
    return _remaining(request) if erase else []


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


def _doomed(request: Request, target: _Target, dropped: Sequence[Record] = ()) -> tuple[list[Record], list[Record]]:
    """Gives the records that a forget names and the notes that were merged from them, or refuses it."""
    records = _distinct(dropped, _matching(request, target))
    for record in records:
        if "team" in record:
            raise BadInput(
                f"{record['id']} is {record['author']}'s note in the team {record['team']}, so nothing was forgotten; "
                "`atlaso hide ID` hides it for you, and its author or a maintainer can `atlaso unshare ID`"
            )
    if target.ids:
        records += merges.originals(records, lambda ids: _matching(request, _Target(ids)))
    merged = merges.made_from(records, [*request.outbox.unsent_notes(held=()), *request.local_copy.merged_notes()])
    for record in (*records, *merged):
        if request.tool and record["kind"] == "rule":
            remedy = f"only the user can, with `atlaso rules remove {record['id']}`"
            raise BadInput(f"nothing was forgotten: an agent cannot erase a standing rule; {remedy}")
    return records, merged


def _drop_unsent(request: Request, target: _Target) -> tuple[list[Record], list[Record]]:
    """Keeps the text out of the sync that a forget begins with. Gives the records and merged notes that it dropped."""
    store, account, outbox = request.store, request.account, request.outbox
    records, merged = _doomed(request, target)
    unsent, unsent_merges = ([r for r in found if outbox.holds(r["id"])] for found in (records, merged))
    never_sent = [record for record in unsent if not request.local_copy.get([record["id"]])]
    with store.db.transaction():
        outbox.request_forget_of(_ids(never_sent))  # the brain may have stored one whose receipt was lost
        outbox.discard(_ids(never_sent))
        outbox.drop_about(_ids(records + merged))
    # A merged note of a forgotten session also says what its other originals do.
    quoted = [erasing.Withdrawn(record) for record in records if target.ids or "merged" not in record]
    erasing.withdraw(store, account, quoted, quotes_too=not target.project)
    if not target.project:
        erasing.cut_from_copy(store, account, never_sent, tell_brain=True)
    return unsent, unsent_merges


def _remaining(request: Request) -> list[str]:
    """Clears this device's files, and says where removed text may still be."""
    store, found = request.store, []
    if not erasing.erase_traces(store, request.account):
        found.append("another program is reading this device's files, so traces stay in them until a later sync")
    if request.outbox.forget_requests():
        found.append("the brain has not heard yet, so it and your other devices have it until this one syncs")
    elif "forget" in store.journal.faults():
        found.append("a brain did not take the forget; `atlaso status` says why")
    else:
        try:
            if request.brain().has_traces():
                found.append("the brain has yet to clear the traces from its files, and keeps trying")
        except AtlasoError:
            found.append("the brain did not confirm that its files are clear")
    warning = erasing.set_aside_warning(store)
    return [*found, warning] if warning else found


def _kept_by_teams(request: Request, ids: set[str]) -> list[str]:
    teams = {share["team"] for share in shares(request) if share["state"] == "kept" and share["id"] in ids}
    return [
        f"the team {team}, which you have left, keeps a copy until a maintainer unshares it" for team in sorted(teams)
    ]


def _release_originals(request: Request, merged: list[Record]) -> None:
    """Puts the originals of these merged notes back in force, as the brain will once it hears."""
    successors = {note["id"]: note["replaced_by"] for note in merged}
    for original in request.local_copy.get([id_ for note in merged for id_ in note.get("merged", [])]):
        request.local_copy.put([cast(Record, original | merges.released(original, successors))])


def _matching(request: Request, target: _Target) -> list[Record]:
    """Looks among the records that this device knows, sent or not."""
    if not (target.session or target.project):
        wanted = set(target.ids)
        unsent = (record for record in request.outbox.records() if record["id"] in wanted)
        return _distinct(unsent, request.local_copy.get(target.ids))
    field, value = ("session", target.session) if target.session else ("project", target.project)
    known = chain(request.outbox.records(), request.local_copy.records())
    return _distinct(record for record in known if record["bank"] == request.view.bank and record.get(field) == value)


def _distinct(*groups: Iterable[Record]) -> list[Record]:
    """Keeps the last record with each id."""
    return list({record["id"]: record for record in chain(*groups)}.values())


def _ids(records: Iterable[Record]) -> list[str]:
    return [record["id"] for record in records]
