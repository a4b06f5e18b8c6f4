"""Opens the transactions, and sees to what must follow a commit."""

import threading
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select

from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Reader, visible
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance, memories, tombstones, withdrawals
from atlaso.brain.memories import (
    briefing,
    changing,
    editing,
    expiring,
    following,
    forgetting,
    listing,
    projects,
    purging,
    quoting,
    ranked,
    requests,
    reviewing,
    rewinding,
    rows,
    storing,
)
from atlaso.brain.memories.clock import Clock
from atlaso.brain.memories.drafts import Draft, draft
from atlaso.brain.memories.following import FeedPage
from atlaso.brain.memories.listing import Page
from atlaso.brain.memories.quoting import WithdrawnRow
from atlaso.brain.memories.requests import (
    BranchFate,
    Briefing,
    Changes,
    Cleanup,
    Edit,
    Forget,
    MoveProject,
    Recall,
    Reflect,
    Search,
    Timeline,
)
from atlaso.brain.memories.rows import Condition, Row
from atlaso.brain.memories.storing import ItemOutcome
from atlaso.brain.memories.team_notes import TeamNotes
from atlaso.brain.memories.team_reports import TeamReports
from atlaso.brain.memories.uses import Uses
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import BadInput
from atlaso.forgetting.mentions import Mention, is_history
from atlaso.records import ALL_BANKS, Record
from atlaso.records.visibility import View


class ForgetResult(NamedTuple):
    forgotten: list[str]
    derived: list[str]


class Cleaned(NamedTuple):
    removed: int
    freed_bytes: int


