"""Telling which turns of a transcript touched a project that is paused now."""

from collections.abc import Iterator
from functools import cached_property

from atlaso import hosts
from atlaso.hosts.base import sidechains, transcripts
from atlaso.hosts.base.actions import ToolCall
from atlaso.hosts.base.events import PastTurn
from atlaso.hosts.base.payload import at, text
from atlaso.hosts.base.touched import touched, touched_in
from atlaso.store.pauses import PauseReach


class PausedPast:
    def __init__(self, reach: PauseReach, tool: str, path: str, start: int = 0, since: float = 0) -> None:
        """Subagents' work before the byte offset `start`, or in a file last written before `since`, is skipped."""
        self.reach, self._host, self._path, self._start, self._since = reach, hosts.load(tool), path, start, since

    def holds(self, turn: PastTurn, folder: str) -> bool:
        """`folder` stands in where the transcript does not say where the turn took place."""
        if not self.reach:
            return False
        if self.reach.cover_any([turn.workspace or "", *touched_in(turn, folder).all]):
            return True
        return not self._by_subagents.isdisjoint((turn.turn, turn.at))

    @cached_property
    def _by_subagents(self) -> set[str | float]:
        """The turns whose subagents touched one: by id, and by the time that they began."""
        calls = list(self._subagents_calls())
        found: set[str | float] = {turn_id for turn_id, _ in calls if turn_id}
        if moments := [moment for turn_id, moment in calls if moment and not turn_id]:
            # What the user says within a turn has a slash in its id, and does not end that turn.
            turns = self._host.read_transcript(self._path)
            starts = [turn.at for turn in turns if turn.at and "/" not in (turn.turn or "")]
            found |= {max((start for start in starts if start <= moment), default=0) for moment in moments}
        return found

    def _subagents_calls(self) -> Iterator[tuple[str, float | None]]:
        for row in sidechains.rows(self._path, self._start, self._since):
            for call in transcripts.blocks(at(row, "message", "content"), None):
                if isinstance(call, transcripts.Called):
                    work = self._host.work(ToolCall(call.name, call.given))
                    if self.reach.cover_any(touched(work.actions, work.reads, "", text(row, "cwd")).all):
                        yield text(row, "promptId"), transcripts.seconds(row.get("timestamp"))
