"""The ways in which records go: a forget, turns that the user took back, expiry, and the end of an account."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, exists, func, or_, select

from atlaso.brain.db.schema import repeats, tombstones, uses, withdrawals
from atlaso.brain.memories import cutting, deleting
from atlaso.brain.memories.requests import Cleanup, Clock, Forget, Mentions
from atlaso.brain.memories.rows import (
    DETAILS_JSON,
    IS_NOTE_OR_RULE,
    NEWEST_FIRST,
    Row,
    Rows,
    Transaction,
    has_detail,
    m,
    owned,
    records,
)
from atlaso.brain.memories.service import CHUNK, Service
from atlaso.errors import BadInput
from atlaso.forgetting import merges
from atlaso.forgetting.mentions import Mention, is_history, listed
from atlaso.records import ID_LENGTH

_IDS_IN_A_CONDITION = 100  # SQLite limits the depth of one


class ForgetResult(NamedTuple):
    forgotten: list[str]
    derived: list[str]


class Cleaned(NamedTuple):
    removed: int
    freed_bytes: int


class Forgetting(Service):
    def forget(self, user_id: str, request: Forget) -> ForgetResult:
        if request.ids and request.rewound is not None:
            with self.write(user_id) as tx:
                gone = _rewind(tx, {*request.ids, *request.rewound})
            self.vacuum.run(wait=False)
            return gone
        with self.read(user_id) as own:
            targets = _targets(own, request)
        gone = ForgetResult([], [])
        self.in_chunks(user_id, targets, lambda tx, chunk: _forget(tx, chunk, request, gone))
        unknown = {id_ for id_ in request.ids or () if len(id_) == ID_LENGTH} - set(gone.forgotten)
        if unknown and request.even_unknown:  # another device may yet offer them, if this brain has lost its records
            with self.write(user_id) as tx:
                deleting.bury(tx, unknown.difference(tx.by_ids(unknown), deleting.tombstones_of(tx, unknown)))
        self.vacuum.run()
        return gone

    def mentions(self, user_id: str, notes: Sequence[str] = ()) -> list[Mention]:
        """Gives the sentences that wait for the user to erase or keep them; with `notes`, the mentions of those."""
        with self.database.read() as conn:
            return listed(records(conn, owned(user_id, has_detail("mentions")).order_by(*NEWEST_FIRST)), notes)

    def settle_mentions(self, user_id: str, request: Mentions) -> bool:
        """Says whether any of them still waited."""
        with self.write(user_id) as tx:
            is_changed = cutting.settle(tx, request.erase, request.keep)
            if request.erase:
                tx.schedule_vacuum()
        self.vacuum.run()
        return is_changed

    def has_traces(self) -> bool:
        """Says whether removed text may still be in the brain's files."""
        return self.vacuum.pending() > 0

    def cleanup(self, user_id: str, request: Cleanup) -> Cleaned:
        """Expires old work history in every bank. A dry run counts its text, which is the least it would free."""
        with self.read(user_id) as own:
            due = _due_to_expire(own, request)
        if request.dry_run or not due:
            return Cleaned(len(due), sum(due.values()))
        ids = list(due)
        for first in range(0, len(ids), CHUNK):
            with self.write(user_id) as tx:
                deleting.remove(tx, list(tx.by_ids(ids[first : first + CHUNK]).values()), expired=True)
        return Cleaned(len(ids), self._compact() if request.compact else 0)

    def erase(self, user_id: str) -> None:
        """Removes everything of a user or a team that is about to be deleted."""
        self.in_chunks(user_id, owned(user_id), deleting.remove)
        with self.database.write() as conn:
            for table in (tombstones, withdrawals):
                conn.execute(delete(table).filter_by(user_id=user_id))
        self._compact()

    def _compact(self) -> int:
        """Merges the index and rewrites the file, while every writer waits. Gives the bytes freed."""
        if self.database.is_postgres:
            return 0
        self.retrieval.compact()
        return self.database.compact()


def _targets(own: Rows, request: Forget) -> Select[Any]:
    if request.ids is not None:
        ids = own.full_ids(request.ids)
        folded_into = select(repeats.c.survivor).where(repeats.c.user_id == own.user_id, repeats.c.id.in_(ids))
        return owned(own.user_id, m.id.in_([*ids, *own.conn.scalars(folded_into)]))
    where = [m.session == request.session if request.session else m.project == request.project]
    if request.until:
        where.append(m.stated_at <= Clock(request.sent_at).corrected(request.until))
    return owned(own.user_id, *where, bank=request.bank)


