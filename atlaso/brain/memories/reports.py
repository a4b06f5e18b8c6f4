"""Overviews of a user's memories, for the viewer. Those that pass over all of a user's records stay inside an index."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Executable, Select, func, select

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import project_moves, tombstones
from atlaso.brain.memories import reading
from atlaso.brain.memories.rows import IS_NOTE_OR_RULE, NEWEST_FIRST, OLDEST_FIRST, m, owned, records
from atlaso.recall.summary import title as title_of
from atlaso.records import Record, one_line

MAX_HISTORY = 100
MAX_TITLE = 120


class SessionReport(NamedTuple):
    id: str
    title: str
    summary_id: str | None
    summary: list[tuple[str, str]]  # each line's label, if it has one, and its text
    project: str | None
    tool: str | None
    notes: int
    turns: int
    actions: int
    last_at: str


class ProjectReport(NamedTuple):
    key: str
    counts: Counter[str]  # by kind
    last_at: str


class Day(NamedTuple):
    label: str
    kept: int
    actions: int


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def projects(self, user_id: str, teams: Sequence[str] = ()) -> list[str]:
        return sorted(self._values(select(m.project).where(m.user_id.in_([user_id, *teams])).distinct()))

    def project_reports(self, user_id: str) -> list[ProjectReport]:
        """Gives first the one that was active last."""
        query = _of(user_id, m.project, m.kind, func.count(), func.max(m.stated_at)).group_by(m.project, m.kind)
        found: dict[str, ProjectReport] = {}
        for key, kind, number, last_at in sorted(self._all(query), key=lambda row: row[-1], reverse=True):
            if key:
                found.setdefault(key, ProjectReport(key, Counter(), last_at)).counts[kind] = number
        return list(found.values())

    def moved_projects(self, user_id: str) -> dict[str, str]:
        """Gives the present key for each former one."""
        return dict(self._all(select(*project_moves.c["source", "target"]).filter_by(user_id=user_id).order_by("at")))

    def latest_project(self, user_id: str) -> str | None:
        recent = self._values(_of(user_id, m.project).order_by(*NEWEST_FIRST).limit(100))
        return recent[0] if recent else None

    def banks(self, user_id: str) -> list[str]:
        return sorted(self._values(_of(user_id, m.bank).distinct()))

    def branches(self, user_id: str) -> list[str]:
        """Gives those of the latest chats."""
        latest = _of(user_id, m.details).where(m.kind == "summary").order_by(*NEWEST_FIRST).limit(100)
        return sorted({details["branch"] for details in self._values(latest) if "branch" in details})

    def counts(self, user_id: str) -> tuple[Counter[str | None], Counter[str]]:
        by_project, by_kind = Counter[str | None](), Counter[str]()
        for project, kind, number in self._all(
            _of(user_id, m.project, m.kind, func.count()).group_by(m.project, m.kind)
        ):
            by_project[project] += number
            by_kind[kind] += number
        return by_project, by_kind

    def activity(self, user_id: str, days: int) -> list[Day]:
        """Gives the oldest first, in days of UTC."""
        dates = [datetime.now(UTC).date() - timedelta(back) for back in reversed(range(days))]
        dated = _of(user_id, func.substr(m.stated_at, 1, 10).label("day"), m.kind)
        recent = dated.where(m.stated_at >= dates[0].isoformat()).subquery()
        kept, actions = Counter[str](), Counter[str]()
        for day, kind, number in self._all(select(recent, func.count()).group_by(*recent.c)):
            counter = actions if kind in ("observation", "episode") else kept
            counter[day] += number
        return [Day(f"{date.day} {date:%b}", kept[date.isoformat()], actions[date.isoformat()]) for date in dates]

    def session_ids(self, user_id: str, limit: int, offset: int) -> list[str]:
        """Gives first the one that was active last."""
        query = _of(user_id, m.session).where(m.session.is_not(None)).group_by(m.session)
        return self._values(query.order_by(func.max(m.stated_at).desc(), m.session).limit(limit).offset(offset))

    def session(self, user_id: str, session_id: str) -> SessionReport | None:
        within = owned(user_id, m.session == session_id)
        # Its title comes from the summary if there is one, else the first turn or note, else the first action.
        first = self._records(within.order_by(m.kind != "summary", m.kind == "observation", *OLDEST_FIRST).limit(1))
        if not first:
            return None
        text, summary_id = first[0]["text"], first[0]["id"] if first[0]["kind"] == "summary" else None
        lines = [_labelled(line) for line in text.splitlines() if line.strip()]
        title = one_line(title_of(text) if summary_id or not lines else lines[0][1])
        if len(title) > MAX_TITLE:
            title = f"{title[:MAX_TITLE].rstrip()}…"
        counts = (func.count().filter(kind) for kind in (IS_NOTE_OR_RULE, m.kind == "episode", m.kind == "observation"))
        figures = within.with_only_columns(func.max(m.project), func.max(m.tool), *counts, func.max(m.stated_at))
        return SessionReport(
            session_id, title or session_id, summary_id, lines if summary_id else [], *self._all(figures)[0]
        )

    def history(self, user_id: str, record: Record) -> list[Record]:
        """Gives the statement that stands now and all that it replaced, directly or not, newest first."""
        found, successor = {record["id"]: record}, record["replaced_by"]
        while successor and successor not in found and len(found) < MAX_HISTORY:
            later = self._records(owned(user_id, m.id == successor))
            if not later:
                break
            found[successor] = later[0]
            successor = later[0]["replaced_by"]
        frontier = list(found)
        while frontier and len(found) < MAX_HISTORY:
            earlier = self._records(owned(user_id, m.replaced_by.in_(frontier)).limit(MAX_HISTORY))
            frontier = [step["id"] for step in earlier if step["id"] not in found]
            found |= {step["id"]: step for step in earlier}
        return sorted(found.values(), key=lambda step: (step["stated_at"], not step["replaced_by"]), reverse=True)

    def to_review(self, user_id: str, project: str = "") -> list[reading.ToReview]:
        in_project = [m.project == project] if project else []
        with self._database.read() as conn:
            return reading.review_queue(conn, [m.user_id == user_id, *in_project])

    def last_stated(self, user_id: str, ids: Sequence[str]) -> str | None:
        times: list[str] = self._values(_of(user_id, m.stated_at).where(m.id.in_(ids)))
        return max(times, default=None)

    def was_forgotten(self, user_id: str, record_id: str) -> bool:
        return bool(self._all(select(tombstones).filter_by(user_id=user_id, id=record_id)))

    def _all(self, query: Executable) -> Sequence[Any]:
        with self._database.read() as conn:
            return conn.execute(query).all()

    def _values(self, query: Select[Any]) -> list[Any]:
        """Gives the query's one column, without the empty values."""
        return [value for (value,) in self._all(query) if value]

    def _records(self, query: Select[Any]) -> list[Record]:
        with self._database.read() as conn:
            return records(conn, query)


def _of(user_id: str, *columns: Any) -> Select[Any]:
    return select(*columns).where(m.user_id == user_id)


def _labelled(line: str) -> tuple[str, str]:
    match = re.fullmatch(r"([A-Z][a-z ]{2,14}): (.*)", line)
    return (match[1], match[2]) if match else ("", line)
