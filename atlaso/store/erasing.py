"""Taking memories out of every file of the client's, with their quotes and the turns that led to them.

Call `erase_traces` afterwards. If a crash comes between the two, its next call still does the work.
"""

import json
import os
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from atlaso.forgetting import mentions, quotes
from atlaso.forgetting.mentions import Withdrawal
from atlaso.forgetting.quotes import Fingerprint
from atlaso.records import Fields, Record, item_of, timestamp
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.database import remove_database
from atlaso.store.journal import Injection
from atlaso.store.local_copy import LocalCopy

_TRACES, _RECENT = "traces", "withdrawals"
_MOST_RECENT = 100


class Withdrawn(NamedTuple):
    record: Record  # as it was
    edited_to: str | None = None  # None if it is forgotten


def remove(store: Store, account: Account, records: Sequence[Record], *, quotes_too: bool = True) -> None:
    """Removes them for good, so that their ids are refused from now on."""
    ids = [record["id"] for record in records]
    withdraw(store, account, list(map(Withdrawn, records)), quotes_too=quotes_too)
    store.outbox(account).discard(ids)
    store.local_copy(account).remove(ids)
    if ids:
        schedule_erasure(store, account)  # again, since another thread may have erased before the removal


def withdraw(store: Store, account: Account, gone: Sequence[Withdrawn], *, quotes_too: bool = True) -> None:
    """Sees to all that this device holds beside its copy, in which the brain cuts the quotes."""
    if not gone:
        return
    records, withdrawals = [each.record for each in gone], _withdrawals(gone) if quotes_too else []
    schedule_erasure(store, account)
    if withdrawals:
        _keep_recent(store.local_copy(account), withdrawals)
    with store.db.transaction():
        for session in store.sessions.matching(account.key, {r["session"] for r in records if r["session"]}, None):
            store.turns.seal(session, open_too=False)  # their text was kept only for a reply that comes late
        store.sessions.outdate(account.key, records)
        store.journal.erase_prompts(lambda asked: _is_quoted(asked, withdrawals, gone))
        if not withdrawals:
            return
        store.outbox(account).rewrite(partial(_cuts, withdrawals))
        for turn in store.turns.all_with_text():
            store.turns.cut(turn, partial(quotes.cut, marks=_marks_in(withdrawals, turn.settings.project)))


def cut_from_copy(store: Store, account: Account, records: Sequence[Record], *, tell_brain: bool = False) -> None:
    """Does the brain's part while it is away. `tell_brain` is for notes that it never had, and so cannot look for."""
    copy, outbox, withdrawals = store.local_copy(account), store.outbox(account), _withdrawals(map(Withdrawn, records))
    for record in copy.records() if withdrawals else ():
        changes = _cuts(withdrawals, record)
        if not changes:
            continue
        schedule_erasure(store, account)
        changed = cast(Record, record | changes)
        if not changed["text"].strip():
            copy.remove([record["id"]])
            if tell_brain:  # a summary goes as if rewound, since its chat may go on and need one again
                outbox.request_forget({"ids": [record["id"]], "rewound": [] if record["kind"] == "summary" else None})
        else:
            copy.put([changed])
            if tell_brain:
                outbox.add({**item_of(changed), "edited_at": timestamp(time.time()), "revision": 0}, None)
        schedule_erasure(store, account)


def recent_withdrawals(copy: LocalCopy) -> list[Withdrawal]:
    """Gives the last day's forgets and edits, for the turns that the brain has yet to see."""
    since = timestamp(time.time() - mentions.ECHO_DAYS * 86_400)
    stored = (entry for entry in json.loads(copy.state(_RECENT) or "[]") if entry[0] >= since)
    return [Withdrawal(at, bank, project, quotes.from_json(marks)) for at, bank, project, marks in stored]


def announce_return(store: Store, account: Account, notes: Sequence[Record]) -> None:
    """These notes are in force again, so a chat that was told to disregard one is given it with its next prompt."""
    ids = {note["id"] for note in notes}
    with store.db.transaction():
        for asked in store.journal.injections(account.key):
            had = [given["id"] for given in asked["given"] if given["id"] in ids]
            session = store.sessions.find(account.key, asked["tool"], asked["session"]) if had else None
            if session:
                store.sessions.mark_told(session, had)
                store.sessions.add_given(session, had)
        store.sessions.outdate(account.key, notes)


