"""One account's memories as the brain last gave them, for when the brain is away. Each can restore the other."""

import json
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from atlaso.binding import is_binding
from atlaso.errors import StorageError
from atlaso.language import terms
from atlaso.recall import anchors
from atlaso.recall.eligibility import BACKING_DETAILS, MEMORY_FILE_DETAILS
from atlaso.records import ALL_BANKS, COLUMNS, COMMIT, IMPORTED, Kind, Record, details_of, record_from
from atlaso.records.episodes import searchable
from atlaso.records.visibility import View
from atlaso.store.account import Account
from atlaso.store.database import DeviceDatabase
from atlaso.store.index_tokens import hashed, tokens_of
from atlaso.store.journal import Journal

_FIELDS = (*COLUMNS, "details")
_UPSERT = f"""INSERT INTO records ({", ".join(_FIELDS)}) VALUES ({", ".join("?" * len(_FIELDS))})
    ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS)} RETURNING pk"""
_OWN = f"bank IS NOT '{ALL_BANKS}'"  # as against a team's
MOST_MATCHES = 1_500  # ranking costs time by the match, and a cold hook has little
_LATEST_IN_FORCE = "replaced_by ISNULL ORDER BY stated_at DESC, pk DESC LIMIT ?"
AWAY_SECONDS = 150  # for which a failed attempt stands, which is longer than the pause between two
PATIENCE_SECONDS, _GIVEN_UP_SECONDS = 10, 3_600


