"""Removing records for good. Each function runs in a transaction that already holds the user's feed lock."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, text, type_coerce, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories, project_moves, repeats, tombstones
from atlaso.brain.memories import changing, quoting, rows
from atlaso.brain.memories.clock import Clock
from atlaso.brain.memories.quoting import WithdrawnRow
from atlaso.brain.memories.requests import Forget
from atlaso.brain.memories.rows import Condition, Row
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.forgetting import merges
from atlaso.records import ALL_BANKS, ID_LENGTH, IMPORTED, details_of, digest, record_id
from atlaso.records.visibility import moved_bank

CHUNK = 500  # records a transaction, so that a large forget lets other writers in

# Sequence number 0 keeps it out of the feed.
_BAN = text("INSERT INTO tombstones (user_id, id, seq) VALUES (:user_id, :id, 0) ON CONFLICT DO NOTHING")
_REPOINT = (
    update(memories)
    .where(memories.c.pk == bindparam("key"))
    .values(replaced_by=bindparam("successor"), seq=bindparam("number"))
)


def summary_ban(session: str) -> str:
    """The id of the tombstone that refuses any summary of a session, even one that is still on its way."""
    return digest("summary", session)


def ban_imports(conn: Connection, user_id: str, gone: Sequence[Row]) -> None:
    for row in filter(_is_an_import, gone):
        bans = _import_ban(row["project"]), _import_ban(row["project"], row["bank"], row["text"])
        conn.execute(_BAN, [{"user_id": user_id, "id": ban} for ban in bans])


def import_bans(conn: Connection, user_id: str, batch: Sequence[Row]) -> dict[str, list[str]]:
    """Gives, for each import, the tombstones that refuse it. Its own id changes with its project's key."""
    imports = [row for row in batch if _is_an_import(row) and not row["restored"]]
    moves = select(project_moves.c.source, project_moves.c.target).where(project_moves.c.user_id == user_id)
    moved = conn.execute(moves).all() if imports else []
    bans = {}
    for row in imports:
        project, text = row["project"], row["text"]
        banks = {source: moved_bank(row["bank"], project, source) for source, target in moved if target == project}
        former_ids = [record_id(digest("imported", key, bank or None, text)) for key, bank in banks.items()]
        banks[project] = row["bank"]
        bans[row["id"]] = [*former_ids, *(_import_ban(key, bank, text) for key, bank in banks.items())]
    return bans


def has_forgotten_imports(conn: Connection, user_id: str, project: str) -> bool:
    where = (tombstones.c.user_id == user_id, tombstones.c.id == _import_ban(project))
    return conn.execute(select(tombstones.c.id).where(*where)).first() is not None


def targets(conn: Connection, user_id: str, request: Forget) -> list[Condition]:
    if request.ids is not None:
        ids = rows.full_ids(conn, user_id, request.ids)
        folded_into = select(repeats.c.survivor).where(repeats.c.user_id == user_id, repeats.c.id.in_(ids))
        return [*rows.owned(user_id, ALL_BANKS), memories.c.id.in_([*ids, *conn.scalars(folded_into)])]
    place = memories.c.session == request.session if request.session else memories.c.project == request.project
    in_time = [memories.c.stated_at <= Clock(request.sent_at).corrected(request.until)] if request.until else []
    return [*rows.owned(user_id, request.bank), place, *in_time]


def matching(conn: Connection, where: Sequence[Condition]) -> Sequence[Row]:
    return conn.execute(select(memories).where(*where).limit(CHUNK)).mappings().all()


def originals(conn: Connection, user_id: str, doomed: Sequence[Row]) -> list[Row]:
    """Gives the notes that these were merged from, which would otherwise come back and say the same."""
    return merges.originals(_flat(doomed), lambda ids: _flat(rows.by_ids(conn, user_id, ids).values()))


def merged_from(conn: Connection, user_id: str, gone: Sequence[Row], edited_to: str | None = None) -> list[Row]:
    """Gives the merged notes that hold the words of these records."""
    notes = [row for row in gone if row["kind"] in ("note", "rule")]
    if not notes:
        return []
    is_merged = type_coerce(memories.c.details, Text).contains('"merged"')
    query = select(memories).where(memories.c.user_id == user_id, memories.c.kind.in_(("note", "rule")), is_merged)
    return merges.made_from(notes, _flat(conn.execute(query).mappings()), edited_to)


def withdraw(conn: Connection, retrieval: Retrieval, user_id: str, gone: Sequence[WithdrawnRow], now: str) -> list[Row]:
    """Cuts their quotes out of other records. Gives those that went too, as nothing else was left of them."""
    return remove_emptied(conn, retrieval, user_id, quoting.withdraw(conn, retrieval, user_id, gone, now))


