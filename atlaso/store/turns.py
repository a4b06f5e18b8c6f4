"""Scrubbed turns, from their prompt until they are closed. Soon after, only their digests remain."""

import json
import sqlite3
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypedDict

from atlaso.records import digest
from atlaso.store.database import DeviceDatabase
from atlaso.store.sessions import CaptureSettings, Session

OPEN_SECONDS = 600
TEXT_KEPT_SECONDS = 6 * 3600  # a reply that comes late is read together with its prompt
_HAS_TEXT = "(prompt != '' OR reply != '' OR work != '{}')"
_NO_TEXT = "prompt = '', reply = '', work = '{}'"
_SEALED = f"{_NO_TEXT}, sealed = 1, due = NULL"

ReplySource = Literal["hook", "transcript"]


class Work(TypedDict, total=False):
    """What the agent did in a turn."""

    branch: str
    files: list[str]
    ran: list[str]
    failing: dict[str, str]  # each command of the session that still fails, with the line that says why
    mended: list[list[str]]  # a command that had failed, its error, and the command that then passed
    commits: list[str]
    todos: list[list[str]]
    plan: list[str]  # its lines
    planned: bool  # `todos` changed in this turn


class Turn(NamedTuple):
    pk: int
    session_pk: int
    key: str
    host_id: str | None
    at: float
    settings: CaptureSettings
    prompt: str
    prompt_digest: str
    reply: str
    reply_digest: str | None
    reply_source: ReplySource | None
    revision: int
    sealed: bool  # forgotten: nothing may fill it again
    due: float | None  # when it is to be closed
    filed_as: str | None  # its key when first closed: a late prompt changes the key, but must revise the same notes
    work: Work

    @property
    def is_erased(self) -> bool:
        return self.sealed or (not self.prompt and self.prompt_digest != text_digest(""))


def text_digest(text: str) -> str:
    return digest(" ".join(text.split()))


def turn_key(prompt: str, transcript_id: str | None, occurrence: int) -> str:
    """A turn has the same key whether a hook or a transcript reports it.

    Where transcripts lack the host's id, a turn is "the nth time that this was said in the session".
    """
    return digest(text_digest(prompt), transcript_id or occurrence)


