"""Note writers. Each is an `Extractor`: turns of one chat go in, and statements come out.

The gate is quick, and reads each turn as it closes. A slow writer is run by the daemon alone, from `store.backlog`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from atlaso.domain.records import Details, Scope, Writer


class Episode(NamedTuple):
    """One scrubbed turn, as a writer reads it."""

    id: str
    prompt: str
    reply: str
    at: float
    details: "Details"  # its files, commands, errors and branch


class Statement(NamedTuple):
    """A note that a writer wants stored. It rests on the turn that was read, unless `details` names its sources."""

    text: str
    scope: "Scope"
    polarity: Literal["positive", "cautionary", "open"]
    source: Literal["user", "agent"]  # whose words it holds
    details: "Details | None" = None
    replaces: tuple[str, ...] = ()
    # With one of these, no note is stored: it speaks for or against the note with that id.
    confirms: str = ""
    retires: str = ""


class Extractor(Protocol):
    @property
    def name(self) -> "Writer": ...

    def extract(self, new: Sequence[Episode], earlier: Sequence[Episode]) -> list[Statement]:
        """What `new` says that lasts. `earlier` are turns just before it, which explain it and have been read."""
