"""The reads that need no ranking."""

from collections import ChainMap, Counter
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, tuple_, union_all

from atlaso.binding.accepting import is_proposal
from atlaso.brain.db import access
from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import has_tag, memories, uses
from atlaso.brain.memories.requests import Review, Search, Timeline
from atlaso.brain.memories.rows import (
    IS_NOTE_OR_RULE,
    NEWEST_FIRST,
    OLDEST_FIRST,
    Rows,
    fetch,
    has_detail,
    m,
    owned,
    records,
    to_record,
)
from atlaso.brain.memories.service import Service
from atlaso.recall.eligibility import has_ended
from atlaso.records import ALL_BANKS, TRANSCRIPT, Record, details_of, outdated, record_from
from atlaso.records.authority import is_vouched_for, looked_at
from atlaso.records.visibility import View

MOST_TO_REVIEW, MOST_PROPOSALS = 200, 25  # in one reply
NEW, UNUSED = "New", "Unused for half a year"
_PROPOSED = {
    "repeated": "Proposed rule: you said it again",
    "banned": "Proposed rule: you banned it",
    "imported": "Proposed rule: from an import",
}
_UNUSED_DAYS = 180
_REVIEWED_AMONG = 2_000  # the latest notes


class ToReview(NamedTuple):
    id: str
    reason: str
    sources: Sequence[str]
    is_proposal: bool = False


class Page(NamedTuple):
    results: list[Record]
    has_more: bool


class Reading(Service):
    def get(self, user_id: str, ids: Sequence[str], bank: str = ALL_BANKS, teams: bool = False) -> list[Record]:
        """Gives them in the order asked for. Unknown ids are left out."""
        with self.read(user_id) as own:
            reader = access.reader(own.conn, user_id, teams)
            ids = own.full_ids(ids, bank, reader.teams)
            stored = ChainMap(*(Rows(own.conn, owner).by_ids(ids) for owner in reader.owners))
        found = (to_record(stored[id_]) for id_ in ids if id_ in stored)
        return [record for record in found if View(bank, all_projects=True).shows(record)]

    def by_date(self, user_id: str, request: Search) -> Page:
        order = OLDEST_FIRST if request.order == "oldest" else NEWEST_FIRST
        view, end = View(request.bank, request.project, request.all_projects), request.offset + request.limit + 1
        with self.database.read() as conn:
            by_owner = access.visible_by_owner(access.reader(conn, user_id, request.teams), view)
            queries = [select(memories).where(*shown, *_filters(request)).order_by(*order) for shown in by_owner]
            query = queries[0]
            if len(queries) > 1:
                firsts = union_all(*(select(each.with_only_columns(m.pk).limit(end).subquery()) for each in queries))
                query = select(memories).where(m.pk.in_(firsts)).order_by(*order)
            found = records(conn, query.limit(request.limit + 1).offset(request.offset))
        return Page(found[: request.limit], len(found) > request.limit)

    def timeline(self, user_id: str, record_id: str, request: Timeline) -> list[Record]:
        with self.database.read() as conn:
            for team_id in access.reader(conn, user_id, request.teams).teams:
                shared = Rows(conn, team_id).starting_with(record_id)
                if len(shared) == 1:
                    return [to_record(shared[0])]  # its chat is not shared
            anchor = Rows(conn, user_id).one(record_id, request.bank)
            same = ["session"] if anchor["session"] else ["scope", "project"]
            around = owned(user_id, *(m[name] == anchor[name] for name in same), bank=anchor["bank"])
            place, here = tuple_(m.stated_at, m.pk), (anchor["stated_at"], anchor["pk"])
            earlier = records(conn, around.where(place < here).order_by(*NEWEST_FIRST).limit(request.before))
            later = records(conn, around.where(place > here).order_by(*OLDEST_FIRST).limit(request.after))
        return [*reversed(earlier), to_record(anchor), *later]

    def to_review(self, user_id: str, request: Review) -> list[ToReview]:
        with self.database.read() as conn:
            queue = review_queue(conn, access.visible(access.Reader(user_id), View(request.bank, request.project)))
        proposals = [entry for entry in queue if entry.is_proposal]
        notes = [entry for entry in queue if not entry.is_proposal and (request.new or entry.reason != NEW)]
        return [*proposals[:MOST_PROPOSALS], *notes][:MOST_TO_REVIEW]

    def count(self, user_id: str, bank: str = ALL_BANKS) -> int:
        return int(self._tally(user_id, bank)[0]["count"])

    def stats(self, user_id: str, bank: str = ALL_BANKS) -> dict[str, Any]:
        facets = {"kinds": m.kind, "scopes": m.scope, "tools": m.tool, "banks": m.bank}
        replaced, oldest = func.count(m.replaced_by).label("replaced"), func.min(m.stated_at).label("oldest")
        groups = self._tally(
            user_id, bank, list(facets.values()), replaced, oldest, func.max(m.stated_at).label("newest")
        )
        tallies: dict[str, Counter[str]] = {name: Counter() for name in facets}
        for group in groups:
            for name, column in facets.items():
                tallies[name][group[column.name] or ("default" if name == "banks" else "none")] += group["count"]
        return {
            "total": sum(group["count"] for group in groups),
            **{name: dict(tally.most_common()) for name, tally in tallies.items()},
            "replaced": sum(group["replaced"] for group in groups),
            "oldest": min((group["oldest"] for group in groups), default=None),
            "newest": max((group["newest"] for group in groups), default=None),
        }

    def projects(self, user_id: str, bank: str = ALL_BANKS) -> list[dict[str, Any]]:
        groups = self._tally(user_id, bank, [m.project], func.max(m.stated_at).label("last_stated_at"))
        by_name = sorted((group for group in groups if group["project"]), key=lambda group: group["project"])
        return sorted(by_name, key=lambda group: group["last_stated_at"], reverse=True)

    def _tally(self, user_id: str, bank: str, by: Sequence[Any] = (), *figures: Any) -> list[dict[str, Any]]:
        """Gives each group's own columns, its `count` and the other figures."""
        query = owned(user_id, bank=bank).with_only_columns(*by, func.count().label("count"), *figures).group_by(*by)
        with self.database.read() as conn:
            return [row._asdict() for row in conn.execute(query)]


