"""An episode's text: what the user said, then what the agent concluded."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_USER, _AGENT = "User: ", "Agent: "


class Exchange(NamedTuple):
    user: str
    agent: str


def join(user: str, agent: str) -> str:
    """Each side's later lines are indented, so that neither can pass its words off as the other's."""
    sides = ((_USER, user), (_AGENT, agent))
    return "\n".join(label + text.strip().replace("\n", "\n ") for label, text in sides if text.strip())


def split(text: str) -> Exchange:
    """Text with no label, as after an edit, is nobody's own words, and so counts as the agent's."""
    user, found, agent = f"\n{text}".partition(f"\n{_AGENT}")
    if not user.startswith(f"\n{_USER}"):
        user, agent = "", agent if found and not user else text
    return Exchange(user.removeprefix(f"\n{_USER}").replace("\n ", "\n"), agent.replace("\n ", "\n"))


def searchable(record: Mapping[str, Any]) -> str:
    """A record's text; an episode's without the labels, which every one has and so no search should match."""
    return "\n".join(split(record["text"])) if record["kind"] == "episode" else str(record["text"])
