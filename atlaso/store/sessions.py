"""What is known of each chat: the notes it was given, its transcript, and what is due for it."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, cast

from atlaso.recall.eligibility import NO_BRANCH, Situation
from atlaso.records import SCRIPT, Details, Item, Kind, Record, Scope, details_of, digest, scope_tags, timestamp
from atlaso.records.visibility import View
from atlaso.scrubbing.echoes import Echoes
from atlaso.settings import Settings
from atlaso.store.database import DeviceDatabase

Chore = Literal["read_due", "summary_due"]
KEPT_DAYS = 30
_MOST_GIVEN = 500
_MOST_OUTDATED = 20
_REPEATED_START_SECONDS = 10
_REFILED_SUMMARY_LAG = 30
BRIEFING = "start"  # stands for it among the keys of what was given, or may not have arrived
OUTDATED = "outdated:"  # before a note's id, it stands for the word that the note has changed
_OF_A_WINDOW = ("window", "filed_by")
# For any table whose `labels` column holds a `CaptureSettings`.
PROJECT = "json_extract(labels, '$.project')"
IN_VIEW = f"{PROJECT} = ? AND json_extract(labels, '$.bank') IS ?"


class WindowRoot(NamedTuple):
    root: str
    project: str
    bank: str | None


class CaptureSettings(NamedTuple):
    """Where and how a capture is stored. They are kept with it, since the session's own are gone when it is sent."""

    project: str
    bank: str | None
    tags: tuple[str, ...]
    full: bool
    patterns: tuple[str, ...]
    episodes: bool = True
    observations: bool = True
    root: str = ""  # the top of the working tree
    branch: str = ""
    on_side_branch: bool = False
    package: str = ""
    other_projects: tuple[str, ...] = ()  # of the same window; their notes are given too
    scripted: bool = False  # a script sends the prompts, so they are not the user's words
    attended_is_set: bool = False  # the `attended` setting has decided that, whatever the host shows
    window: tuple[WindowRoot, ...] = ()  # if it holds several projects: each, and last the window itself, with no root
    filed_by: int = 0  # in such a window, the weight of the work that has decided a turn's project

    @classmethod
    def of(
        cls, settings: Settings, tool: str, project: str, session_id: str, root: str, branch: str
    ) -> "CaptureSettings":
        bank = settings.bank_for(tool, project, session_id)
        full = settings.capture == "full"  # each turn is then a note, which an episode would only repeat
        episodes = settings.episodes and not full
        return cls(
            project, bank, settings.tags, full, settings.scrub_patterns, episodes, settings.observations, root, branch
        )

    @classmethod
    def load(cls, text: str) -> "CaptureSettings":
        fields = json.loads(text)
        fields["window"] = tuple(map(WindowRoot._make, fields.get("window", ())))
        return cls(**fields | {name: tuple(fields.get(name, ())) for name in ("tags", "patterns", "other_projects")})

    @property
    def view(self) -> View:
        return View(self.bank, self.project)

    def dump(self) -> str:
        return json.dumps({name: value for name, value in self._asdict().items() if value or name not in _OF_A_WINDOW})


class Origin(NamedTuple):
    """The chat that an item comes from."""

    tool: str
    session: str
    settings: CaptureSettings

    def item(
        self,
        client_id: str,
        kind: Kind,
        text: str,
        at: float,
        *,
        scope: Scope = "project",
        tags: Sequence[str] = (),
        details: Details | None = None,
    ) -> Item:
        if self.settings.scripted:
            tags = [*tags, SCRIPT]
        made: Item = {
            "client_id": client_id,
            "text": text,
            "kind": kind,
            "tags": [*scope_tags(scope, self.settings.project), *tags, *self.settings.tags],
            "bank": self.settings.bank,
            "tool": self.tool,
            "session": self.session,
            "captured_at": timestamp(at),
        }
        return cast(Item, {**made, **details_of(details or {})})


