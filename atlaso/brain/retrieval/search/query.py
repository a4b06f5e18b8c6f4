"""What a search asks for, and what it gives back."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from atlaso.recall.eligibility import Situation

Mode = Literal["inject", "search"]
Budget = Literal["low", "mid", "high"]


class Query(NamedTuple):
    text: str
    mode: Mode = "search"
    limit: int = 5
    budget: Budget = "mid"
    bank: str | None = None  # None is the default bank, and `ALL_BANKS` every one
    project: str | None = None  # searched along with the personal records
    all_projects: bool = False
    exclude: Collection[str] = ()  # record ids
    situation: Situation = Situation()  # of the chat that asks
    episodes: bool = True
    teams: bool = False  # also the notes of the user's teams
    # Each of the rest narrows the search.
    scope: str | None = None
    kinds: Sequence[str] = ()
    tool: str | None = None
    session: str | None = None  # only records of this session: not the session that asks
    tags: Sequence[str] = ()  # a record must have them all
    since: str | None = None  # inclusive, as `models.timestamp` writes them
    until: str | None = None
    matches_only: bool = False  # leave out records that are merely the nearest of the unrelated


class Hit(NamedTuple):
    pk: int
    score: float  # from 0 to 1
    is_close: bool = False  # more than merely the best of the weak


class Effort(NamedTuple):
    terms: int  # the most words of a query that are looked up
    postings: int  # the most index rows read for each of them, newest first
    candidates: int  # taken from each of the keyword and the vector index
    tokens: int  # of the query, for the model
    parts: int  # sentences of a long query that are embedded on their own too
    context: int  # how many of the best candidates bring in their neighbours from the same session


EFFORTS: dict[Budget, Effort] = {
    "low": Effort(terms=12, postings=200, candidates=15, tokens=48, parts=0, context=0),
    "mid": Effort(terms=32, postings=700, candidates=40, tokens=128, parts=2, context=15),
    "high": Effort(terms=96, postings=20_000, candidates=200, tokens=256, parts=6, context=60),
}
