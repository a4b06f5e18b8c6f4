"""Taking memories out of every file of the client's, with all that was made from them or led to them."""

import time
from collections.abc import Sequence

from atlaso.domain.records import Record, record_id, summary_client_id
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.database import remove_database

_TRACES = "traces"


def summary_ids(records: Sequence[Record]) -> set[str]:
    """The summaries and episodes that may quote these records."""
    ids = {record_id(summary_client_id(r["tool"], r["session"])) for r in records if r["tool"] and r["session"]}
    return ids.union(*(record.get("sources", ()) for record in records))


def remove(store: Store, account: Account, records: Sequence[Record], *, for_good: bool) -> None:
    """Call `erase_traces` afterwards; if a crash comes between the two, its next call still does the work."""
    ids = [record["id"] for record in records]
    erase_sources(store, account, records)
    store.outbox(account).discard([*ids, *summary_ids(records)], for_good=for_good)
    store.copy(account).remove(ids)


def erase_sources(store: Store, account: Account, records: Sequence[Record]) -> None:
    """The turns from which these records came."""
    store.copy(account).set_state(_TRACES, True)
    with store.db.transaction():
        for session in store.sessions.matching(account.key, {r["session"] for r in records if r["session"]}, None):
            store.turns.seal(session, open_too=False)


def erase_sessions(
    store: Store, account: Account, session_id: str | None, project: str | None, bank: str | None
) -> None:
    store.copy(account).set_state(_TRACES, True)
    with store.db.transaction():
        for session in store.sessions.matching(account.key, [session_id] if session_id else [], project):
            if session.settings.bank != bank:
                continue
            store.sessions.keep_off_the_record(session.tool, session.id)
            store.turns.seal(session, open_too=True)


def erase_traces(store: Store, account: Account) -> None:
    copy = store.copy(account)
    if not copy.state(_TRACES):
        return
    # Any chat may have said the same thing, or asked about it, so no prompt is spared.
    store.turns.erase_closed(before=time.time())
    store.journal.erase_prompts()
    remove_database(f"{copy.db.path}.old")
    remove_database(f"{store.db.path}.old")
    if all([store.db.erase_traces(), copy.erase_traces()]):
        copy.set_state(_TRACES, False)
