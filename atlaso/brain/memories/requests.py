"""What callers may ask for, with every limit."""

import json
import re
import time
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SkipValidation, ValidationError, model_validator

from atlaso import records
from atlaso.errors import BadInput
from atlaso.recall.eligibility import Situation
from atlaso.records import MAX_BATCH, MAX_NAME, MAX_QUERY, MAX_TAGS, timestamp
from atlaso.records.times import seconds_of

MAX_RESULTS = 100  # of a ranked answer
MAX_PAGE = 1_000  # of a list or of the feed
MAX_IDS = 1_000
MAX_EXCLUDED = 10_000
MAX_OFFSET = 1_000_000
MAX_INTEGER = 2**63 - 1
TOLERANCE_SECONDS = 300  # below this, a difference may be only the request's time on its way
_LAST_YEAR = 2.5e11  # in seconds; a later one would have five digits

_CONTROL = re.compile("[\x00-\x1f\x7f]")


def _storable(value: object) -> object:
    """JSON can carry NUL and half a surrogate pair; a database cannot."""
    if not isinstance(value, str):
        return value
    if not value.isascii():
        value = value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return value.replace("\0", "")


def _one_line(value: object) -> object:
    value = _storable(value)
    return _CONTROL.sub(" ", value).strip() if isinstance(value, str) else value


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _head_and_tail(query: str) -> str:
    """A long prompt has its question at one end or the other, around whatever was pasted."""
    half = MAX_QUERY // 2
    return query if len(query) <= MAX_QUERY else f"{query[: half - 1]} {query[-half:]}"


def _at_most(most: int) -> AfterValidator:
    return AfterValidator(lambda number: min(number, most))


Text = Annotated[str, BeforeValidator(_storable)]
Name = Annotated[str, Field(max_length=MAX_NAME), BeforeValidator(_one_line)]
Id = Annotated[Name, BeforeValidator(_word)]
Tags = Annotated[list[Name], Field(max_length=MAX_TAGS)]
Question = Annotated[Text, AfterValidator(_head_and_tail)]
Start = Annotated[str, AfterValidator(lambda value: timestamp(seconds_of(value)))]
End = Annotated[str, AfterValidator(lambda value: timestamp(seconds_of(value, end_of_day=True)))]
SentAt = Annotated[Start | None, Field(description="The sender's clock. Over 5 minutes off, it is corrected.")]
Kind = Annotated[records.Kind, BeforeValidator(_word)]
Scope = Annotated[records.Scope, BeforeValidator(_word)]
Mode = Annotated[Literal["inject", "search"], BeforeValidator(_word)]
Results = Annotated[int, Field(ge=1), _at_most(MAX_RESULTS)]
PageSize = Annotated[int, Field(ge=1), _at_most(MAX_PAGE)]
Count = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
Total = Annotated[int, Field(ge=0, le=10**12)]
Neighbours = Annotated[int, Field(ge=0), _at_most(MAX_RESULTS)]


class RequestBody(BaseModel):
    """Unknown fields are ignored, and null is the same as absent."""

    nullable: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, fields: object) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise bad_fields(error.errors()) from None

    @model_validator(mode="before")
    @classmethod
    def _read(cls, fields: object) -> dict[str, Any]:
        if isinstance(fields, bytes):
            try:
                fields = json.loads(fields)
            except (ValueError, RecursionError):
                raise BadInput("the body is not JSON; send one JSON object, in UTF-8") from None
        if not isinstance(fields, dict):
            raise BadInput("a JSON object is expected here")
        return {name: value for name, value in fields.items() if value is not None or name in cls.nullable}


def bad_fields(problems: Sequence[Any]) -> BadInput:
    """Names the fields that pydantic refused, and never quotes their values."""
    described = []
    for problem in problems[:3]:
        message = problem["msg"].removeprefix("Value error, ")
        place = ".".join(map(str, problem["loc"]))
        described.append(f"{place}: {message[0].lower()}{message[1:]}" if place else message)
    return BadInput("; ".join(described))