def remove_emptied(conn: Connection, retrieval: Retrieval, user_id: str, emptied: list[Row]) -> list[Row]:
    remove(conn, retrieval, user_id, [row for row in emptied if row["kind"] != "summary"])
    # The chat may go on, and then needs a summary again.
    remove(conn, retrieval, user_id, [row for row in emptied if row["kind"] == "summary"], expired=True)
    return emptied


def ban_summaries(conn: Connection, user_id: str, sessions: Collection[str]) -> None:
    if sessions:
        conn.execute(_BAN, [{"user_id": user_id, "id": summary_ban(session)} for session in sessions])


def bury_unknown(conn: Connection, user_id: str, ids: Collection[str]) -> None:
    """For ids that are not stored: another device may yet offer them, as after this brain lost its records."""
    buried = conn.scalars(select(tombstones.c.id).where(tombstones.c.user_id == user_id, tombstones.c.id.in_(ids)))
    _bury(conn, user_id, {id_ for id_ in ids if len(id_) == ID_LENGTH} - set(buried), expired=False)


def remove(conn: Connection, retrieval: Retrieval, user_id: str, doomed: Sequence[Row], expired: bool = False) -> None:
    if not doomed:
        return
    successors = {row["id"]: row["replaced_by"] for row in doomed}
    pks = [row["pk"] for row in doomed]
    retrieval.removed(conn, user_id, pks)
    conn.execute(delete(memories).where(memories.c.pk.in_(pks)))
    folded = delete(repeats).where(repeats.c.user_id == user_id, repeats.c.survivor.in_(successors))
    _bury(conn, user_id, [*successors, *conn.scalars(folded.returning(repeats.c.id))], expired=expired)
    if not expired:
        ban_imports(conn, user_id, doomed)
    _mend_chains(conn, user_id, successors)
    _release_originals(conn, retrieval, user_id, doomed)


def _is_an_import(row: Row) -> bool:
    return IMPORTED in row["tags"] and bool(row["project"])


def _import_ban(project: str, *bank_and_text: str) -> str:
    """With the project alone, it only shows that the project has had an import forgotten."""
    return digest("forgotten import", project, *bank_and_text)


def _bury(conn: Connection, user_id: str, ids: Collection[str], *, expired: bool) -> None:
    if ids:
        numbered = enumerate(ids, feed.next_seq(conn, user_id, len(ids)))
        marks = [{"user_id": user_id, "id": gone, "seq": seq, "expired": expired} for seq, gone in numbered]
        conn.execute(insert(tombstones), marks)


def _mend_chains(conn: Connection, user_id: str, successors: dict[str, str | None]) -> None:
    """What a removed record had replaced passes to that record's own successor, or is current again."""
    where = (memories.c.user_id == user_id, memories.c.replaced_by.in_(successors))
    orphans = conn.execute(select(memories.c.pk, memories.c.id, memories.c.replaced_by).where(*where)).all()
    if not orphans:
        return
    changes = []
    for seq, (pk, own_id, successor) in enumerate(orphans, feed.next_seq(conn, user_id, len(orphans))):
        passed = {own_id}  # an imported file can hold a loop
        while successor in successors and successor not in passed:
            passed.add(successor)
            successor = successors[successor]
        changes.append({"key": pk, "successor": None if successor in passed else successor, "number": seq})
    conn.execute(_REPOINT, changes)


def _release_originals(conn: Connection, retrieval: Retrieval, user_id: str, doomed: Sequence[Row]) -> None:
    """What a removed note had replaced on a branch holds there again, and a tidying may merge its originals anew."""
    gone = {row["id"] for row in doomed}
    ids = [id_ for row in doomed for id_ in row["details"].get("merged", ())]
    notes = rows.by_ids(conn, user_id, ids) if ids else {}
    if projects := {row["project"] for row in doomed if row["kind"] == "note" and "branch" in row["details"]}:
        on_a_branch = type_coerce(memories.c.details, Text).contains('"replaced_on"')
        where = (memories.c.user_id == user_id, memories.c.project.in_(projects), memories.c.kind == "note")
        notes |= {row["id"]: row for row in conn.execute(select(memories).where(*where, on_a_branch)).mappings()}
    for note in notes.values():
        entries = note["details"].get("replaced_on", [])
        left = [entry for entry in entries if entry.partition(" ")[2] not in gone]
        if left != entries:
            changing.rewrite(conn, retrieval, note, {"details": details_of(note["details"] | {"replaced_on": left})})
        if not (note["replaced_by"] or left or "edited_at" in note["details"]):
            conn.execute(delete(once_replaced).where(once_replaced.c.pk == note["pk"]))


def _flat(found: Iterable[Row]) -> list[Row]:
    return [{**row, **row["details"]} for row in found]
