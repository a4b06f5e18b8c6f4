"""Overviews of a user's memories. Those that pass over all of a user's records stay inside an index."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import exists, func, select

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import DEFAULT_BANK, memories, tombstones
from atlaso.brain.memories import reviewing, rows
from atlaso.brain.memories.rows import NEWEST_FIRST, OLDEST_FIRST
from atlaso.recall.summary import title as title_of
from atlaso.records import Record, one_line

MAX_HISTORY = 100
MAX_TITLE = 120

m = memories.c
_LABELLED = re.compile(r"([A-Z][a-z ]{2,14}): (.*)")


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


class Day(NamedTuple):
    label: str
    kept: int
    actions: int


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def projects(self, user_id: str, teams: Sequence[str] = ()) -> list[str]:
        return sorted({project for owner in (user_id, *teams) for project in self._projects_of(owner)})

    def _projects_of(self, user_id: str) -> list[str]:
        """Hops through the index from each project to the next, where DISTINCT would read every record."""
        least = select(func.min(m.project).label("project")).where(m.user_id == user_id)
        hops = least.cte(recursive=True)
        following = least.where(m.project > hops.c.project).correlate(hops).scalar_subquery()
        hops = hops.union_all(select(following).where(hops.c.project.is_not(None)))
        with self._database.read() as conn:
            return [project for project in conn.scalars(select(hops.c.project)) if project]

    def latest_project(self, user_id: str) -> str | None:
        recent = select(m.project).where(m.user_id == user_id).order_by(*NEWEST_FIRST).limit(100)
        with self._database.read() as conn:
            return next(filter(None, conn.scalars(recent).all()), None)

    def banks(self, user_id: str) -> list[str]:
        with self._database.read() as conn:
            return sorted(conn.scalars(select(m.bank).where(m.user_id == user_id, m.bank != DEFAULT_BANK).distinct()))

    def counts(self, user_id: str) -> tuple[Counter[str | None], Counter[str]]:
        """By project, and by kind."""
        by_project: Counter[str | None] = Counter()
        by_kind: Counter[str] = Counter()
        groups = select(m.project, m.kind, func.count()).where(m.user_id == user_id).group_by(m.project, m.kind)
        with self._database.read() as conn:
            for project, kind, number in conn.execute(groups):
                by_project[project] += number
                by_kind[kind] += number
            return by_project, by_kind

    def activity(self, user_id: str, days: int) -> list[Day]:
        """Oldest first, in days of UTC."""
        dates = [datetime.now(UTC).date() - timedelta(back) for back in reversed(range(days))]
        recent = select(func.substr(m.stated_at, 1, 10).label("day"), m.kind).where(m.user_id == user_id)
        stored = recent.where(m.stated_at >= dates[0].isoformat()).subquery()
        seen: Counter[tuple[str, bool]] = Counter()
        with self._database.read() as conn:
            for day, kind, number in conn.execute(select(stored, func.count()).group_by(*stored.c)):
                seen[day, kind in ("observation", "episode")] += number
            return [Day(f"{d.day} {d:%b}", seen[d.isoformat(), False], seen[d.isoformat(), True]) for d in dates]

    def session_ids(self, user_id: str, limit: int, offset: int) -> list[str]:
        """The one active last comes first."""
        query = select(m.session).where(m.user_id == user_id, m.session.is_not(None)).group_by(m.session)
        with self._database.read() as conn:
            return list(
                conn.scalars(query.order_by(func.max(m.stated_at).desc(), m.session).limit(limit).offset(offset))
            )

    def branches(self, user_id: str) -> list[str]:
        """Gives those of the latest chats."""
        latest = select(m.details).where(m.user_id == user_id, m.kind == "summary").order_by(*NEWEST_FIRST).limit(100)
        with self._database.read() as conn:
            return sorted({details["branch"] for details in conn.scalars(latest) if "branch" in details})

    def session(self, user_id: str, session_id: str) -> SessionReport | None:
        within = (m.user_id == user_id, m.session == session_id)
        figures = select(
            func.max(m.project),
            func.max(m.tool),
            func.count().filter(m.kind.in_(("note", "rule"))),
            func.count().filter(m.kind == "episode"),
            func.count().filter(m.kind == "observation"),
            func.max(m.stated_at),
        )
        with self._database.read() as conn:
            project, tool, notes, turns, actions, last_at = conn.execute(figures.where(*within)).one()
            # The summary if there is one, else the first turn or note, else the first action.
            rank = (m.kind != "summary", m.kind == "observation", *OLDEST_FIRST)
            for lead in rows.records(conn, select(memories).where(*within).order_by(*rank).limit(1)):
                summary_id = lead["id"] if lead["kind"] == "summary" else None
                lines = [_labelled(line) for line in lead["text"].splitlines() if line.strip()]
                title = one_line(title_of(lead["text"]) if summary_id else lines[0][1] if lines else "")
                title = title if len(title) <= MAX_TITLE else f"{title[:MAX_TITLE].rstrip()}…"
                summary = lines if summary_id else []
                return SessionReport(
                    session_id, title or session_id, summary_id, summary, project, tool, notes, turns, actions, last_at
                )
            return None

    def history(self, user_id: str, record: Record) -> list[Record]:
        """The statement that stands now and all that it replaced, directly or not, newest first."""
        owned = select(memories).where(m.user_id == user_id)
        found, newest = {record["id"]: record}, record
        with self._database.read() as conn:
            while (successor := newest["replaced_by"]) and successor not in found and len(found) < MAX_HISTORY:
                if not (later := rows.records(conn, owned.where(m.id == successor))):
                    break
                newest = found[successor] = later[0]
            frontier = list(found)
            while frontier and len(found) < MAX_HISTORY:
                earlier = rows.records(conn, owned.where(m.replaced_by.in_(frontier)).limit(MAX_HISTORY))
                frontier = [step["id"] for step in earlier if step["id"] not in found]
                found |= {step["id"]: step for step in earlier}
            return sorted(found.values(), key=lambda step: (step["stated_at"], not step["replaced_by"]), reverse=True)

    def to_review(self, user_id: str, project: str = "") -> list[reviewing.ToReview]:
        with self._database.read() as conn:
            return reviewing.queue(conn, [m.user_id == user_id, *[m.project == project] * bool(project)])

    def last_stated(self, user_id: str, ids: Sequence[str]) -> str | None:
        with self._database.read() as conn:
            return max(conn.scalars(select(m.stated_at).where(m.user_id == user_id, m.id.in_(ids))), default=None)

    def was_forgotten(self, user_id: str, record_id: str) -> bool:
        with self._database.read() as conn:
            return bool(
                conn.scalar(select(exists().where(tombstones.c.user_id == user_id, tombstones.c.id == record_id)))
            )


def _labelled(line: str) -> tuple[str, str]:
    return (match[1], match[2]) if (match := _LABELLED.fullmatch(line)) else ("", line)
