"""What has become of the notes that a user offered to teams."""

import time
from collections.abc import Collection, Sequence
from typing import Literal, TypedDict

from atlaso.records import timestamp

# `removed` is by a maintainer. A `retired` copy is still the team's, but its note was replaced.
# `kept` is by a team that the user has left, whose copy follows the note no more.
State = Literal["shared", "waiting", "declined", "removed", "retired", "kept"]
Effect = Literal["withdrawn", "unshared", "retired", "kept"]

_DAYS_LISTED = 30


class Share(TypedDict):
    id: str  # of the author's own note
    team: str
    state: State
    at: str  # of the last change


def lately_turned_down(shares: Sequence[Share], team: str) -> list[Share]:
    since = timestamp(time.time() - _DAYS_LISTED * 86_400)
    recent = (share for share in shares if share["team"] == team and share["at"] >= since)
    return [share for share in recent if share["state"] in ("declined", "removed")]


def effects(before: Sequence[Share], after: Sequence[Share], ids: Collection[str]) -> list[tuple[Effect, str]]:
    """Tells what a change of these notes did to each copy of them, with the copy's team."""
    now = {(share["id"], share["team"]): share["state"] for share in after}
    found: list[tuple[Effect, str]] = []
    for share in (share for share in before if share["id"] in ids):
        state = now.get((share["id"], share["team"]))
        if state == "kept":
            found.append(("kept", share["team"]))
        elif (share["state"], state) == ("shared", "waiting"):
            found.append(("withdrawn", share["team"]))
        elif (share["state"], state) == ("shared", "retired"):
            found.append(("retired", share["team"]))
        elif share["state"] in ("shared", "waiting") and not state:
            found.append(("unshared", share["team"]))
    return found
