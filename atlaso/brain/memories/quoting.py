"""Cutting what was forgotten or edited away out of the records that quote it, stored or still to come."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from atlaso.brain.db.prepared import Prepared
from atlaso.brain.db.schema import memories, withdrawals
from atlaso.brain.memories import changing, rows
from atlaso.brain.memories.clock import days_before
from atlaso.brain.memories.rows import OLDEST_FIRST, Row
from atlaso.brain.retrieval import Retrieval
from atlaso.domain import quotes
from atlaso.domain.quotes import Fingerprint
from atlaso.domain.records import details_of, writer_of
from atlaso.domain.summary import SessionDigest
from atlaso.domain.tags import SCRIPT, UNFINISHED

KEPT_DAYS = 30  # a device that was offline for longer may bring a quote back
ECHO_DAYS = 1  # an open chat still has the note before it, and its agent may repeat it
_MOST_KEPT = 1_000
_CHUNK = 500

_SINCE = Prepared(
    select(*withdrawals.c["at", "bank", "project", "fingerprints"])
    .where(withdrawals.c.user_id == bindparam("user_id"), withdrawals.c.at >= bindparam("since"))
    .order_by(withdrawals.c.at.desc())
    .limit(_MOST_KEPT)
)


class WithdrawnRow(NamedTuple):
    row: Row  # as it was
    edited_to: str | None = None  # None if it is forgotten


def withdraw(conn: Connection, retrieval: Retrieval, user_id: str, gone: Sequence[WithdrawnRow], now: str) -> list[Row]:
    """Cuts the stored quotes, and makes their sessions' summaries again. Gives the records that have nothing left."""
    cutter = _Cutter(conn, retrieval, user_id, now)
    conn.execute(delete(withdrawals).where(withdrawals.c.user_id == user_id, withdrawals.c.at < _oldest_kept(now)))
    for row, edited_to in gone:
        marks = [] if row["kind"] in ("episode", "summary") else quotes.fingerprints(row["text"], edited_to)
        if row["kind"] == "episode":
            cutter.touch(row, [])
        if not marks:
            continue
        if quotes.is_history(row):
            cutter.cut(cutter.of_session(row), marks)
            continue
        place = {"user_id": user_id, "bank": row["bank"], "project": row["project"]}
        conn.execute(insert(withdrawals), {**place, "at": now, "fingerprints": json.dumps(quotes.as_json(marks))})
        cutter.cut_sources(row, marks, drop_unmatched=edited_to is None)
        pks = retrieval.find_quotes(conn, row)
        for first in range(0, len(pks), _CHUNK):
            cutter.cut(list(rows.by_pks(conn, user_id, pks[first : first + _CHUNK]).values()), marks)
    return cutter.finish()


class RecentWithdrawals:
    """For a batch on its way in. What was said before a forget is cut as if it had been stored by then."""

    def __init__(self, conn: Connection, user_id: str, batch: Sequence[Row]) -> None:
        since = max(
            days_before(min(new["stated_at"] for new in batch), ECHO_DAYS), _oldest_kept(batch[0]["created_at"])
        )
        found = _SINCE.rows(conn, user_id=user_id, since=since)
        self._recent = [(at, bank, project, quotes.from_json(json.loads(marks))) for at, bank, project, marks in found]

    def cut(self, new: dict[str, Any]) -> bool:
        """Whether it quoted one. What a user or an agent stores on purpose is left as it is."""
        flat, is_history = {**new, **new["details"]}, quotes.is_history(new)
        if not self._recent or (not is_history and (new["restored"] or writer_of(flat) in ("user", "agent"))):
            return False
        earlier: list[Fingerprint] = []
        echoed: list[Fingerprint] = []
        echoes_since = days_before(new["stated_at"], ECHO_DAYS)
        for at, bank, project, marks in self._recent:
            if bank == new["bank"] and (not project or not new["project"] or project == new["project"]):
                if new["stated_at"] <= at:
                    earlier += marks
                elif at >= echoes_since and "source:user" not in new["tags"]:  # the user may say it anew
                    echoed += marks
        changes = quotes.cut_record(flat, earlier)
        changes |= quotes.cut_record(flat | changes, echoed, spare_user=True)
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

    def cut_sources(self, note: Row, marks: Sequence[Fingerprint], *, drop_unmatched: bool) -> None:
        self.touch(note, marks)
        for source in rows.by_ids(self._conn, self._user_id, note["details"].get("sources", [])).values():
            if not quotes.is_history(source) or self.cut([source], marks, surely_related=True):
                continue
            # It says the fact in other words, and nothing tells where. One that was cut before may just have lost them.
            if drop_unmatched and "edited_at" not in source["details"]:
                self._emptied[source["id"]] = source
                self.touch(source, marks)

    def cut(self, found: Sequence[Row], marks: Sequence[Fingerprint], *, surely_related: bool = False) -> bool:
        any_quote = False
        for row in filter(quotes.is_history, found):
            if changes := quotes.cut_record({**row, **row["details"]}, marks, surely_related=surely_related):
                self._save(row, _as_columns(row, changes))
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
        tags = row["tags"]
        if episodes or not marks:  # with no marks, an episode went, and it may have been the last
            digest = SessionDigest([rows.to_record(episode) for episode in episodes if SCRIPT not in episode["tags"]])
            text, tags = digest.text(), [tag for tag in tags if tag != UNFINISHED] + [UNFINISHED] * digest.is_unfinished
        else:  # it is from before there were episodes, or they are switched off
            text = quotes.cut(row["text"], marks, surely_related=True)
        if text != row["text"]:
            self._save(row, {"text": text, "tags": tags})

    def _history(self, bank: str, session: str) -> list[Row]:
        query = select(memories).where(*rows.owned(self._user_id, bank), memories.c.session == session)
        found: Sequence[Row] = self._conn.execute(query.order_by(*OLDEST_FIRST)).mappings().all()
        return [row for row in found if quotes.is_history(row) and row["id"] not in self._emptied]

    def _save(self, row: Row, changes: dict[str, Any]) -> None:
        after = {**row, **changes}
        if after["text"].strip():
            details = {**after["details"], "edited_at": self._now}
            changing.rewrite(self._conn, self._retrieval, row, {**changes, "details": details})
        else:
            self._emptied[row["id"]] = row


def _as_columns(row: Row, changes: dict[str, Any]) -> dict[str, Any]:
    return {"text": changes.get("text", row["text"]), "details": details_of(row["details"] | changes)}


def _oldest_kept(now: str) -> str:
    return days_before(now, KEPT_DAYS)
