"""Keeping the local copy's team notes those of the teams that the user is in now."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from atlaso.records import Record
from atlaso.store import Store, erasing
from atlaso.store.account import Account
from atlaso.sync.api import BrainApi, TeamHead
from atlaso.sync.pull import PAGE

_STATE = "teams"  # by each team's id: its name, and the edition and cursor of what is held


class TeamPull:
    def __init__(self, store: Store, account: Account, brain: BrainApi, on_dropped: Callable[[], None]) -> None:
        self._store, self._account, self._brain, self._on_dropped = store, account, brain, on_dropped
        self._copy = store.local_copy(account)

    def follow(self, teams: Sequence[TeamHead]) -> bool:
        """Drops every other team's notes, and pulls a page of each of these. Returns whether more waits."""
        held: dict[str, Any] = json.loads(self._copy.state(_STATE) or "{}")
        edition, current = self._copy.state("edition"), {team.id: team for team in teams}
        for id_, (name, held_edition, cursor) in list(held.items()):
            if id_ not in current or held_edition != edition or current[id_].head < cursor:
                del held[id_]
                self._save(held, self._copy.of_team(name), [])
        more = False
        for team in teams:
            if team.head > (cursor := held[team.id][2] if team.id in held else 0):
                page = self._brain.team_changes(team.name, cursor, PAGE)
                held[team.id] = [team.name, edition, page.next_cursor]
                arrived = {record["id"]: record for record in page.records if record.get("team") == team.name}
                changed = [old for old in self._copy.get(list(arrived)) if _is_outdated(old, arrived[old["id"]])]
                gone = [old for old in self._copy.get(page.forgotten) if "team" in old]
                self._save(held, [*gone, *changed], list(arrived.values()))
                more |= page.has_more
        return more

    def _save(self, held: dict[str, Any], gone: Sequence[Record], arrived: Sequence[Record]) -> None:
        if gone:
            self._on_dropped()
            self._store.sessions.outdate(self._account.key, gone)
            erasing.schedule_erasure(self._store, self._account)
        with self._copy.db.transaction():
            self._copy.remove(record["id"] for record in gone)
            self._copy.put(arrived)
            self._copy.set_state(_STATE, json.dumps(held))


def _is_outdated(old: Record, new: Record) -> bool:
    return old["text"] != new["text"] or bool(new["replaced_by"] and not old["replaced_by"])