class LocalCopy:
    def __init__(self, db: DeviceDatabase) -> None:
        self.db = db

    def state(self, name: str) -> Any:
        return self.db.value("SELECT value FROM state WHERE name = ?", name)

    def set_state(self, name: str, value: object) -> None:
        self.db.run("INSERT OR REPLACE INTO state VALUES (?, ?)", name, value)

    def put(self, records: Iterable[Record]) -> None:
        indexed: dict[int, str] = {}
        with self.db.transaction():
            for record in records:
                fields: dict[str, object] = {**record, "details": json.dumps(details_of(record), ensure_ascii=False)}
                pk = self.db.value(_UPSERT, *(fields[name] for name in _FIELDS))
                self.db.run("DELETE FROM anchors WHERE pk = ?", pk)
                if keys := anchors.keys(record):
                    self.db.run("INSERT INTO anchors SELECT value, ? FROM json_each(?)", pk, keys)
                if record["kind"] in ("note", "rule", "episode"):
                    indexed[pk] = terms.index_text(searchable(record))
            for pk, tokens in zip(indexed, hashed(indexed.values()), strict=True):
                self.db.run("REPLACE INTO words (rowid, text) VALUES (?, ?)", pk, tokens)

    def remove(self, ids: Iterable[str]) -> None:
        with self.db.transaction():
            for id_ in ids:
                if pk := self.db.value("DELETE FROM records WHERE id = ? RETURNING pk", id_):
                    self.db.run("DELETE FROM words WHERE rowid = ?", pk)
                    self.db.run("DELETE FROM anchors WHERE pk = ?", pk)

    def get(self, ids: Sequence[str]) -> list[Record]:
        found = {r["id"]: r for r in self._select("id IN ?", ids)}
        return [found[id_] for id_ in ids if id_ in found]

    def count(self) -> int:
        return int(self.db.value(f"SELECT count(*) FROM records WHERE {_OWN}"))

    def stats(self, bank: str | None) -> dict[str, Any]:
        """Counts as the brain's `/v1/stats` does. None is every bank."""
        own = f"FROM records WHERE {_OWN} AND (?1 ISNULL OR bank = ?1)"
        sums = "count(*) AS total, count(replaced_by) AS replaced, min(stated_at) AS oldest, max(stated_at) AS newest"
        found = dict(self.db.rows(f"SELECT {sums} {own}", bank)[0])
        for column in ("kind", "scope", "tool", "bank"):
            sql = f"SELECT coalesce({column}, ?2), count(*) {own} GROUP BY 1 ORDER BY 2 DESC"
            found[f"{column}s"] = self.db.pairs(sql, bank, "default" if column == "bank" else "none")
        return found

    def newest(self, view: View, kind: Kind, limit: int) -> list[Record]:
        return self._shown(view, f"kind = ? AND {_LATEST_IN_FORCE}", kind, limit)

    def binding_rules(self) -> list[Record]:
        found = self._select("kind = 'rule' AND (instr(details, '\"blocks\"') OR instr(details, '\"protects\"'))")
        return [rule for rule in found if is_binding(rule)]

    def proposals(self, view: View) -> list[Record]:
        found = self.anchored(view, [anchors.PROPOSED])
        return [note for note in found if note["kind"] == "note" and "team" not in note]

    def notes_to_brief(self, view: View, limit: int) -> list[Record]:
        """Gives the latest, less bare imports, of which thousands would crowd out what was said."""
        is_backed = " OR ".join(f"instr(details, '\"{name}\"')" for name in BACKING_DETAILS)
        is_a_file = " AND ".join(f"instr(details, '\"{name}\"')" for name in MEMORY_FILE_DETAILS)
        where = f"kind = 'note' AND (NOT instr(tags, ?) OR {is_backed} OR {is_a_file}) AND {_LATEST_IN_FORCE}"
        return self._shown(view, where, json.dumps(IMPORTED), limit)

    def replaced_in(self, view: View, sessions: Sequence[str | None]) -> list[Record]:
        # `+` keeps SQLite from choosing the index by kind, and so reading every note.
        return self._shown(view, "+kind = 'note' AND replaced_by NOTNULL AND session IN ?", sessions)

    def anchored(self, view: View, keys: Sequence[str]) -> list[Record]:
        where = "pk IN (SELECT pk FROM anchors WHERE key IN ?) AND replaced_by ISNULL ORDER BY pk DESC LIMIT 100"
        return self._shown(view, where, keys)

    def latest_sessions(self, view: View, limit: int) -> list[str]:
        """Gives those that have a record in the view's project. Personal notes are in every view, and do not count."""
        shown, values = _as_sql(view)
        sql = f"""SELECT session FROM records WHERE session NOTNULL AND {shown} AND {_OWN} AND (? OR project NOTNULL)
            GROUP BY session ORDER BY max(stated_at) DESC LIMIT ?"""
        return self.db.column(sql, *values, view.all_projects, limit)

    def in_session(self, view: View, session: str) -> list[Record]:
        return self._shown(view, "session = ? ORDER BY stated_at, pk", session)

    def replaced_by(self, ids: Sequence[str]) -> list[Record]:
        return self._select("replaced_by IN ?", ids)

    def merged_notes(self) -> list[Record]:
        return self._select(f"kind IN ('note', 'rule') AND {_OWN} AND json_extract(details, '$.merged') NOTNULL")

    def imports(self) -> list[Record]:
        """Gives the notes from documents and from other programs' memories, retired ones too."""
        where = f"kind IN ('note', 'rule') AND {_OWN} AND instr(tags, ?) AND NOT instr(tags, ?)"
        return self._select(where, json.dumps(IMPORTED), json.dumps(COMMIT))

    def with_mentions(self) -> list[Record]:
        return self._select(f"{_OWN} AND instr(details, '\"mentions\"')")

    def citing(self, id_: str) -> list[Record]:
        cites = "EXISTS (SELECT 1 FROM json_each(details, '$.sources') WHERE value = ?)"
        return self._select(f"kind IN ('note', 'rule') AND {cites}", id_)

    def of_session(self, tool: str, session: str, kind: Kind) -> list[Record]:
        return self._select("session = ? AND tool = ? AND +kind = ? ORDER BY pk", session, tool, kind)

    def of_team(self, team: str) -> list[Record]:
        return self._select(f"NOT {_OWN} AND json_extract(details, '$.team') = ?", team)

    def notes_of_chats(self, stored_since: str) -> list[Record]:
        """Gives the notes in force that came from a chat, chat by chat."""
        where = "kind = 'note' AND tool NOTNULL AND session NOTNULL AND replaced_by ISNULL AND created_at >= ?"
        return self._select(f"{where} ORDER BY tool, session, bank", stored_since)

    def with_text(self, view: View, kind: Kind, text: str) -> list[Record]:
        return self._shown(view, f"kind = ? AND text = ? AND {_OWN} AND replaced_by ISNULL", kind, text)

    def records(self) -> Iterator[Record]:
        last: int | None = 0
        while last is not None:
            records, last = self.page(after=last)
            yield from records

    def page(self, after: int) -> tuple[list[Record], int | None]:
        """Gives the next few of the user's own records, and the `after` of those that follow, or None at the end."""
        rows = self.db.rows(f"SELECT * FROM records WHERE pk > ? AND {_OWN} ORDER BY pk LIMIT 500", after)
        return list(map(_record, rows)), rows[-1]["pk"] if rows else None

    def starting_with(self, field: Literal["id", "session"], prefix: str) -> list[str]:
        sql = f"SELECT DISTINCT {field} FROM records WHERE {field} BETWEEN ?1 AND ?1 || char(1114111) LIMIT 5"
        return self.db.column(sql, prefix)

    def size(self) -> int:
        """Counts the records that can be searched, up to a number that is quick to count."""
        return int(self.db.value("SELECT count(*) FROM (SELECT 1 FROM words_docsize LIMIT 20000)"))

    def frequencies(self, words: Sequence[str]) -> dict[str, int]:
        sql = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {MOST_MATCHES})"
        return {word: self.db.value(sql, token) for word, token in tokens_of(words).items()}

    def matching(self, view: View, any_of: Sequence[str], notes: int, episodes: int = 0) -> list[Record]:
        """Gives the best few of each kind, so that episodes cannot crowd notes out."""
        shown, values = _as_sql(view)
        ranked = f"""SELECT kind = 'episode', pk FROM (
            SELECT pk, kind, words.rank FROM words CROSS JOIN records ON pk = words.rowid
            WHERE {shown} AND words MATCH ? ORDER BY words.rowid DESC LIMIT {MOST_MATCHES}) ORDER BY rank"""
        phrases = hashed(re.sub(r"[\W_]+", " ", word) for word in any_of)
        rows = self.db.rows(ranked, *values, " OR ".join(f'"{phrase}"' for phrase in phrases))
        best = [pk for is_episode, pk in rows if not is_episode][:notes]
        best += [pk for is_episode, pk in rows if is_episode][:episodes]
        return self._select("pk IN ?", best)

    def _shown(self, view: View, where: str, *values: object) -> list[Record]:
        shown, of_the_view = _as_sql(view)
        return self._select(f"{shown} AND {where}", *of_the_view, *values)

    def _select(self, where: str, *values: object) -> list[Record]:
        return [_record(row) for row in self.db.rows(f"SELECT * FROM records WHERE {where}", *values)]


