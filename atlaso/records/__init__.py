"""A memory's fields, declared once for the client, the wire and the brain, and their limits.

They are typed dictionaries because hooks load this module, and `dataclasses` is slow to import.
"""

import time
from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from atlaso.records.tags import MANUAL, TRANSCRIPT, scope_of

Kind = Literal["note", "rule", "observation", "summary", "episode"]
Scope = Literal["personal", "project"]
NoteType = Literal["decision", "convention", "preference", "constraint", "gotcha", "command", "environment"]
# In falling order of authority. `session` is the session writer, and `gate` stores the user's standing statements.
Writer = Literal["user", "session", "agent", "gate"]
Applies = Literal["always", "when"]

KINDS: tuple[Kind, ...] = get_args(Kind)
SCOPES: tuple[Scope, ...] = get_args(Scope)
NOTE_TYPES: tuple[NoteType, ...] = get_args(NoteType)
WRITERS: tuple[Writer, ...] = get_args(Writer)
EMBEDDED = "atlaso:embedded"
ALL_BANKS = "*"
RETIRED = "retired"  # the `replaced_by` of a note that no longer holds and has no successor
TRUNKS = ("main", "master", "trunk", "develop")  # the usual names of a branch that others are merged into
NO_PROJECT = "no-workspace"  # the project of a chat that has no folder open

# What this release can store and read beyond the first one. A brain lists its own in its health, a client in a header.
CAPABILITIES = ("details", "projects", "episodes", "note-changes", "teams")
CAPABILITIES_HEADER = "X-Atlaso-Capabilities"

# Client and brain state this number in a header. It goes up when one would misread what the other sends.
PROTOCOL = 2
PROTOCOL_HEADER = "X-Atlaso-Protocol"

_CLOCKS_DIFFER_BY = 3_600  # seconds, at most, between devices whose clocks are right

SHORT_ID = 6  # characters of an id that a line shows
MAX_BATCH = 100
MAX_FORGET = 1_000  # ids in one request
MAX_TEXT = 8_000
MAX_QUERY = 4_000
MAX_TAGS = 32
MAX_NAME = 300  # a tag, project, bank, session, client_id, or one value of a detail
MAX_DETAIL_ENTRIES = 50


class Details(TypedDict, total=False):
    """What may be known of a memory. A field added here is stored, synced and exported with no other change."""

    type: NoteType
    writer: Writer
    subject: str  # a few words, by which a briefing lists it
    applies: Applies  # in every chat, or when its subject comes up
    triggers: list[str]  # phrases that show that its subject has come up
    sources: list[str]  # the ids of the episodes that it rests on
    quotes: list[str]  # "EPISODE KEY", for each sentence that it rests on; see `domain.quotes`
    mentions: list[str]  # its sentences that resemble a withdrawn note, and so are not given; see `domain.mentions`
    merged: list[str]  # the ids of the notes that a tidying made it from
    files: list[str]  # from the repository's root
    commands: list[str]
    failures: list[str]  # the commands that still failed when an episode ended, each with the line that says why
    commits: list[str]  # each a hash and a message
    plan: list[str]  # the ids of the observations that hold an episode's plan, in order
    todo: list[str]  # the agent's own list, as an episode left it
    errors: list[str]  # signatures of the failures that it explains
    branch: str  # of a note, only until that branch is merged
    abandoned_at: str  # when its branch was found to be abandoned
    replaced_on: list[str]  # "branch successor", for each unmerged branch on which it is replaced
    package: str  # its folder, in a repository of several
    ends_at: str
    moved: list[str]  # "OLD is now NEW", for each file that its text names and that has been renamed
    missing: list[str]  # the files and symbols that it is about, and that the code no longer has
    read_until: str  # of a summary: the time of the last episode that the session writer has read
    kept_at: str  # when the user last reviewed it and kept it
    loaded_by: list[str]  # the tools that read it from a file of their own, and so are not given it
    confirmations: int  # how often it was said again; the brain counts
    confirmed_at: str
    fetches: int  # how often an agent has asked for it by its id; the brain counts
    team: str  # only on a team's note, whose bank is `ALL_BANKS`
    author: str  # the member who shared it
    edited_at: str  # when the brain last changed it for its user


class Record(Details):
    """One memory, as the brain returns it and `atlaso export` writes it."""

    id: str
    client_id: str
    text: str
    kind: Kind
    scope: Scope
    project: str | None
    bank: str | None
    tool: str | None
    session: str | None
    tags: list[str]
    stated_at: str
    created_at: str
    replaced_by: str | None
    score: NotRequired[float]
    seq: NotRequired[int]


class Item(Details):
    """One memory on its way to the brain. Its tags carry the scope and the project."""

    client_id: str
    text: str
    tags: list[str]
    revision: NotRequired[int]
    kind: NotRequired[Kind]
    bank: NotRequired[str | None]
    tool: NotRequired[str | None]
    session: NotRequired[str | None]
    captured_at: NotRequired[str]
    restored: NotRequired[bool]  # from an export: stored as it is, neither merged nor replacing another
    replaced_by: NotRequired[str | None]
    replaces: NotRequired[list[str]]  # the ids of notes that it makes untrue; see `domain.authority`
    # With one of these the item is not stored. It speaks for or against the note with that id.
    confirms: NotRequired[str]
    retires: NotRequired[str]