def erase_sessions(
    store: Store, account: Account, session_id: str | None, project: str | None, bank: str | None
) -> None:
    schedule_erasure(store, account)
    with store.db.transaction():
        store.journal.erase_prompts(lambda asked: session_id == asked["session"] or project == asked["project"])
        for session in store.sessions.matching(account.key, [session_id] if session_id else [], project):
            if session.settings.bank == bank:
                store.sessions.keep_off_the_record(session.tool, session.id)
                store.turns.seal(session, open_too=True)


def discard_captures(store: Store, account: Account, tool: str, since: float) -> None:
    """Drops what a revoked tool captured before this device knew. What it had queued before that is only held."""
    with store.db.transaction():
        chats = store.turns.seal_since(account.key, tool, since)
        for session_id in chats:
            store.sessions.keep_off_the_record(tool, session_id)
        dropped = store.outbox(account).drop_since(tool, timestamp(since))
        store.journal.erase_prompts(lambda asked: asked["tool"] == tool and asked["at"] >= timestamp(since))
    if chats or dropped:
        schedule_erasure(store, account)
        store.db.empty_log()


def schedule_erasure(store: Store, account: Account) -> None:
    store.local_copy(account).set_state(_TRACES, time.time_ns())


def erase_traces(store: Store, account: Account) -> bool:
    """Returns whether the files in use are clear of what was removed."""
    copy = store.local_copy(account)
    scheduled_at = copy.state(_TRACES)
    if not scheduled_at:
        return True
    remove_database(f"{copy.db.path}.old")
    warning = set_aside_warning(store)
    if warning:
        store.journal.tell_once(warning)
    is_done = all([store.db.erase_traces(), copy.db.erase_traces()])
    with copy.db.transaction():
        if is_done and copy.state(_TRACES) == scheduled_at:  # or more has been removed meanwhile
            copy.set_state(_TRACES, False)
    return is_done


def set_aside_warning(store: Store) -> str | None:
    """A damaged outbox cannot be edited, and it may hold the only copy of other turns, so it is left to the user."""
    path = f"{store.db.path}.old"
    if not os.path.exists(path):
        return None
    return f"the damaged outbox {path} may still hold forgotten text; delete it once you need nothing from it"


def _withdrawals(gone: Iterable[Withdrawn]) -> list[Withdrawal]:
    now, found = timestamp(time.time()), []
    for record, edited_to in gone:
        marks = [] if mentions.is_history(record) else quotes.fingerprints(record, edited_to)
        if marks:
            found.append(Withdrawal(now, record["bank"], record["project"], marks))
    return found


def _keep_recent(copy: LocalCopy, new: Sequence[Withdrawal]) -> None:
    with copy.db.transaction():
        kept = [*recent_withdrawals(copy), *new][-_MOST_RECENT:]
        copy.set_state(_RECENT, json.dumps([[*each[:3], quotes.as_json(each.marks)] for each in kept]))


def _cuts(withdrawals: Sequence[Withdrawal], record: Fields) -> dict[str, Any]:
    marks = [mark for each in withdrawals if each.reaches(record) for mark in each.marks]
    return mentions.changes_for(record, marks) if mentions.is_history(record) else {}


def _marks_in(withdrawals: Sequence[Withdrawal], project: str | None) -> list[Fingerprint]:
    return [mark for each in withdrawals if each.project in (None, project) for mark in each.marks]


def _is_quoted(asked: Injection, withdrawals: Sequence[Withdrawal], gone: Sequence[Withdrawn]) -> bool:
    """Says whether a prompt that `why` shows says a withdrawn note, or was itself taken out of its episode."""
    prompt = asked["prompt"] or ""
    opening = prompt.partition("\n")[0][:80]
    own = (each for each in gone if each.record["session"] == asked["session"])
    was_cut = any(opening in record["text"] and opening not in (edited_to or "") for record, edited_to in own)
    return was_cut or quotes.resembles(prompt, _marks_in(withdrawals, asked["project"]))
