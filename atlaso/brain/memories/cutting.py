"""Applies `forgetting.mentions` to the records that quote what was forgotten or edited away, now and later."""

import json
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import delete, insert, select

from atlaso.brain.db.schema import withdrawals
from atlaso.brain.memories import deleting
from atlaso.brain.memories.rows import OLDEST_FIRST, Row, Transaction, fetch, m, owned, pick, to_record
from atlaso.brain.memories.service import CHUNK
from atlaso.forgetting import mentions, quotes
from atlaso.forgetting.mentions import Withdrawal, is_history
from atlaso.forgetting.quotes import Fingerprint
from atlaso.recall.summary import SessionDigest
from atlaso.records import SCRIPT, UNFINISHED
from atlaso.records.times import days_before

KEPT_DAYS = 30  # a device that was offline for longer may bring a quote back
_MOST_KEPT = 1_000

w = withdrawals.c


def withdraw(tx: Transaction, gone: Iterable[tuple[Row, str | None]]) -> list[str]:
    """Cuts the quotes of each row, which comes as it was, with its new text or with None if it is forgotten.

    Gives the ids of the records that went too, as nothing else was left of them.
    """
    tx.conn.execute(delete(withdrawals).where(w.user_id == tx.user_id, w.at < days_before(tx.now, KEPT_DAYS)))
    cutter = _Cutter(tx)
    for row, edited_to in gone:
        if row["kind"] == "episode":
            cutter.revisit_chat(row)
        elif row["kind"] != "summary":
            cutter.cut_quotes_of(row, edited_to)
    return cutter.finish()


def settle(tx: Transaction, erase: Collection[str], keep: Collection[str]) -> bool:
    """Erases or keeps the mentions that have these ids. Says whether any of them still waited."""
    cutter, is_changed = _Cutter(tx), False
    for row in tx.by_ids({id_.partition("-")[0] for id_ in (*erase, *keep)}).values():
        changes = mentions.settled(row, erase, keep)
        if changes:
            is_changed = True
            # A later revision from the device that still holds the turn must not put the sentence back.
            cutter.save(row, {**changes, "edited": row["edited"] or "text" in changes})
            if row["kind"] == "episode":
                cutter.revisit_chat(row)
    cutter.finish()
    return is_changed


def recent_withdrawals(tx: Transaction, stated_since: str) -> list[Withdrawal]:
    """Gives the forgets and edits that a record which was stated at that time or later may quote."""
    since = max(days_before(stated_since, mentions.ECHO_DAYS), days_before(tx.now, KEPT_DAYS))
    query = select(withdrawals).where(w.user_id == tx.user_id, w.at >= since).order_by(w.at.desc()).limit(_MOST_KEPT)
    found = tx.conn.execute(query)
    return [Withdrawal(row.at, row.bank, row.project, quotes.from_json(json.loads(row.fingerprints))) for row in found]


class _Cutter:
    """Cuts records, and at the end goes once more over each chat that it has touched."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._chats: dict[tuple[str, str], list[Fingerprint]] = {}  # by bank and session
        self._emptied: dict[str, Row] = {}

    def cut_quotes_of(self, row: Row, edited_to: str | None) -> None:
        marks = quotes.fingerprints(row, edited_to)
        if not marks:
            return
        if is_history(row):  # only its own chat can repeat it
            if row["session"]:
                self._cut(self._history(row["bank"], row["session"]), marks)
            return
        kept = {"at": self._tx.now, "fingerprints": json.dumps(quotes.as_json(marks))}
        self._tx.conn.execute(insert(withdrawals), pick(row, "user_id", "bank", "project") | kept)
        self._cut_sources(row, marks, is_forgotten=edited_to is None)
        pks = self._tx.retrieval.find_quotes(self._tx.conn, row)
        for first in range(0, len(pks), CHUNK):
            self._cut(self._tx.by_pks(pks[first : first + CHUNK]), marks)

    def revisit_chat(self, row: Row, marks: Sequence[Fingerprint] = ()) -> None:
        if row["session"]:
            known = self._chats.setdefault((row["bank"], row["session"]), [])
            known += [mark for mark in marks if mark not in known]

    def save(self, row: Row, changes: Row) -> None:
        if (row | changes)["text"].strip():
            self._tx.rewrite(row, {**changes, "edited_at": self._tx.now})
        else:
            self._emptied[row["id"]] = row

    def finish(self) -> list[str]:
        """Makes the chats' summaries again, and removes the records that have nothing left. Gives their ids."""
        for chat, marks in list(self._chats.items()):
            self._cut([row for row in self._history(*chat) if row["kind"] != "summary"], marks)
            history = self._history(*chat)
            for row in history:
                if row["kind"] == "summary":
                    self._summarise(row, [each for each in history if each["kind"] == "episode"], marks)
        emptied = self._emptied.values()
        deleting.remove(self._tx, [row for row in emptied if row["kind"] != "summary"])
        # The chat may go on, and then needs a summary again.
        deleting.remove(self._tx, [row for row in emptied if row["kind"] == "summary"], expired=True)
        return list(self._emptied)

    def _cut_sources(self, note: Row, marks: Sequence[Fingerprint], *, is_forgotten: bool) -> None:
        self.revisit_chat(note, marks)
        quoted = [entry.partition(" ")[0] for entry in note.get("quotes", [])]
        for source in self._tx.by_ids([*note.get("sources", []), *quoted]).values():
            if not is_history(source) or self._cut([source], marks):
                continue
            # It says the fact in other words, and nothing tells where. One that was cut before may just have lost them.
            if is_forgotten and not quoted and not source.keys() & {"edited_at", "mentions"}:
                self.save(source, {"mentions": [f"{mentions.WHOLE} {note['id']}"]})
                self.revisit_chat(source, marks)

    def _cut(self, found: Sequence[Row], marks: Sequence[Fingerprint]) -> bool:
        """Says whether any of them repeated or mentioned the note."""
        any_quote = False
        for row in filter(self._is_left_to_cut, found):
            changes = mentions.changes_for(row, marks)
            if changes:
                self.save(row, changes)
                self.revisit_chat(row, marks)
                any_quote = True
        return any_quote

    def _summarise(self, row: Row, episodes: Sequence[Row], marks: Sequence[Fingerprint]) -> None:
        if marks and not episodes:  # it is from before there were episodes, or they are switched off
            self._cut([row], marks)
            return
        digest = SessionDigest([to_record(episode) for episode in episodes if SCRIPT not in episode["tags"]])
        tags = [tag for tag in row["tags"] if tag != UNFINISHED]
        if digest.is_unfinished:
            tags.append(UNFINISHED)
        if digest.text() != row["text"] or "mentions" in row:
            self.save(row, {"text": digest.text(), "mentions": [], "tags": tags})

    def _history(self, bank: str, session: str) -> list[Row]:
        query = owned(self._tx.user_id, m.session == session, bank=bank).order_by(*OLDEST_FIRST)
        return [row for row in fetch(self._tx.conn, query) if self._is_left_to_cut(row)]

    def _is_left_to_cut(self, row: Row) -> bool:
        return is_history(row) and row["id"] not in self._emptied