class NewItem(RequestBody):
    """A memory to store. It may also have any of a record's details.

    `tool` is by default the caller's. `captured_at` becomes `stated_at`, and is never later than now. A higher
    `revision` rewrites the record, unless its user has edited it. The tag `manual` keeps it from being merged, or
    replaced by an item that does not name it.

    `replaces` lists the notes that it makes untrue. On an agent's words, the session writer cannot replace a note in
    the user's words, unless a lower writer made it. A note that the user brought back yields only to their later words.

    With `confirms`, `retires` or `rebinds`, the item is not stored, and acts on the note with that id. A note that is
    confirmed, or only said again, gains `confirmed_at`, the item's `sources`, the details that it lacks, and one of
    `confirmations` unless the session is its own. With `confirms` it gains the tags too. The user's item makes the note
    theirs if it has the same words, and otherwise only keeps it: that sets `kept_at`, and clears `missing` and any
    proposal. `rebinds` makes it the user's rule, with exactly this item's `blocks`, `protects` and `lifted_until`, and
    no proposal.

    A `restored` item is neither merged nor made to replace another, and keeps its `replaced_by`. To a record that is
    held already, it brings only a later edit, replacement or confirmation.
    """

    client_id: Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern="^[^\x00]*$")]
    text: Text
    tags: Tags = []
    revision: Count = 0
    kind: Kind = "note"
    bank: Name = ""
    tool: Name = ""
    session: Name = ""
    captured_at: Start | None = None
    restored: bool = False
    replaced_by: Id = ""
    replaces: Annotated[list[Id], Field(max_length=MAX_BATCH)] = []
    confirms: Id = ""
    retires: Id = ""
    rebinds: Id = ""
    lifted_until: Start | None = None
    ends_at: End | None = None
    confirmed_at: Start | None = None
    edited_at: Start | None = None


class NewItems(RequestBody):
    # Each item is checked later, by itself, so that a bad one does not fail the others.
    items: Annotated[list[SkipValidation[NewItem]], Field(max_length=MAX_BATCH)]
    sent_at: SentAt = None


class WithTeams(RequestBody):
    teams: bool = False  # whether a read covers the notes of the user's teams


class InBank(WithTeams):
    bank: Name = ""


class Health(RequestBody):
    bank: Name = records.ALL_BANKS


class Recent(InBank):
    limit: PageSize = 20


class Changes(InBank):
    since: Count = 0
    limit: PageSize = 500
    mark: Name = ""


class InChat(InBank):
    project: Name = ""
    session: Name = ""
    branch: Name = ""
    package: Name = ""
    reader: Name = ""

    def situation(self) -> Situation:
        return Situation(self.session or None, self.branch or None, self.package or None, self.reader or None)


class Recall(InChat):
    q: Question
    limit: Results = 5
    mode: Mode = "search"
    exclude: Annotated[list[Id], Field(max_length=MAX_EXCLUDED)] = []
    budget: Annotated[Literal["low", "mid", "high"], BeforeValidator(_word)] = "mid"
    max_tokens: Count | None = None
    tags: Tags = []
    explain: bool = False
    episodes: bool = True


class Briefing(InChat):
    max_tokens: Count = 1_250


class Review(InBank):
    project: Name = ""
    new: bool = False


class Search(InBank):
    q: Question = ""
    project: Name = ""
    all_projects: bool = False
    scope: Scope | None = None
    kinds: Annotated[list[Kind], Field(max_length=MAX_TAGS)] = []
    tool: Name = ""
    session: Name = ""
    tags: Tags = []
    since: Start | None = None
    until: End | None = None
    order: Annotated[Literal["relevance", "newest", "oldest"], BeforeValidator(_word)] = "relevance"
    limit: PageSize = 20
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0


class Get(WithTeams):
    ids: Annotated[list[Id], Field(max_length=MAX_IDS)]
    bank: Name = records.ALL_BANKS
    fetch: bool = False  # an agent wants to read them, which counts in their favour


class Timeline(WithTeams):
    before: Neighbours = 5
    after: Neighbours = 5
    bank: Name = records.ALL_BANKS


class Reflect(InBank):
    q: Question
    project: Name = ""
    limit: Results = 12