class Turns:
    """Text is stored without what the session's prompts had scrubbed. Its digest is of the text as it is given."""

    def __init__(self, db: DeviceDatabase) -> None:
        self._db = db

    def last(self, session: Session) -> Turn | None:
        return self._newest("session_pk = ?", session.pk)

    def find(
        self, session: Session, column: Literal["key", "host_id", "reply_digest"], value: str | None
    ) -> Turn | None:
        return self._newest(f"session_pk = ? AND {column} = ?", session.pk, value) if value else None

    def before(self, turn: Turn) -> Turn | None:
        return self._newest("session_pk = ? AND pk < ?", turn.session_pk, turn.pk)

    def last_work(self, session: Session) -> Work:
        turn = self._newest("session_pk = ? AND work != '{}'", session.pk)
        return turn.work if turn else Work()

    def with_text(self, session: Session, limit: int) -> list[Turn]:
        """Gives the latest, oldest first."""
        latest = self._select(f"WHERE session_pk = ? AND {_HAS_TEXT} ORDER BY pk DESC LIMIT ?", session.pk, limit)
        return [turn for turn in reversed(latest) if not turn.is_erased]

    def all_with_text(self) -> list[Turn]:
        return self._select(f"WHERE {_HAS_TEXT}")

    def prompted(self, session: Session) -> list[tuple[str, str]]:
        """Gives the key and the host's id of each turn that has both an id and a prompt, oldest first."""
        sql = "SELECT key, host_id FROM turns WHERE session_pk = ? AND host_id NOTNULL AND prompt_digest != ?"
        return list(self._db.pairs(f"{sql} ORDER BY pk", session.pk, text_digest("")).items())

    def occurrences(self, session: Session, prompt: str) -> int:
        sql = "SELECT count(*) FROM turns WHERE session_pk = ? AND prompt_digest = ?"
        return int(self._db.value(sql, session.pk, text_digest(prompt)))

    def add(self, session: Session, key: str, host_id: str | None, prompt: str, at: float | None = None) -> Turn:
        rows = self._db.rows(
            """INSERT INTO turns (session_pk, key, host_id, at, labels, prompt, prompt_digest, due)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET key = key RETURNING *""",
            *(session.pk, key, host_id, at or time.time(), session.settings.dump()),
            *(session.echoes.hide(prompt), text_digest(prompt), time.time() + OPEN_SECONDS),
        )
        return _turn(rows[0])

    def set_host_id(self, turn: Turn, host_id: str | None) -> None:
        self._db.run("UPDATE turns SET host_id = coalesce(?, host_id) WHERE pk = ?", host_id, turn.pk)

    def set_scripted(self, turn: Turn) -> None:
        sql = "UPDATE turns SET labels = ?1, revision = revision + 1 WHERE pk = ?2 AND labels != ?1"
        self._db.run(sql, turn.settings._replace(scripted=True).dump(), turn.pk)

    def set_prompt(self, session: Session, turn: Turn, prompt: str, key: str) -> None:
        reply = session.echoes.hide(turn.reply)  # it came before the prompt's secrets were known
        self._revise(turn, prompt=session.echoes.hide(prompt), reply=reply, prompt_digest=text_digest(prompt), key=key)

    def set_reply(self, session: Session, turn: Turn, reply: str, source: ReplySource) -> None:
        if text_digest(reply) != turn.reply_digest:
            self._revise(turn, reply=session.echoes.hide(reply), reply_digest=text_digest(reply), reply_source=source)

    def set_work(self, turn: Turn, work: Work, due: float) -> None:
        """`due` holds only for a turn that was closed while the agent was still at work."""
        sql = "UPDATE turns SET work = ?, revision = revision + 1, due = coalesce(due, ?) WHERE pk = ? AND NOT sealed"
        self._db.run(sql, json.dumps(work, ensure_ascii=False), due, turn.pk)

    def set_due(self, turn: Turn, at: float) -> None:
        self._db.run("UPDATE turns SET due = ? WHERE pk = ? AND due NOTNULL", at, turn.pk)

    def close_open(self, session: Session, at: float) -> None:
        self._db.run("UPDATE turns SET due = ? WHERE session_pk = ? AND due > ?1", at, session.pk)

    def due(self, now: float, limit: int) -> list[Turn]:
        return self._select("INDEXED BY turns_to_close WHERE due <= ? ORDER BY pk LIMIT ?", now, limit)

    def next_due(self) -> float | None:
        return self._db.number("SELECT min(due) FROM turns WHERE due NOTNULL")

    def close(self, turn: Turn) -> bool:
        """Returns False if the turn changed, or another process closed it, since it was read."""
        sql = """UPDATE turns SET due = NULL, filed_as = coalesce(filed_as, key)
            WHERE pk = ? AND revision = ? AND due NOTNULL"""
        return bool(self._db.run(sql, turn.pk, turn.revision))

    def claim(self, fingerprint: str, session_id: str) -> bool:
        """Returns False if another session has this turn: a fork's transcript begins with a copy of its parent's."""
        sql = "INSERT INTO turn_owners VALUES (?, ?) ON CONFLICT DO UPDATE SET session = session RETURNING session"
        return bool(self._db.value(sql, fingerprint, session_id) == session_id)

    # Not every transcript shows that the writer or a script made a turn, so these marks outlast its session's rows.

    def mark_as_the_writers(self, session: Session, turn: Turn) -> None:
        self.erase(turn)
        self.claim(digest(session.tool, session.id, turn.key, "writer"), session.id)

    def mark_as_scripted(self, session: Session, turn: Turn) -> None:
        self.claim(digest(session.tool, session.id, turn.key, "script"), session.id)

    def is_the_writers(self, tool: str, session_id: str, key: str) -> bool:
        return self._is_claimed(digest(tool, session_id, key, "writer"))

    def was_scripted(self, tool: str, session_id: str, key: str) -> bool:
        return self._is_claimed(digest(tool, session_id, key, "script"))

    def erase(self, turn: Turn) -> None:
        self._db.run(f"UPDATE turns SET {_SEALED} WHERE pk = ?", turn.pk)

    def seal(self, session: Session, *, open_too: bool) -> None:
        self._db.run(f"UPDATE turns SET {_SEALED} WHERE session_pk = ? AND (? OR due ISNULL)", session.pk, open_too)

    def seal_since(self, account: str, tool: str, moment: float) -> set[str]:
        """Gives the ids of the sessions that had such turns."""
        sql = f"""UPDATE turns SET {_SEALED} WHERE at >= ? AND NOT sealed
            AND session_pk IN (SELECT pk FROM sessions WHERE account = ? AND tool = ?)
            RETURNING (SELECT session FROM sessions WHERE sessions.pk = session_pk)"""
        return set(self._db.column(sql, moment, account, tool))

    def cut(self, turn: Turn, cut: Callable[[str], str]) -> None:
        """Takes quotes out of a turn. Its digests stay, so that a transcript does not put them back."""
        prompt, reply, work = cut(turn.prompt), cut(turn.reply), _without(turn.work, cut)
        if (prompt, reply, work) != (turn.prompt, turn.reply, turn.work):
            sql = "UPDATE turns SET prompt = ?, reply = ?, work = ?, revision = revision + 1 WHERE pk = ?"
            self._db.run(sql, prompt, reply, json.dumps(work, ensure_ascii=False), turn.pk)

    def erase_closed(self, before: float) -> None:
        self._db.run(f"UPDATE turns SET {_NO_TEXT} WHERE due ISNULL AND {_HAS_TEXT} AND at < ?", before)

    def _is_claimed(self, fingerprint: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM turn_owners WHERE fingerprint = ?", fingerprint))

    def _revise(self, turn: Turn, **columns: str) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        sql = f"UPDATE OR IGNORE turns SET {changes}, revision = revision + 1, due = ? WHERE pk = ? AND NOT sealed"
        self._db.run(sql, *columns.values(), time.time(), turn.pk)

    def _newest(self, where: str, *values: object) -> Turn | None:
        return next(iter(self._select(f"WHERE {where} ORDER BY pk DESC LIMIT 1", *values)), None)

    def _select(self, clauses: str, *values: object) -> list[Turn]:
        return [_turn(row) for row in self._db.rows(f"SELECT * FROM turns {clauses}", *values)]


def _without(work: Any, cut: Callable[[str], str]) -> Any:
    """Gives the work less each entry, of any of its lists, that `cut` would change."""

    def is_clean(entry: object) -> bool:
        text = " ".join(entry) if isinstance(entry, list | tuple) else str(entry)
        return cut(text) == text

    lists = {name: list(filter(is_clean, value)) for name, value in work.items() if isinstance(value, list)}
    tables = {name: dict(filter(is_clean, value.items())) for name, value in work.items() if isinstance(value, dict)}
    return work | lists | tables


def _turn(row: sqlite3.Row) -> Turn:
    fields = dict(row)
    return Turn(settings=CaptureSettings.load(fields.pop("labels")), work=json.loads(fields.pop("work")), **fields)