class Session(NamedTuple):
    pk: int
    account: str
    tool: str
    id: str
    settings: CaptureSettings
    transcript: str | None
    seen_at: float
    echoes: Echoes
    ended: bool = False  # its last event said that it is over

    @property
    def origin(self) -> Origin:
        return Origin(self.tool, self.id, self.settings)

    @property
    def situation(self) -> Situation:
        return Situation(self.id, self.settings.branch or NO_BRANCH, self.settings.package or None, self.tool)


class Sessions:
    def __init__(self, db: DeviceDatabase) -> None:
        self._db = db

    def get(self, pk: int) -> Session:
        return self._select("pk = ?", pk)[0]

    def find(self, account: str, tool: str, session_id: str) -> Session | None:
        return next(iter(self._select("account = ? AND tool = ? AND session = ?", account, tool, session_id)), None)

    def latest_of(self, tool: str) -> Session | None:
        return next(iter(self._select("tool = ? ORDER BY seen_at DESC LIMIT 1", tool)), None)

    def latest_in(self, account: str, view: View, limit: int, *, unsummarised: bool = False) -> list[Session]:
        """`unsummarised` picks those that have moved on since their summary was written."""
        where = f"account = ? AND {IN_VIEW} AND (summary_due NOTNULL OR NOT ?) ORDER BY seen_at DESC LIMIT ?"
        return self._select(where, account, view.project, view.bank, unsummarised, limit)

    def matching(self, account: str, session_ids: Iterable[str], project: str | None) -> list[Session]:
        return self._select(f"account = ? AND (session IN ? OR {PROJECT} = ?)", account, session_ids, project)

    def recent_projects(self, tool: str | None = None) -> list[str]:
        """Gives those in which a tool's hooks have fired, the latest first."""
        sql = f"SELECT {PROJECT} FROM sessions WHERE tool = coalesce(?, tool) GROUP BY 1 ORDER BY max(seen_at) DESC"
        return self._db.column(sql, tool)

    def roots(self, active_since: float) -> list[str]:
        sql = "SELECT DISTINCT json_extract(labels, '$.root') AS root FROM sessions WHERE seen_at >= ? AND root != ''"
        return self._db.column(sql, active_since)

    def touch(self, account: str, tool: str, session_id: str, settings: CaptureSettings) -> Session:
        sql = """INSERT INTO sessions (account, tool, session, seen_at, labels) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET seen_at = ?4, labels = ?5, ended = 0 RETURNING *"""
        return _session(self._db.rows(sql, account, tool, session_id, time.time(), settings.dump())[0])

    def start(self, session: Session, via: str) -> bool:
        """Returns False for a repeat: Cursor reports one start to its own hook and to Claude Code's."""
        sql = """UPDATE sessions SET started_via = ?1, started_at = ?2
            WHERE pk = ?3 AND (started_via ISNULL OR started_via = ?1 OR started_at < ?2 - ?4)"""
        return bool(self._db.run(sql, via, time.time(), session.pk, _REPEATED_START_SECONDS))

    def end(self, session: Session) -> None:
        self._set(session, ended=True)

    def set_transcript(self, session: Session, path: str) -> None:
        self._set(session, transcript=path)

    def save_echoes(self, session: Session) -> None:
        """Adds to what is saved, since a hook may have learned more while a transcript was being read."""
        with self._db.transaction():
            session.echoes.take_in(Echoes(session.id, self._value(session, "echoes")))
            self._set(session, echoes=session.echoes.dump())

    def active_before(self, session: Session) -> float | None:
        """Gives the time at which the chat was last started or prompted, before its latest prompt."""
        sql = """SELECT max(at) FROM (SELECT started_at AS at FROM sessions WHERE pk = ?1 UNION ALL
            SELECT at FROM (SELECT at FROM turns WHERE session_pk = ?1 ORDER BY pk DESC LIMIT 1 OFFSET 1))"""
        return self._db.number(sql, session.pk)

    def refile(self, session: Session, settings: CaptureSettings) -> None:
        """Moves the chat to another project. Its summary is then queued again, even if its text is the same."""
        sql = "UPDATE sessions SET labels = ?1, summary_digest = NULL, summary_due = ?3 WHERE pk = ?2 AND labels != ?1"
        self._db.run(sql, settings._replace(filed_by=0).dump(), session.pk, time.time() + _REFILED_SUMMARY_LAG)

    def refile_turn(self, turn_pk: int, settings: CaptureSettings) -> None:
        """A turn that was closed is due again, so that its records move too."""
        sql = "UPDATE turns SET labels = ?, revision = revision + 1, due = coalesce(due, ?) WHERE pk = ?"
        self._db.run(sql, settings.dump(), time.time(), turn_pk)

    def last_settings_with_root(self, session: Session) -> CaptureSettings | None:
        sql = """SELECT labels FROM turns WHERE session_pk = ? AND json_extract(labels, '$.root') != '' AND NOT sealed
            ORDER BY pk DESC LIMIT 1"""
        labels = self._db.value(sql, session.pk)
        return CaptureSettings.load(labels) if labels else None

    def has_turn(self, tool: str, session_id: str, key: str) -> bool:
        sql = """SELECT 1 FROM turns WHERE key = ? AND NOT sealed
            AND session_pk IN (SELECT pk FROM sessions WHERE tool = ? AND session = ?)"""
        return bool(self._db.value(sql, key, tool, session_id))

    def next_turn_at(self, session_pk: int, turn_pk: int) -> float | None:
        sql = "SELECT min(at) FROM turns WHERE session_pk = ? AND at > (SELECT at FROM turns WHERE pk = ?)"
        return self._db.number(sql, session_pk, turn_pk)

    def mark_paused(self, tool: str, session_id: str, kind: str, value: str) -> None:
        """Keeps a digest of something that was said under a pause. The mark outlasts its session's rows."""
        self._db.run("INSERT OR IGNORE INTO turn_owners VALUES (?, ?)", digest(tool, kind, value, "paused"), session_id)

    def is_marked_paused(self, tool: str, kind: str, value: str) -> bool:
        sql = "SELECT 1 FROM turn_owners WHERE fingerprint = ?"
        return bool(self._db.value(sql, digest(tool, kind, value, "paused")))

    def keep_off_the_record(self, tool: str, session_id: str) -> None:
        """Some of this chat was not to be captured, so its transcript must never be read."""
        self._db.run("INSERT OR IGNORE INTO off_the_record VALUES (?, ?)", tool, session_id)

    def is_off_the_record(self, tool: str, session_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM off_the_record WHERE tool = ? AND session = ?", tool, session_id))

    def given(self, session: Session) -> list[str]:
        """Gives the ids of the notes that the model already has before it."""
        return self._ids(session, "given")

    def add_given(self, session: Session, ids: list[str], *, unsure: bool = False) -> list[str]:
        """Returns those that it did not have."""
        new = self._add_new(session, "given", ids)
        self._add_new(session, "undelivered", new if unsure else [])
        return new

    def first_time(self, session: Session, keys: list[str]) -> list[str]:
        """Adds keys, such as of a subagent's notes or a handoff's version, and returns those new to this context."""
        return self._add_new(session, "also_given", keys)

    def mark_briefed(self, session: Session, is_unsure: bool) -> bool:
        """Says whether it is this context's first briefing."""
        new = self.first_time(session, [BRIEFING])
        self._add_new(session, "undelivered", new if is_unsure else [])
        return bool(new)

    def lacks_briefing(self, session: Session, *, even_with_no_start: bool) -> bool:
        """Says whether this context is owed its briefing, as when the start's hook ran out of time."""
        has_started = self._value(session, "started_at") is not None
        return (has_started or even_with_no_start) and BRIEFING not in self._ids(session, "also_given")

    def take_unshown(self, session: Session, ids: list[str]) -> list[str]:
        """Returns those of the session's own notes that the user has not been shown."""
        return self._add_new(session, "shown", ids[-_MOST_GIVEN:])

    def undelivered(self, session: Session) -> list[str]:
        """Gives what was given by a way that the host may have dropped."""
        return self._ids(session, "undelivered")

    def take_undelivered(self, session: Session) -> list[str]:
        with self._db.transaction():  # tool hooks run in parallel, and only one may repeat the notes
            ids = self.undelivered(session)
            if ids:
                self._set(session, undelivered=[])
        return ids

    def outdate(self, account: str, records: Sequence[Record]) -> None:
        """These were changed or removed. Each chat that was given one is told so with its next prompt."""
        # An agent has seen the note that it saved itself, so its own chat is told too.
        said_in = {record["id"]: None if record.get("writer") == "agent" else record["session"] for record in records}
        with self._db.transaction():
            for row in self._db.rows("SELECT * FROM sessions WHERE account = ? AND given != '[]'", account):
                given = json.loads(row["given"])
                kept = [id_ for id_ in given if id_ not in said_in]
                if kept != given:
                    # Its own notes count as given, though it has seen neither them nor their ids.
                    to_tell = [id_ for id_ in given if id_ in said_in and said_in[id_] != row["session"]]
                    outdated = to_tell + json.loads(row["outdated"])
                    undelivered = [id_ for id_ in json.loads(row["undelivered"]) if id_ not in said_in]
                    self._set(_session(row), given=kept, outdated=outdated[:_MOST_OUTDATED], undelivered=undelivered)

    def outdated(self, session: Session) -> list[str]:
        return self._ids(session, "outdated")

    def mark_told(self, session: Session, ids: Sequence[str], *, unsure: bool = False) -> None:
        self._set(session, outdated=[id_ for id_ in self.outdated(session) if id_ not in ids])
        self._add_new(session, "undelivered", [OUTDATED + id_ for id_ in ids if unsure])

    def reset_context(self, session: Session) -> None:
        self._set(session, given=[], undelivered=[], also_given=[], outdated=[])

    def summary_changed(self, session: Session, digest: str) -> bool:
        """Returns True once for each new text, so that an unchanged summary is not queued again."""
        sql = "UPDATE sessions SET summary_digest = ?1 WHERE pk = ?2 AND summary_digest IS NOT ?1"
        return bool(self._db.run(sql, digest, session.pk))

    def schedule(self, session: Session, chore: Chore, at: float | None) -> None:
        self._set(session, **{chore: at})

    def due(self, chore: Chore, now: float) -> list[Session]:
        return self._select(f"{chore} <= ?", now)

    def next_due(self, chore: Chore) -> float | None:
        return self._db.number(f"SELECT min({chore}) FROM sessions WHERE {chore} NOTNULL")

    def prune(self) -> None:
        sql = "DELETE FROM sessions WHERE seen_at < ? AND pk NOT IN (SELECT session_pk FROM turns WHERE due NOTNULL)"
        with self._db.transaction():
            self._db.run(sql, time.time() - KEPT_DAYS * 86_400)
            self._db.run("DELETE FROM turns WHERE session_pk NOT IN (SELECT pk FROM sessions)")

    def _add_new(self, session: Session, column: str, ids: list[str]) -> list[str]:
        if not ids:
            return []
        with self._db.transaction():
            known = self._ids(session, column)
            new = [id_ for id_ in dict.fromkeys(ids) if id_ not in known]
            if new:
                self._set(session, **{column: (new + known)[:_MOST_GIVEN]})
        return new

    def _ids(self, session: Session, column: str) -> list[str]:
        return list(json.loads(self._value(session, column)))

    def _value(self, session: Session, column: str) -> Any:
        return self._db.value(f"SELECT {column} FROM sessions WHERE pk = ?", session.pk)

    def _set(self, session: Session, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self._db.run(f"UPDATE sessions SET {changes} WHERE pk = ?", *columns.values(), session.pk)

    def _select(self, where: str, *values: object) -> list[Session]:
        return [_session(row) for row in self._db.rows(f"SELECT * FROM sessions WHERE {where}", *values)]


def _session(row: sqlite3.Row) -> Session:
    names = row["pk"], row["account"], row["tool"], row["session"]
    settings, echoes = CaptureSettings.load(row["labels"]), Echoes(row["session"], row["echoes"])
    return Session(*names, settings, row["transcript"], row["seen_at"], echoes, bool(row["ended"]))
