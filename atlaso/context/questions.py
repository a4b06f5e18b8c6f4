"""What a hook wants to know of the brain, and what the daemon found out. Only this data passes between them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from atlaso.recall.eligibility import Situation
from atlaso.records import HeldBack, Record
from atlaso.settings import Settings
from atlaso.store.account import Account


class Question(NamedTuple):
    prompt: str | None  # None asks for the briefing
    project: str
    bank: str | None
    situation: Situation


class Answer(NamedTuple):
    records: list[Record]
    held_back: Sequence[HeldBack] = ()
    from_brain: bool = False


class Wanted(NamedTuple):
    account: Account
    settings: Settings
    tool: str
    questions: list[Question]
    exclude: list[str]  # the ids that the chat has had
    needs_local_copy: bool  # even if the brain answers every question


class Answers(NamedTuple):
    """The local copy answers any question that is missing here."""

    found: Mapping[Question, Answer] = {}
    brain_was_tried: bool = False  # a moment ago, so the local copy is current or the brain is known to be away
    tool_is_revoked: bool = False


NO_ANSWERS = Answers()
