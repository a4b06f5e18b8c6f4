"""Deleting rows, and the tombstones that keep them from coming back."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, text

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories, repeats, tombstones
from atlaso.brain.memories.following import moves_of
from atlaso.brain.memories.rows import IS_NOTE_OR_RULE, Row, Transaction, has_detail, m
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.forgetting import merges
from atlaso.records import IMPORTED, digest, record_id
from atlaso.records.visibility import moved_bank

# An item that confirmed a note is buried with it, and its id may have a tombstone already.
_BURY = text(
    "INSERT INTO tombstones (user_id, id, seq, expired) VALUES (:user_id, :id, :seq, :expired) "
    "ON CONFLICT (user_id, id) DO UPDATE SET seq = excluded.seq, expired = tombstones.expired AND excluded.expired"
)
# A ban is a tombstone for something other than one id. Sequence number 0 keeps it out of the feed.
_BAN = text("INSERT INTO tombstones (user_id, id, seq) VALUES (:user_id, :id, 0) ON CONFLICT DO NOTHING")


def remove(tx: Transaction, doomed: Sequence[Row], *, expired: bool = False) -> None:
    """What has only expired may be imported again. Anything else is refused from now on."""
    if not doomed:
        return
    ids, pks = [row["id"] for row in doomed], [row["pk"] for row in doomed]
    tx.retrieval.removed(tx.conn, pks)
    tx.conn.execute(delete(memories).where(m.pk.in_(pks)))
    folded = delete(repeats).where(repeats.c.user_id == tx.user_id, repeats.c.survivor.in_(ids))
    bury(tx, [*ids, *tx.conn.scalars(folded.returning(repeats.c.id))], expired=expired)
    if not expired:
        ban_imports(tx, doomed)
    _release_replaced(tx, doomed)


def merged_from(tx: Transaction, gone: Sequence[Row], edited_to: str | None = None) -> list[Row]:
    """Gives the merged notes that hold the words of these records."""
    notes = [row for row in gone if row["kind"] in ("note", "rule")]
    return merges.made_from(notes, tx.find(IS_NOTE_OR_RULE, has_detail("merged")), edited_to) if notes else []


def allow_replacing_again(tx: Transaction, note: Row) -> None:
    """A note that was once replaced and holds again otherwise counts as one that the user brought back."""
    tx.conn.execute(delete(once_replaced).filter_by(pk=note["pk"]))


def bury(tx: Transaction, ids: Collection[str], *, expired: bool = False) -> None:
    if ids:
        numbered = enumerate(ids, feed.next_seq(tx.conn, tx.user_id, len(ids)))
        new = [{"user_id": tx.user_id, "id": id_, "seq": seq, "expired": expired} for seq, id_ in numbered]
        tx.conn.execute(_BURY, new)


def tombstones_of(tx: Transaction, ids: Collection[str]) -> dict[str, str]:
    """Gives "expired" or "forgotten" for each of these ids and bans that has a tombstone."""
    query = select(tombstones).where(tombstones.c.user_id == tx.user_id, tombstones.c.id.in_(ids))
    return {row.id: "expired" if row.expired else "forgotten" for row in tx.conn.execute(query)}


def ban_summaries(tx: Transaction, gone: Sequence[Row]) -> None:
    """Refuses any summary of their sessions, even one that is still on its way."""
    for session in {row["session"] for row in gone if row["session"]}:
        tx.conn.execute(_BAN, {"user_id": tx.user_id, "id": digest("summary", session)})


def ban_imports(tx: Transaction, gone: Sequence[Row]) -> None:
    """An import is refused by its text too, since its id changes with its project's key."""
    for row in filter(_is_an_import, gone):
        for ban in (import_ban(row["project"]), import_ban(row["project"], row["bank"], row["text"])):
            tx.conn.execute(_BAN, {"user_id": tx.user_id, "id": ban})


def import_ban(project: str, *bank_and_text: str) -> str:
    """With the project alone, it only shows that the project has had an import forgotten."""
    return digest("forgotten import", project, *bank_and_text)


def bans_against(tx: Transaction, batch: Sequence[Row]) -> dict[str, list[str]]:
    """Gives, for each new row, the tombstones that would refuse it if they said "forgotten"."""
    moves = moves_of(tx) if any(map(_is_an_import, batch)) else []
    found: dict[str, list[str]] = {}
    for row in batch:
        bans = found.setdefault(row["id"], [row["id"]])
        if row["kind"] == "summary" and row["session"]:
            bans.append(digest("summary", row["session"]))
        if _is_an_import(row) and not row["restored"]:
            bans.append(import_ban(row["project"], row["bank"], row["text"]))
            for former_key in (move["source"] for move in moves if move["target"] == row["project"]):
                bank = moved_bank(row["bank"], row["project"], former_key)
                former_id = record_id(digest("imported", former_key, bank or None, row["text"]))
                bans += [former_id, import_ban(former_key, bank, row["text"])]
    return found


def _is_an_import(row: Row) -> bool:
    return IMPORTED in row["tags"] and bool(row["project"])


def _release_replaced(tx: Transaction, gone: Sequence[Row]) -> None:
    """Mends the notes that these had replaced. A tidying may then merge a removed note's originals anew."""
    successors = {row["id"]: row["replaced_by"] for row in gone}
    for note in tx.find(m.replaced_by.in_(successors)):
        tx.rewrite(note, merges.released(note, successors))
    notes = tx.by_ids(id_ for row in gone for id_ in row.get("merged", ()))
    projects = {row["project"] for row in gone if row["kind"] == "note" and "branch" in row}
    if projects:
        notes |= {
            row["id"]: row for row in tx.find(m.project.in_(projects), m.kind == "note", has_detail("replaced_on"))
        }
    for note in notes.values():
        note = tx.update(note, merges.released(note, successors))
        if not (merges.successors_of(note) or "edited_at" in note):
            allow_replacing_again(tx, note)