class HeldBack(TypedDict):
    """A near miss of a recall, and why it was not injected."""

    id: str
    score: float
    reason: str


# Each has a column in the brain and in the local copy. The details share one, as JSON.
COLUMNS = tuple(name for name in Record.__annotations__ if name in Record.__required_keys__)
_SHARED_WITH_ITEMS = tuple(name for name in COLUMNS if name in Item.__annotations__)


def details_of(fields: Mapping[str, Any]) -> Details:
    return cast(Details, {name: fields[name] for name in Details.__annotations__ if fields.get(name)})


def checked_details(fields: Mapping[str, Any], clean: Callable[[str], str] = str) -> Details:
    """The details among fields from outside, each text passed through `clean`. Raises ValueError with the cause."""

    def text(name: str, value: object) -> str:
        if not isinstance(value, str) or len(value) > MAX_NAME:
            raise ValueError(f"{name}: must be text of at most {MAX_NAME} characters")
        return clean(value.strip())[:MAX_NAME]

    checked: dict[str, object] = {}
    for name, value in details_of(fields).items():
        shape = Details.__annotations__[name]
        if shape == list[str]:
            if not isinstance(value, list) or len(value) > MAX_DETAIL_ENTRIES:
                raise ValueError(f"{name}: must be a list of at most {MAX_DETAIL_ENTRIES} texts")
            checked[name] = list(dict.fromkeys(filter(None, (text(name, entry) for entry in value))))
        elif shape is int:
            if not isinstance(value, int) or not 0 < value < 2**31:
                raise ValueError(f"{name}: must be a whole number")
            checked[name] = value
        elif choices := get_args(shape):
            if (word := text(name, value).lower()) not in choices:
                raise ValueError(f"{name}: must be one of {', '.join(choices)}")
            checked[name] = word
        else:
            checked[name] = text(name, value)
    return details_of(checked)


def writer_of(record: Mapping[str, Any]) -> Writer:
    """A record from before writers were named shows its own by how it was stored."""
    if named := record.get("writer"):
        return cast(Writer, named)
    if record["kind"] == "rule":
        return "user"
    if MANUAL in record["tags"] and TRANSCRIPT not in record["tags"]:
        return "agent" if record["tool"] else "user"
    return "gate"


def needs(fields: Mapping[str, Any]) -> set[str]:
    """The capabilities without which a record or an item would be refused or misread. Other details are only lost."""
    wanted = {"episodes": fields.get("kind") == "episode", "details": "ends_at" in fields}
    wanted["note-changes"] = is_change(fields)
    return {capability for capability, is_needed in wanted.items() if is_needed}


def is_change(item: Mapping[str, Any]) -> bool:
    """Whether an item only confirms or retires a note, and so will never be a record."""
    return bool(item.get("confirms") or item.get("retires"))


def replacement(record: Record) -> str:
    """What became of it, in words; empty while it holds."""
    successor = record["replaced_by"]
    return "" if not successor else RETIRED if successor == RETIRED else f"replaced by {successor}"


def outdated(record: Record) -> str:
    """Says why the code speaks against a note; empty if it does not."""
    missing = record.get("missing", [])
    return f"may be outdated: {', '.join(missing)} {'is' if len(missing) == 1 else 'are'} gone" if missing else ""


def digest(*parts: object) -> str:
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=16).hexdigest()


def record_id(client_id: str) -> str:
    """A record's id follows from its `client_id`, so it is known offline and survives export and import."""
    bits = int(digest(client_id), 16)
    return "".join("0123456789abcdefghjkmnpqrstvwxyz"[bits >> shift & 31] for shift in range(0, 60, 5))


def summary_client_id(tool: str, session: str) -> str:
    return digest(tool, session, "summary")


def record_from(fields: Mapping[Any, Any], details: Mapping[str, Any]) -> Record:
    """A record out of any mapping that has its columns. An empty name reads as none."""
    columns = {name: fields.get(name) or None for name in COLUMNS}
    return cast(Record, {**columns, "text": fields["text"], "tags": fields["tags"], **details})


def record_of(item: Item) -> Record:
    """The record that an item will become."""
    scope, project = scope_of(item["tags"])
    stated_at = item.get("captured_at") or timestamp(time.time())
    derived = {"id": record_id(item["client_id"]), "scope": scope, "project": project}
    return record_from(
        {"kind": "note", **item, **derived, "stated_at": stated_at, "created_at": stated_at}, details_of(item)
    )


def item_of(record: Record) -> Item:
    """The item that puts a record in another brain as it is."""
    shared = {name: value for name, value in record.items() if name in _SHARED_WITH_ITEMS}
    return cast(Item, {**shared, **details_of(record), "captured_at": record["stated_at"], "restored": True})


def trusted_time(stamp: str) -> str:
    """Gives a record's time for sorting. One from the future was left by a wrong clock, and counts as the oldest."""
    return stamp if stamp <= timestamp(time.time() + _CLOCKS_DIFFER_BY) else ""


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, at a fixed width so that it sorts as text."""
    whole, millis = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{millis:03d}Z"
