"""All that can be done with one user's memories. The routes and the viewer both call this and nothing below it."""

import threading

from atlaso.brain.db.database import Database
from atlaso.brain.memories.counting import Counting
from atlaso.brain.memories.dropping import Dropping
from atlaso.brain.memories.editing import Editing
from atlaso.brain.memories.following import Following
from atlaso.brain.memories.proposals import Proposals
from atlaso.brain.memories.recalling import Recalling
from atlaso.brain.memories.reports import Reports
from atlaso.brain.memories.requests import Edit
from atlaso.brain.memories.storing import Storing
from atlaso.brain.memories.teams import TeamNotes, TeamReports
from atlaso.brain.retrieval import Retrieval
from atlaso.records import Record

__all__ = ["Memories", "Reports"]


class Memories(Storing, Recalling, Following, Editing, Dropping, Counting, Proposals):
    def __init__(self, database: Database, retrieval: Retrieval, stopping: threading.Event | None = None) -> None:
        super().__init__(database, retrieval, stopping or threading.Event())
        self.team_notes, self.team_reports = TeamNotes(self), TeamReports(database)

    def edit(self, user_id: str, record_id: str, request: Edit, wait: bool = True, teams: bool = False) -> Record:
        record_id = record_id.strip().lower()
        if teams and any("team" in record for record in self.get(user_id, [record_id], teams=True)):
            edited = self.team_notes.edit(user_id, record_id, request)
        else:
            edited = self.edit_own(user_id, record_id, request)
        self.vacuum.run(wait)
        return edited
