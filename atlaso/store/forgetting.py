"""Taking memories out of every file of the client's, with their quotes and the turns that led to them.

Call `erase_traces` afterwards. If a crash comes between the two, its next call still does the work.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from atlaso.domain import quotes
from atlaso.domain.quotes import Fingerprint
from atlaso.domain.records import Record, record_id, summary_client_id, timestamp
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.database import remove_database
from atlaso.store.journal import Injection

_TRACES = "traces"


class Withdrawn(NamedTuple):
    record: Record  # as it was
    edited_to: str | None = None  # None if it is forgotten


def remove(store: Store, account: Account, records: Sequence[Record], *, quotes_too: bool = True) -> None:
    """For good: these ids are refused from now on."""
    ids = [record["id"] for record in records]
    withdraw(store, account, list(map(Withdrawn, records)), quotes_too=quotes_too)
    store.outbox(account).discard(ids)
    store.copy(account).remove(ids)


def withdraw(store: Store, account: Account, gone: Sequence[Withdrawn], *, quotes_too: bool = True) -> None:
    """Sees to all that this device holds beside its copy, in which the brain cuts the quotes."""
    if not gone:
        return
    records, marks = [each.record for each in gone], _Marks(gone if quotes_too else ())
    owe_erasure(store, account)
    with store.db.transaction():
        for session in store.sessions.matching(account.key, {r["session"] for r in records if r["session"]}, None):
            store.turns.seal(session, open_too=False)  # their text was kept only for a reply that comes late
        store.sessions.outdate(account.key, records)
        store.journal.erase_prompts(lambda asked: _is_quoted(asked, marks, gone))
        if not marks:
            return
        store.outbox(account).rewrite(marks.cut_from)
        for turn in store.turns.all_with_text():
            store.turns.cut(turn, marks.cutter(turn.settings.project, loosely=not turn.due))


def cut_from_copy(store: Store, account: Account, records: Sequence[Record]) -> None:
    """While the brain is away. It reads the whole copy, whereas the brain has an index."""
    copy, marks = store.copy(account), _Marks(map(Withdrawn, records))
    for record in copy.records() if marks else ():
        if changes := marks.cut_from(record):
            owe_erasure(store, account)
            if changes.get("text", "-").strip():
                copy.put([cast(Record, record | changes)])
            else:
                copy.remove([record["id"]])


def erase_sessions(
    store: Store, account: Account, session_id: str | None, project: str | None, bank: str | None
) -> None:
    owe_erasure(store, account)
    with store.db.transaction():
        store.journal.erase_prompts(lambda asked: session_id == asked["session"] or project == asked["project"])
        for session in store.sessions.matching(account.key, [session_id] if session_id else [], project):
            if session.settings.bank == bank:
                store.sessions.keep_off_the_record(session.tool, session.id)
                store.turns.seal(session, open_too=True)


def discard_captures(store: Store, account: Account, tool: str, since: float) -> None:
    """What a revoked tool captured before this device knew. What it had queued before that is only held."""
    with store.db.transaction():
        chats = store.turns.seal_since(account.key, tool, since)
        for session_id in chats:
            store.sessions.keep_off_the_record(tool, session_id)
        dropped = store.outbox(account).drop_since(tool, timestamp(since))
        store.journal.erase_prompts(lambda asked: asked["tool"] == tool and asked["at"] >= timestamp(since))
    if chats or dropped:
        owe_erasure(store, account)
        store.db.empty_log()


def owe_erasure(store: Store, account: Account) -> None:
    store.copy(account).set_state(_TRACES, True)


def erase_traces(store: Store, account: Account) -> None:
    copy = store.copy(account)
    if not copy.state(_TRACES):
        return
    remove_database(f"{copy.db.path}.old")
    remove_database(f"{store.db.path}.old")
    if all([store.db.erase_traces(), copy.db.erase_traces()]):
        copy.set_state(_TRACES, False)


def _is_quoted(asked: Injection, marks: "_Marks", gone: Sequence[Withdrawn]) -> bool:
    """Whether a prompt that `why` shows says a withdrawn note, or was itself taken out of its episode."""
    prompt = asked["prompt"] or ""
    opening = prompt.partition("\n")[0][:80]
    own = (each for each in gone if each.record["session"] == asked["session"])
    was_cut = any(opening in record["text"] and opening not in (edited_to or "") for record, edited_to in own)
    return was_cut or marks.cutter(asked["project"], loosely=True)(prompt) != prompt


class _Marks:
    """The fingerprints of what is withdrawn, by the project in which it may have been quoted."""

    def __init__(self, gone: Iterable[Withdrawn]) -> None:
        self._by_project: dict[str | None, list[Fingerprint]] = defaultdict(list)
        self._by_source: dict[str, list[Fingerprint]] = defaultdict(list)
        for record, edited_to in gone:
            if not quotes.is_history(record) and (marks := quotes.fingerprints(record["text"], edited_to)):
                self._by_project[record["project"]] += marks
                summary = record_id(summary_client_id(record["tool"] or "", record["session"] or ""))
                for source in (*record.get("sources", ()), summary):
                    self._by_source[source] += marks

    def __bool__(self) -> bool:
        return bool(self._by_project)

    def cutter(self, project: str | None, *, loosely: bool) -> Callable[[str], str]:
        """`loosely` is for text that no record will be made of, and so is small loss."""
        marks = self._in(project)
        return lambda text: quotes.cut(text, marks, surely_related=loosely)

    def cut_from(self, record: Mapping[str, Any]) -> dict[str, Any]:
        if not quotes.is_history(record):
            return {}
        changes = quotes.cut_record(record, self._by_source.get(record["id"], ()), surely_related=True)
        return changes | quotes.cut_record({**record, **changes}, self._in(record["project"]))

    def _in(self, project: str | None) -> Sequence[Fingerprint]:
        return [mark for place in {None, project} for mark in self._by_project.get(place, ())]
