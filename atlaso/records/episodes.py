"""An episode's text: what the user said, then what the agent concluded."""

import re
from typing import NamedTuple

from atlaso.records import Details, Fields

GAP = "[…]"
PLAN = "[The agent's plan]"  # a quoted line of the user's side, after which the plan follows
PROPOSED = "I had proposed:"  # opens the agent's side, before the tool and the subject of a call that the user refused
_USER, _AGENT = "User: ", "Agent: "


class Episode(NamedTuple):
    """One scrubbed turn."""

    id: str
    prompt: str
    reply: str
    at: float
    details: Details  # its files, commands, errors and branch
    plan: str = ""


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


def typed(said: str) -> str:
    """Gives the user's side without what was pasted."""
    return "\n".join(line for line in said.splitlines() if not line.startswith("> "))


def searchable(record: Fields) -> str:
    """Gives a note's text with its subject and triggers, and an episode's without the labels that every one has."""
    if record["kind"] == "episode":
        return "\n".join(split(record["text"]))
    return "\n".join(filter(None, [record["text"], record.get("subject"), *record.get("triggers", ())]))


def asks(reply: str) -> bool:
    """Says whether a reply ends by asking the user something, or by giving them a choice."""
    return bool(re.search(r"(?m)[?？]\W{0,4}$|^\W{0,4}(?:Option )?B[.):] ", reply[-600:]))


def cut(text: str, limit: int) -> str:
    """Leaves out the middle, between sentences if it can: a message opens with its subject and ends with its result."""
    if len(text) <= limit:
        return text
    limit -= len(GAP) + 4
    if limit < 20:
        return ""
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    ends = [found.end() for found in re.finditer(r"\n|[.!?] |。", head) if found.end() > len(head) // 2]
    start = re.search(r"\n|[.!?] |。", tail[: len(tail) // 2]) or re.search(" |$", tail[:40])
    head = head[: ends[-1]] if ends else head.rsplit(" ", 1)[0]
    tail = tail[start.end() if start else 0 :]
    in_a_quote = text.startswith("> ", text.rfind("\n", 0, len(text) - len(tail)) + 1) and not tail.startswith("> ")
    return f"{head.rstrip()} {GAP}\n{'> ' if in_a_quote else ''}{tail}"