def _as_sql(view: View) -> tuple[str, list[str | None]]:
    choices = view.choices()
    either = (" OR ".join(f"{field} IS ?" for field, _ in choice) for choice in choices)
    return " AND ".join(f"({one})" for one in either) or "1", [value for choice in choices for _, value in choice]


def _record(row: sqlite3.Row) -> Record:
    return record_from({**dict(row), "tags": json.loads(row["tags"])}, json.loads(row["details"]))


def note_attempt(journal: Journal, account: Account, *, failed: bool) -> None:
    """Records the outcome of a round of syncing, for hooks that run with no daemon."""
    away, waiting = _marks(account)
    with suppress(StorageError):
        if failed:
            journal.stamp(away)
        elif journal.mark(away):
            journal.release_claims(away)
        if journal.mark(waiting):
            journal.release_claims(waiting)


def may_stand_in(journal: Journal, account: Account) -> bool:
    """Says whether a hook may use the copy of a remote brain, while no daemon can say that it has just tried it.

    The copy knows of no later revocation. So the brain must have been away a moment ago, or hooks have waited too long.
    """
    away, waiting = _marks(account)
    if 0 <= time.time() - (journal.mark(away) or 0) < AWAY_SECONDS:
        return True
    waited = time.time() - (journal.mark(waiting) or 0)
    if 0 <= waited < _GIVEN_UP_SECONDS:
        return waited > PATIENCE_SECONDS
    with suppress(StorageError):
        journal.stamp(waiting)
    return False


def _marks(account: Account) -> tuple[str, str]:
    return f"brain-away:{account.key}", f"brain-awaited:{account.key}"
