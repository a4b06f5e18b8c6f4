"""Which chat's summary is handed to the next one, and when a prompt asks for it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from atlaso.forgetting import mentions
from atlaso.language import sentences, terms
from atlaso.recall.eligibility import NO_BRANCH
from atlaso.recall.summary import FINISHED, GOAL, shows_open_work, title
from atlaso.records import TOOLS, UNFINISHED, Record, timestamp, trusted_time

CONSIDERED = 30  # of a project's latest summaries
_STALE_AFTER = 5  # later chats on the same branch
_BARE_WORDS = 3  # as in "ok, carry on"
_REPEATS = 0.6  # the share of a note's words at which a line of a summary only says that note
_ANOTHER_CHAT = r"\b(?:(?:last|other|previous|earlier) (?:chat|session|agent|tool)|yesterday)\b"


class AskingChat(NamedTuple):
    """The chat in which the user asks to carry on. The defaults are those of one that has had no event before."""

    tool: str | None = None
    active_at: float | None = None  # when it was last started or prompted, before this prompt
    has_own_work: bool = False


def choose(
    summaries: Iterable[Record], branch: str | None, untrue: Iterable[Record] = (), tools: Sequence[str] = ()
) -> Record | None:
    """Gives the latest work on this branch, or open work that only talk has followed.

    `untrue` are notes that no longer hold, and so are cut out of it. `tools` are any that the user named.
    """
    here = [
        mentions.givable(r) for r in summaries if branch in (None, "", NO_BRANCH) or r.get("branch", branch) == branch
    ]
    here.sort(key=lambda summary: trusted_time(summary["stated_at"]), reverse=True)
    here = [summary for summary in here if summary["tool"] in tools] or here
    if not here:
        return None
    place = next((place for place in range(len(here)) if _is_left_open(here[place], here[:place])), 0)
    chosen = here[place]
    before = next(filter(_has_a_goal, here[place:]), chosen)
    if before is not chosen:  # it only carried on from that chat
        chosen = {**chosen, "text": f"{GOAL}{title(before['text'])}\n{chosen['text']}"}
    chosen = without(untrue, chosen)
    if not chosen["text"]:
        return None
    heading = f"Unfinished work from {chosen['tool']}.\n" if UNFINISHED in chosen["tags"] else ""
    return {**chosen, "text": heading + chosen["text"]}


def named_tools(prompt: str, chat: AskingChat) -> list[str]:
    return [tool for tool in TOOLS if tool.partition("-")[0] in prompt.lower() and tool != chat.tool]


def is_meant(work: Record, prompt: str, chat: AskingChat) -> bool:
    """Says whether a request to carry on means this work. Unless it points to another chat, it may mean its own."""
    said = prompt.lower()
    if named_tools(prompt, chat) or re.search(_ANOTHER_CHAT, said):
        return True
    is_idle_chat = bool(chat.active_at) and not chat.has_own_work
    if len(said.split()) <= _BARE_WORDS and not (is_idle_chat and UNFINISHED in work["tags"]):
        return False
    means_its_own = chat.has_own_work and re.search(r"\b(?:where|what) you\b", said)
    return work["stated_at"] > timestamp(chat.active_at or 0) and not means_its_own


def without(notes: Iterable[Record], summary: Record) -> Record:
    """Gives the summary less the sentences that say one of its own chat's notes."""
    said = [set(terms.query_terms(note["text"])) for note in notes if note["session"] == summary["session"]]
    if not said:
        return summary

    def is_new(sentence: str) -> bool:
        words = set(terms.query_terms(sentence))
        return not any(len(note & words) >= max(_REPEATS * len(note), 1) for note in said)

    lines = []
    for line in summary["text"].splitlines():
        labelled = re.match(r"[\w ]{1,20}: ", line)
        label = labelled[0] if labelled else ""
        kept = list(filter(is_new, sentences.split_verbatim(line[len(label) :])))
        if kept:
            lines.append(label + " ".join(kept))
    return {**summary, "text": "\n".join(lines)}


def _has_a_goal(summary: Record) -> bool:
    return summary["text"].startswith((GOAL, FINISHED))


def _is_left_open(summary: Record, later: Sequence[Record]) -> bool:
    """Says whether its work still waits: no later chat took it up or did other work, and few have followed."""
    has_moved_on = any("files" in other or not _has_a_goal(other) for other in later) or len(later) >= _STALE_AFTER
    return "files" in summary and shows_open_work(summary["text"]) and not has_moved_on