class Edit(RequestBody):
    nullable = ("replaced_by",)

    text: Text | None = None
    kind: Kind | None = None
    scope: Scope | None = None
    project: Name = ""
    details: dict[str, Any] = {}
    replaced_by: None = None  # given as null, it makes a replaced record current again

    @property
    def brings_back(self) -> bool:
        return "replaced_by" in self.model_fields_set

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("nothing to change; give text, kind, scope, project, details, or replaced_by as null")
        return self


class Forget(InBank):
    ids: Annotated[list[Id], Field(max_length=MAX_IDS)] | None = None
    session: Name = ""
    project: Name = ""
    until: End | None = None
    sent_at: SentAt = None
    even_unknown: bool = False  # ids that this brain lacks are refused from now on too
    with_originals: bool = True  # a merged note among `ids` takes along the notes that it was made from
    # Present if `ids` is the history of turns that the user took back. It names the notes that those turns stated.
    rewound: Annotated[list[Id], Field(max_length=MAX_IDS)] | None = None

    @model_validator(mode="after")
    def _names_one_target(self) -> Self:
        if [self.ids is not None, bool(self.session), bool(self.project)].count(True) != 1:
            raise ValueError("say what to forget with exactly one of ids, session and project")
        return self


class Mentions(RequestBody):
    erase: Annotated[list[Name], Field(max_length=MAX_IDS)] = []
    keep: Annotated[list[Name], Field(max_length=MAX_IDS)] = []


class Cleanup(RequestBody):
    observations_before: Start | None = None
    episodes_before: Start | None = None
    sent_at: SentAt = None
    dry_run: bool = False
    compact: bool = True

    @model_validator(mode="after")
    def _names_a_time(self) -> Self:
        if not (self.observations_before or self.episodes_before):
            raise ValueError("give observations_before, episodes_before or both")
        return self


class Ids(RequestBody):
    ids: Annotated[list[Id], Field(max_length=MAX_IDS)]


class Unshare(Ids):
    team: Name = ""


class Hide(Ids):
    on: bool = True


class AutoShare(RequestBody):
    project: Annotated[Name, Field(min_length=1)]
    on: bool = True


class MoveProject(RequestBody):
    source: Annotated[Name, Field(min_length=1)]
    target: Annotated[Name, Field(min_length=1, max_length=MAX_NAME - len("project:"))]
    lasting: bool = False

    @model_validator(mode="after")
    def _names_two(self) -> Self:
        if self.source == self.target:
            raise ValueError("source and target are the same project; name two")
        return self


class BranchFate(RequestBody):
    project: Name
    branch: Name
    fate: Literal["open", "merged", "abandoned"]


class DayCounts(RequestBody):
    day: Start
    given: Total = 0
    fetched: Total = 0
    blocked: Total = 0
    context_tokens: Total = 0
    writer_tokens: Total = 0


class DeviceCounts(RequestBody):
    counter: Annotated[str, Field(pattern="^[0-9a-f]{8,32}$")]
    days: Annotated[list[DayCounts], Field(max_length=31)]


class Clock:
    """Gives a sender's times by the brain's clock, since a device's own may be wrong by years."""

    def __init__(self, sent_at: str | None) -> None:
        """`sent_at` is what the sender's clock showed as it sent the request."""
        now = time.time()
        behind = now - seconds_of(sent_at) if sent_at else 0
        self.now = timestamp(now)
        self._behind = behind if abs(behind) > TOLERANCE_SECONDS else 0

    def corrected(self, moment: str) -> str:
        if not self._behind:
            return moment
        return timestamp(min(max(seconds_of(moment) + self._behind, 0), _LAST_YEAR))

    def is_future(self, moment: str) -> bool:
        return seconds_of(moment) > seconds_of(self.now) + TOLERANCE_SECONDS

    def date_of(self, captured_at: str | None) -> str:
        """Gives no date in the future. A past date is never made older, as the clock may have gone wrong only since."""
        if not captured_at:
            return self.now
        is_wrong = self._behind > 0 or captured_at > self.now
        return min(self.corrected(captured_at) if is_wrong else captured_at, self.now)