def _forget(tx: Transaction, doomed: list[Row], request: Forget, gone: ForgetResult) -> None:
    with_originals = request.ids and request.with_originals
    if with_originals:  # they would otherwise come back and say the same
        doomed = [*doomed, *merges.originals(doomed, lambda ids: tx.by_ids(ids).values())]
    merged = deleting.merged_from(tx, doomed)
    deleting.remove(tx, [*doomed, *merged])
    if not request.ids:
        deleting.ban_summaries(tx, doomed)
    # A project takes along whatever could quote its notes, and a session its own history.
    quoted = [row for row in doomed if request.ids or (request.session and not is_history(row))]
    if not with_originals:  # a merged note also says what its other originals do
        quoted = [row for row in quoted if "merged" not in row]
    emptied = cutting.withdraw(tx, [(row, None) for row in quoted])
    gone.forgotten.extend(row["id"] for row in doomed)
    gone.derived.extend([*(row["id"] for row in merged), *emptied])


def _rewind(tx: Transaction, ids: Collection[str]) -> ForgetResult:
    """Removes turns that the user took back, by the ids of their episodes and statements.

    No quote is cut, as the user often sends nearly the same words in their place. The records are removed as expired,
    so that no device cuts quotes either.
    """
    named = tx.by_ids(ids)
    history = [row for row in named.values() if is_history(row)]
    touched = {id_: row for id_, row in named.items() if not is_history(row)} | _notes_naming(tx, ids)
    formers = {row["id"]: row for row in tx.find(m.replaced_by.in_(touched))} | _notes_naming(tx, touched)
    notes = []
    for note in touched.values():
        replaced = [former for former in formers.values() if note["id"] in merges.successors_of(former)]
        if merges.rests_only_on(note, ids, replaced):
            notes.append(note)
    doomed = {row["id"]: row for row in (*history, *notes, *deleting.merged_from(tx, notes))}
    deleting.remove(tx, list(doomed.values()), expired=True)
    # Each is written even if nothing changes, because the device may have changed its copy on less knowledge.
    for note in tx.by_ids(touched).values():
        tx.rewrite(note, {"sources": [source for source in note.get("sources", []) if source not in ids]})
    affected = {*doomed, *touched}
    for note in tx.by_ids(id_ for id_, row in formers.items() if affected & merges.successors_of(row)).values():
        changes = merges.released(note, dict.fromkeys(doomed))
        holds_again = not merges.successors_of(note | changes)
        if holds_again:  # it is indexed anew, since what the user said instead may replace it too
            deleting.allow_replacing_again(tx, note)
        tx.rewrite(note, changes, reindex=holds_again)
    gone = [*doomed, *cutting.withdraw(tx, [(row, None) for row in history if row["kind"] == "episode"])]
    if gone:  # a turn that touched a paused project is removed this way too
        tx.schedule_vacuum()
    return ForgetResult([id_ for id_ in gone if id_ in ids], [id_ for id_ in gone if id_ not in ids])


def _notes_naming(tx: Transaction, ids: Collection[str]) -> dict[str, Row]:
    """Gives the notes that name one of these records in their details."""
    names = [DETAILS_JSON.contains(id_, autoescape=True) for id_ in ids]
    found = []
    for first in range(0, len(names), _IDS_IN_A_CONDITION):
        found += tx.find(IS_NOTE_OR_RULE, or_(*names[first : first + _IDS_IN_A_CONDITION]))
    return {row["id"]: row for row in found}


def _due_to_expire(own: Rows, request: Cleanup) -> dict[str, int]:
    """Gives their ids and the lengths of their texts. An episode stays while a note cites it, or if it was of use."""
    clock, found = Clock(request.sent_at), dict[str, int]()
    for kind, before in (("observation", request.observations_before), ("episode", request.episodes_before)):
        if not before:
            continue
        before = clock.corrected(before)
        if clock.is_future(before):
            raise BadInput(f"{kind}s_before: is in the future; check the clock of the device that sent it")
        old = owned(own.user_id, m.kind == kind, m.stated_at < before).with_only_columns(m.id, func.length(m.text))
        if kind == "episode":
            old = old.where(~exists().where(uses.c.pk == m.pk))
        found.update(own.conn.execute(old).all())
    if found and request.episodes_before:
        current = owned(own.user_id, IS_NOTE_OR_RULE, m.replaced_by.is_(None))
        for details in own.conn.scalars(current.with_only_columns(m.details)):
            for source in details.get("sources", ()):
                found.pop(source, None)
    return found