def _filters(request: Search) -> list[Condition]:
    """Gives all that a search asks of a record, but for its place and its words."""
    where = [has_tag(tag) for tag in request.tags]
    if request.kinds:
        where.append(m.kind.in_(request.kinds))
    if request.since:
        where.append(m.stated_at >= request.since)
    if request.until:
        where.append(m.stated_at <= request.until)
    exact = ((m.scope, request.scope), (m.tool, request.tool), (m.session, request.session))
    return where + [column == value for column, value in exact if value]


def review_queue(conn: Connection, where: Sequence[Condition]) -> list[ToReview]:
    """Gives the notes that want a look: the proposed, the outdated, the long unused and the new, each newest first."""
    query = select(memories, uses.c.last_day).outerjoin(uses).where(*where, IS_NOTE_OR_RULE, m.replaced_by.is_(None))
    query = query.order_by(*NEWEST_FIRST).limit(_REVIEWED_AMONG)
    entries, latest = [], dict[str | None, str]()
    for note in records(conn, query.where(has_detail("proposed"))):  # a note of any age may be said again
        if is_proposal(note) and not has_ended(note):
            entries.append(ToReview(note["id"], _PROPOSED[note["proposed"]], (), is_proposal=True))
    for row in fetch(conn, query):
        note = record_from(row, details_of(row))
        if has_ended(note) or is_proposal(note) or "forget_at" in note:
            continue
        # Time is counted to the project's latest note, so that a project at rest does not fill the queue.
        reason = _reason_to_review(note, latest.setdefault(note["project"], note["stated_at"]), row["last_day"] or "")
        if reason and TRANSCRIPT not in note["tags"]:
            entries.append(ToReview(note["id"], reason, note.get("sources", ())))
    return sorted(entries, key=lambda entry: {UNUSED: 1, NEW: 2}.get(entry.reason, 0))


def _reason_to_review(note: Record, today: str, last_used: str) -> str | None:
    why = outdated(note)
    if why:
        return why[0].upper() + why[1:]
    alive_at = max(note["stated_at"], note.get("confirmed_at", ""), looked_at(note), last_used)
    idle = date.fromisoformat(today[:10]) - date.fromisoformat(alive_at[:10])
    if note["kind"] == "note" and idle.days > _UNUSED_DAYS:
        return UNUSED
    return None if is_vouched_for(note) else NEW
