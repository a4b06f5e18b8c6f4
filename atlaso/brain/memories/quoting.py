"""Applies `forgetting.mentions` to the records that quote what was forgotten or edited away, now and later."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, type_coerce

from atlaso.brain.db.schema import memories, withdrawals
from atlaso.brain.memories import changing, rows
from atlaso.brain.memories.clock import days_before
from atlaso.brain.memories.rows import NEWEST_FIRST, OLDEST_FIRST, Row
from atlaso.brain.retrieval import Retrieval
from atlaso.forgetting import mentions, quotes
from atlaso.forgetting.mentions import Mention, Withdrawal, is_history
from atlaso.forgetting.quotes import Fingerprint
from atlaso.recall.summary import SessionDigest
from atlaso.records import SCRIPT, UNFINISHED, details_of, writer_of

KEPT_DAYS = 30  # a device that was offline for longer may bring a quote back
_MOST_KEPT = 1_000
_CHUNK = 500

_SINCE = (
    select(*withdrawals.c["at", "bank", "project", "fingerprints"])
    .where(withdrawals.c.user_id == bindparam("user_id"), withdrawals.c.at >= bindparam("since"))
    .order_by(withdrawals.c.at.desc())
    .limit(_MOST_KEPT)
)


class WithdrawnRow(NamedTuple):
    row: Row  # as it was
    edited_to: str | None = None  # None if it is forgotten


def withdraw(conn: Connection, retrieval: Retrieval, user_id: str, gone: Sequence[WithdrawnRow], now: str) -> list[Row]:
    """Cuts repetitions, marks mentions, and makes their summaries again. Gives the records that have nothing left."""
    cutter = _Cutter(conn, retrieval, user_id, now)
    conn.execute(delete(withdrawals).where(withdrawals.c.user_id == user_id, withdrawals.c.at < _oldest_kept(now)))
    for row, edited_to in gone:
        marks = [] if row["kind"] in ("episode", "summary") else quotes.fingerprints(_flat(row), edited_to)
        if row["kind"] == "episode":
            cutter.touch(row, [])
        if not marks:
            continue
        if is_history(row):
            cutter.cut(cutter.of_session(row), marks)
            continue
        place = {"user_id": user_id, "bank": row["bank"], "project": row["project"]}
        conn.execute(insert(withdrawals), {**place, "at": now, "fingerprints": json.dumps(quotes.as_json(marks))})
        cutter.cut_sources(row, marks, is_forgotten=edited_to is None)
        pks = retrieval.find_quotes(conn, row)
        for first in range(0, len(pks), _CHUNK):
            cutter.cut(list(rows.by_pks(conn, user_id, pks[first : first + _CHUNK]).values()), marks)
    return cutter.finish()


def likely_mentions(conn: Connection, user_id: str, notes: Collection[str]) -> list[Mention]:
    is_marked = type_coerce(memories.c.details, Text).contains('"mentions"')
    query = select(memories).where(memories.c.user_id == user_id, is_marked).order_by(*NEWEST_FIRST)
    return mentions.listed(rows.records(conn, query), notes)


def settle(
    conn: Connection, retrieval: Retrieval, user_id: str, erase: Collection[str], keep: Collection[str], now: str
) -> list[Row]:
    """Erases or keeps the mentions that have these ids. Gives the records that have nothing left."""
    cutter = _Cutter(conn, retrieval, user_id, now)
    for row in rows.by_ids(conn, user_id, {id_.partition("-")[0] for id_ in (*erase, *keep)}).values():
        if changes := mentions.settled(_flat(row), erase, keep):
            # A later revision from the device that still holds the turn must not put the sentence back.
            cutter.save(row, {**_as_columns(row, changes), "edited": row["edited"] or "text" in changes})
            if row["kind"] == "episode":
                cutter.touch(row, [])
    return cutter.finish()


class RecentWithdrawals:
    """For a batch on its way in."""

    def __init__(self, conn: Connection, user_id: str, batch: Sequence[Row]) -> None:
        echoes_since = days_before(min(new["stated_at"] for new in batch), 1)
        since = max(echoes_since, _oldest_kept(batch[0]["created_at"]))
        found = conn.execute(_SINCE, {"user_id": user_id, "since": since})
        self._recent = [
            Withdrawal(at, bank, project, list(quotes.from_json(json.loads(marks))))
            for at, bank, project, marks in found
        ]

    def cut(self, new: dict[str, Any]) -> bool:
        """Returns whether it was cut or marked. What a user or an agent stores on purpose is left as it is."""
        flat = _flat(new)
        if not self._recent or (not is_history(new) and (new["restored"] or writer_of(flat) in ("user", "agent"))):
            return False
        changes = mentions.changes_on_arrival(flat, self._recent)
        new |= _as_columns(new, changes)
        return bool(changes)


class _Cutter:
    def __init__(self, conn: Connection, retrieval: Retrieval, user_id: str, now: str) -> None:
        self._conn, self._retrieval, self._user_id, self._now = conn, retrieval, user_id, now
        self._sessions: dict[tuple[str, str], list[Fingerprint]] = defaultdict(list)
        self._emptied: dict[str, Row] = {}

    def of_session(self, row: Row) -> list[Row]:
        return self._history(row["bank"], row["session"]) if row["session"] else []

    def touch(self, row: Row, marks: Sequence[Fingerprint]) -> None:
        if row["session"]:
            known = self._sessions[row["bank"], row["session"]]
            known += [mark for mark in marks if mark not in known]

    def cut_sources(self, note: Row, marks: Sequence[Fingerprint], *, is_forgotten: bool) -> None:
        self.touch(note, marks)
        quoted = [entry.partition(" ")[0] for entry in note["details"].get("quotes", [])]
        for source in rows.by_ids(self._conn, self._user_id, [*note["details"].get("sources", []), *quoted]).values():
            if not is_history(source) or self.cut([source], marks):
                continue
            # It says the fact in other words, and nothing tells where. One that was cut before may just have lost them.
            if is_forgotten and not quoted and not source["details"].keys() & {"edited_at", "mentions"}:
                self.save(source, _as_columns(source, {"mentions": [f"{mentions.WHOLE} {note['id']}"]}))
                self.touch(source, marks)

    def cut(self, found: Sequence[Row], marks: Sequence[Fingerprint]) -> bool:
        any_quote = False
        for row in filter(is_history, found):
            if row["id"] not in self._emptied and (changes := mentions.changes_for(_flat(row), marks)):
                self.save(row, _as_columns(row, changes))
                self.touch(row, marks)
                any_quote = True
        return any_quote

    def finish(self) -> list[Row]:
        for chat, marks in list(self._sessions.items()):
            self.cut([row for row in self._history(*chat) if row["kind"] != "summary"], marks)
            history = self._history(*chat)
            for row in history:
                if row["kind"] == "summary":
                    self._summarise(row, [each for each in history if each["kind"] == "episode"], marks)
        return list(self._emptied.values())

    def _summarise(self, row: Row, episodes: Sequence[Row], marks: Sequence[Fingerprint]) -> None:
        if marks and not episodes:  # it is from before there were episodes, or they are switched off
            self.cut([row], marks)
            return
        digest = SessionDigest([rows.to_record(episode) for episode in episodes if SCRIPT not in episode["tags"]])
        tags = [tag for tag in row["tags"] if tag != UNFINISHED]
        if digest.is_unfinished:
            tags.append(UNFINISHED)
        if digest.text() != row["text"] or "mentions" in row["details"]:
            self.save(row, {**_as_columns(row, {"text": digest.text(), "mentions": []}), "tags": tags})

    def _history(self, bank: str, session: str) -> list[Row]:
        query = select(memories).where(*rows.owned(self._user_id, bank), memories.c.session == session)
        found: Sequence[Row] = self._conn.execute(query.order_by(*OLDEST_FIRST)).mappings().all()
        return [row for row in found if is_history(row) and row["id"] not in self._emptied]

    def save(self, row: Row, changes: dict[str, Any]) -> None:
        after = {**row, **changes}
        if after["text"].strip():
            details = {**after["details"], "edited_at": self._now}
            changing.rewrite(self._conn, self._retrieval, row, {**changes, "details": details})
        else:
            self._emptied[row["id"]] = row


def _as_columns(row: Row, changes: dict[str, Any]) -> dict[str, Any]:
    return {"text": changes.get("text", row["text"]), "details": details_of(row["details"] | changes)}


def _flat(row: Row) -> Row:
    return {**row, **row["details"]}


def _oldest_kept(now: str) -> str:
    return days_before(now, KEPT_DAYS)
