"""The tools' own memories that the user agreed to have followed."""

import json
from typing import NamedTuple

from atlaso.store.database import DeviceDatabase


class Followed(NamedTuple):
    tool: str
    folder: str  # the tool's own, of which a user may have several
    place: str  # names that folder on this device, in the source of each of its notes
    variables: dict[str, str]
    personal: bool  # whether personal notes are wanted
    seen: dict[str, str]  # the state of each file when it was last read


class FollowedMemories:
    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def all(self) -> list[Followed]:
        rows = self._db.rows("SELECT * FROM followed WHERE account = ? ORDER BY tool", self._account)
        return [
            Followed(tool, folder, place, json.loads(variables), bool(personal), json.loads(seen))
            for _, tool, folder, place, variables, personal, seen in rows
        ]

    def put(self, followed: Followed) -> None:
        tool, folder, place, variables, personal, seen = followed
        values = tool, folder, place, json.dumps(variables), personal, json.dumps(seen)
        # A folder that was moved has kept its place.
        self._db.run("DELETE FROM followed WHERE account = ? AND tool = ? AND place = ?", self._account, tool, place)
        self._db.run("REPLACE INTO followed VALUES (?, ?, ?, ?, ?, ?, ?)", self._account, *values)

    def note_seen(self, followed: Followed, seen: dict[str, str]) -> None:
        sql = "UPDATE followed SET seen = ? WHERE account = ? AND tool = ? AND folder = ?"
        self._db.run(sql, json.dumps(seen), self._account, followed.tool, followed.folder)

    def end(self, tool: str) -> None:
        self._db.run("DELETE FROM followed WHERE account = ? AND tool = ?", self._account, tool)