class Memories:
    def __init__(self, database: Database, retrieval: Retrieval, stopping: threading.Event | None = None) -> None:
        self._database, self._retrieval = database, retrieval
        self._uses = Uses()
        self._purger = purging.Purger(database, stopping or threading.Event())
        self.team_notes, self.team_reports = TeamNotes(database, retrieval, self.purge), TeamReports(database)

    def start(self) -> None:
        self._purger.start()

    def store(
        self,
        user_id: str,
        items: Sequence[object],
        tool: str | None = None,
        decode: Callable[[Any], Any] = lambda item: item,
        sent_at: str | None = None,
    ) -> list[ItemOutcome]:
        """One outcome for each item, in order. They are given only once the batch is on disk."""
        clock = Clock(sent_at)
        outcomes: dict[int, ItemOutcome] = {}
        drafts: dict[int, Draft] = {}
        for place, item in enumerate(items):
            try:
                drafts[place] = draft(user_id, decode(item), tool, clock)
            except BadInput as error:
                outcomes[place] = storing.invalid(item, error)
        if drafts:
            with self._database.write() as conn:
                intake = storing.Intake(conn, self._retrieval, user_id, list(drafts.values()))
                outcomes |= {place: intake.take(new) for place, new in drafts.items()}
                intake.flush()
                if intake.edits:
                    forgetting.withdraw(conn, self._retrieval, user_id, intake.edits, clock.now)
                self._uses.save(conn, user_id)
            self._retrieval.wake()
            if intake.edits:
                self.purge()
        return [outcomes[place] for place in range(len(items))]

    def edit(self, user_id: str, record_id: str, request: Edit, wait: bool = True, teams: bool = False) -> Record:
        if teams and any("team" in record for record in self.get(user_id, [record_id.strip().lower()], teams=True)):
            return self.team_notes.edit(user_id, record_id.strip().lower(), request, wait)
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            edited = editing.apply(conn, self._retrieval, rows.one(conn, user_id, record_id), request, Clock(None).now)
        self._retrieval.wake()
        self.purge(wait)
        return rows.to_record(edited)

    def forget(self, user_id: str, request: Forget, wait: bool = True) -> ForgetResult:
        if request.ids and request.rewound is not None:
            return self._rewind(user_id, {*request.ids, *request.rewound})
        with self._database.read() as conn:
            where = forgetting.targets(conn, user_id, request)
        gone = ForgetResult([], [])

        def remove(conn: Connection, doomed: Sequence[Row]) -> None:
            if request.ids and request.with_originals:
                doomed = [*doomed, *forgetting.originals(conn, user_id, doomed)]
            merged = forgetting.merged_from(conn, user_id, doomed)
            forgetting.remove(conn, self._retrieval, user_id, [*doomed, *merged])
            gone.forgotten.extend(row["id"] for row in doomed)
            gone.derived.extend(row["id"] for row in merged)
            if request.ids is None:
                forgetting.ban_summaries(conn, user_id, {row["session"] for row in doomed if row["session"]})
            # A project takes along whatever could quote its notes, and a session its own history.
            quoted = [WithdrawnRow(row) for row in doomed if request.ids or (request.session and not is_history(row))]
            if not (request.ids and request.with_originals):  # a merged note also says what its other originals do
                quoted = [each for each in quoted if "merged" not in each.row["details"]]
            emptied = forgetting.withdraw(conn, self._retrieval, user_id, quoted, Clock(None).now)
            gone.derived.extend(row["id"] for row in emptied)

        self._in_chunks(user_id, where, remove)
        if request.even_unknown and (unknown := set(request.ids or ()) - set(gone.forgotten)):
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                forgetting.bury_unknown(conn, user_id, unknown - rows.by_ids(conn, user_id, unknown).keys())
        self._retrieval.wake()
        self.purge(wait)
        return gone

    def mentions(self, user_id: str, notes: Sequence[str] = ()) -> list[Mention]:
        """Gives the sentences that wait for the user to erase or keep them; with `notes`, the mentions of those."""
        with self._database.read() as conn:
            return quoting.likely_mentions(conn, user_id, notes)

    def settle_mentions(self, user_id: str, request: requests.Mentions) -> None:
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            emptied = quoting.settle(conn, self._retrieval, user_id, request.erase, request.keep, Clock(None).now)
            forgetting.remove_emptied(conn, self._retrieval, user_id, emptied)
            if request.erase:
                purging.owe(conn)
        self._retrieval.wake()
        self.purge()

    def has_traces(self) -> bool:
        """Says whether removed text may still be in the brain's files."""
        with self._database.read() as conn:
            return bool(conn.execute(select(instance.c.purges_owed)).scalar_one())

    def _rewind(self, user_id: str, ids: set[str]) -> ForgetResult:
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            gone = rewinding.withdraw(conn, self._retrieval, user_id, ids, Clock(None).now)
            if gone:  # a turn that touched a paused project is withdrawn this way too
                purging.owe(conn)
        self._retrieval.wake()
        self.purge(wait=False)
        return ForgetResult([id_ for id_ in gone if id_ in ids], [id_ for id_ in gone if id_ not in ids])

    def move_project(self, user_id: str, request: MoveProject) -> int:
        """Gives the number of records moved. It is safe to repeat."""
        moved: list[int] = []

        def move(conn: Connection, chunk: Sequence[Row]) -> None:
            projects.note_move(conn, user_id, request, Clock(None).now)
            projects.move(conn, self._retrieval, chunk, request)
            moved.append(len(chunk))

        self._in_chunks(user_id, [memories.c.user_id == user_id, memories.c.project == request.source], move)
        if not moved:  # with nothing left to move, what was forgotten must still stay so under the new key
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                formers = [m["source"] for m in projects.moves_of(conn, user_id) if m["target"] == request.source]
                if any(forgetting.has_forgotten_imports(conn, user_id, key) for key in (request.source, *formers)):
                    projects.note_move(conn, user_id, request, Clock(None).now)
        self._retrieval.wake()
        return sum(moved)

    def set_branch_fate(self, user_id: str, request: BranchFate) -> int:
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            return projects.apply_fate(conn, self._retrieval, user_id, request, Clock(None).now)

    def cleanup(self, user_id: str, request: Cleanup) -> Cleaned:
        """Drop old work history from every bank. A dry run counts its text, which is the least it would free."""
        with self._database.read() as conn:
            due = expiring.due(conn, user_id, request)
        if request.dry_run or not due:
            return Cleaned(len(due), sum(due.values()))
        ids = list(due)
        for first in range(0, len(ids), forgetting.CHUNK):
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                old = rows.by_ids(conn, user_id, ids[first : first + forgetting.CHUNK])
                forgetting.remove(conn, self._retrieval, user_id, list(old.values()), expired=True)
        return Cleaned(len(ids), self._compact() if request.compact else 0)

    def erase(self, user_id: str) -> None:
        """Everything of a user who is about to be deleted."""
        owned = rows.owned(user_id, ALL_BANKS)
        self._in_chunks(user_id, owned, lambda conn, doomed: forgetting.remove(conn, self._retrieval, user_id, doomed))
        with self._database.write() as conn:
            for table in (tombstones, withdrawals):
                conn.execute(delete(table).where(table.c.user_id == user_id))
        self._compact()

    def purge(self, wait: bool = True) -> None:
        self._purger.run(wait)

    def _compact(self) -> int:
        """Gives the bytes freed. Unlike a purge it rewrites the file, and every writer waits for that."""
        if self._database.is_postgres:
            return 0
        self._retrieval.compact()
        return self._database.compact()

    def recall(self, user_id: str, request: Recall) -> ranked.Recalled:
        return ranked.recall(self._database, self._retrieval, self._uses, user_id, request)

    def reflect(self, user_id: str, request: Reflect) -> ranked.CitedDigest:
        return ranked.reflect(self._database, self._retrieval, user_id, request)

    def search(self, user_id: str, request: Search) -> Page:
        if request.q.strip():
            return ranked.search(self._database, self._retrieval, user_id, request)
        with self._database.read() as conn:
            return listing.by_date(conn, user_id, request)

    def briefing(self, user_id: str, request: Briefing) -> list[Record]:
        with self._database.read() as conn:
            return briefing.gather(conn, user_id, request)

    def handoff(self, user_id: str, request: Briefing, tools: Sequence[str]) -> Record | None:
        with self._database.read() as conn:
            return briefing.latest_work(conn, user_id, request, tools)

    def get(self, user_id: str, ids: Sequence[str], bank: str = ALL_BANKS, teams: bool = False) -> list[Record]:
        """In the order asked for. Unknown ids are left out."""
        with self._database.read() as conn:
            reader = access.reader(conn, user_id, teams)
            ids = rows.full_ids(conn, user_id, ids, bank, reader.teams)
            stored = ChainMap(*(rows.by_ids(conn, owner, ids) for owner in reader.owners))
        found = (stored[wanted] for wanted in dict.fromkeys(ids) if wanted in stored)
        return list(filter(View(bank, all_projects=True).shows, map(rows.to_record, found)))

    def count_fetches(self, user_id: str, fetched: Sequence[Record]) -> None:
        self._uses.note(user_id, [record["id"] for record in fetched])
        own_notes = [record["id"] for record in fetched if record["kind"] == "note" and "team" not in record]
        if own_notes:
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                for row in rows.by_ids(conn, user_id, own_notes).values():
                    details = {**row["details"], "fetches": row["details"].get("fetches", 0) + 1}
                    changing.rewrite(conn, self._retrieval, row, {"details": details})

    def timeline(self, user_id: str, record_id: str, request: Timeline) -> list[Record]:
        with self._database.read() as conn:
            return listing.timeline(conn, user_id, record_id, request)

    def changes(self, user_id: str, request: Changes) -> FeedPage:
        with self._database.read() as conn:
            if not following.went_back(conn, user_id, request.mark):
                return following.changes(conn, user_id, request)
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            if following.went_back(conn, user_id, request.mark):  # another device may have shown it first
                following.start_epoch(conn, user_id)
            return following.changes(conn, user_id, request)

    def head(self, user_id: str) -> int:
        with self._database.read() as conn:
            return feed.head(conn, user_id)

    def count(self, user_id: str, bank: str = ALL_BANKS) -> int:
        with self._database.read() as conn:
            return listing.count(conn, rows.owned(user_id, bank))

    def to_review(self, user_id: str, request: requests.Review) -> list[reviewing.ToReview]:
        with self._database.read() as conn:
            queue = reviewing.queue(conn, visible(Reader(user_id), View(request.bank, request.project)))
        return [entry for entry in queue if request.new or entry.reason != reviewing.NEW][: reviewing.MOST_LISTED]

    def stats(self, user_id: str, bank: str = ALL_BANKS) -> dict[str, Any]:
        with self._database.read() as conn:
            return listing.stats(conn, user_id, bank)

    def projects(self, user_id: str, bank: str = ALL_BANKS) -> list[dict[str, Any]]:
        with self._database.read() as conn:
            return listing.projects(conn, user_id, bank)

    def _in_chunks(
        self, user_id: str, where: list[Condition], remove: Callable[[Connection, Sequence[Row]], None]
    ) -> None:
        more = True
        while more:
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                if doomed := forgetting.matching(conn, where):
                    remove(conn, doomed)
                    purging.owe(conn)
            more = len(doomed) == forgetting.CHUNK
