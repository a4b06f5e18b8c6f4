"""A memory's fields, tags and id, declared once for the client, the wire and the brain, and their limits.

Records are typed dictionaries because hooks load this module, and `dataclasses` is slow to import.
"""

import os
import re
import time
from _blake2 import blake2b  # hashlib would load OpenSSL, which a hook has no time for
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from atlaso.errors import BadInput

Fields = Mapping[str, Any]  # a record, an item, or a row of the brain's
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

# Client and brain state this number in a header. It goes up when one would misread what the other sends.
PROTOCOL = 2
PROTOCOL_HEADER = "X-Atlaso-Protocol"

_CLOCKS_DIFFER_BY = 3_600  # seconds, at most, between devices whose clocks are right

ID_LENGTH = 12
SHORT_ID = 6  # characters of an id that a line shows
SHORTEST_PREFIX = 4  # characters of an id that a user must type
MAX_BATCH = 100
MAX_FORGET = 1_000  # ids in one request
MAX_TEXT = 8_000
MAX_QUERY = 4_000
MAX_TAGS = 32
MAX_NAME = 300  # a tag, project, bank, session, client_id, or one value of a detail
MAX_DETAIL_ENTRIES = 50

# The tags that atlaso sets and acts on. A user's own must not pass for one of them.
MANUAL = "manual"  # stored on purpose, and so never folded into another note
TRANSCRIPT = "transcript"  # a whole turn, kept with `capture = "full"`
FAILED = "failed"  # an observation of a failure
UNFINISHED = "unfinished"  # a summary that leaves work to do
COMMIT = "from:git"  # a note made from a commit
CLAUDE_MEM = "from:claude-mem"  # a note from that program's database
SAVED_HERE = "source:this-chat"  # on an item that `confirms` an agent's note only to name the chat that saved it
STATEMENT = "source:statement"  # a note that holds what the user said is to hold from now on
SCRIPT = "source:script"  # from a turn that a script began, and not a person
IMPORTED = "from:import"  # a note from a commit, a document or another memory; it replaces nothing

_RESERVED = (MANUAL, TRANSCRIPT, FAILED, UNFINISHED, COMMIT, CLAUDE_MEM, IMPORTED)
_RESERVED_PREFIXES = ("scope:", "project:", "polarity:", "source:", "action:")

# There is one tool for each module in `atlaso/hosts`, so adding a file there adds a tool.
_HOST_FILES = os.listdir(os.path.join(os.path.dirname(os.path.dirname(__file__)), "hosts"))
_HOSTS = {file.removesuffix(".py") for file in _HOST_FILES} - {"base", "assets"}
TOOLS = tuple(sorted(name.replace("_", "-") for name in _HOSTS if name.isidentifier() and name[0] != "_"))

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)


class Details(TypedDict, total=False):
    """What may be known of a memory. A field added here is stored, synced and exported with no other change."""

    type: NoteType
    writer: Writer
    subject: str  # a few words, by which a briefing lists it
    applies: Applies  # in every chat, or when its subject comes up
    triggers: list[str]  # phrases that show that its subject has come up
    on_commands: list[str]  # it is given when the agent runs one of these
    blocks: list[str]  # of a rule: the commands that it stops; see `binding.rules`
    protects: list[str]  # and the globs of the files that may not be edited
    lifted_until: str  # it stops nothing before this time
    proposed: Literal["repeated", "banned", "imported"]  # why it is offered to its user as a rule
    would_block: list[str]  # if they accept it
    would_protect: list[str]
    sources: list[str]  # the ids of the episodes that it rests on
    quotes: list[str]  # "EPISODE KEY", for each sentence that it rests on; see `forgetting.quotes`
    mentions: list[str]  # its sentences that resemble a withdrawn note, and so are not given
    merged: list[str]  # the ids of the notes that a tidying made it from
    files: list[str]  # from the repository's root
    commands: list[str]
    failures: list[str]  # the commands that still failed when an episode ended, each with the line that says why
    commits: list[str]  # each a hash and a message; of a note from a commit, the hash alone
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
    forget_at: str  # when the brain will forget it, unless the user undoes its drop in Review
    loaded_by: list[str]  # the tools that read it from a file of their own, and so are not given it
    imported_from: list[str]  # the files that say it; see `notes.sources`
    unsaid_by: str  # the last of those, once it no longer says it
    unsaid_at: str  # when it was retired for that reason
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
    replaces: NotRequired[list[str]]  # the ids of notes that it makes untrue; see `records.authority`
    # With one of these the item is not stored. It speaks for or against the note with that id.
    confirms: NotRequired[str]
    retires: NotRequired[str]
    rebinds: NotRequired[str]  # makes it a rule with this item's `blocks`, `protects` and `lifted_until`


class HeldBack(TypedDict):
    """A near miss of a recall, and why it was not injected."""

    id: str
    score: float
    reason: str


# Each has a column in the brain and in the local copy. The details share one, as JSON.
COLUMNS = tuple(name for name in Record.__annotations__ if name in Record.__required_keys__)
DETAILS = tuple(Details.__annotations__)
TOLD_BY_A_SOURCE = ("imported_from", "loaded_by", "type", "subject", "applies", "triggers")  # anew, at each import
_SHARED_WITH_ITEMS = tuple(name for name in COLUMNS if name in Item.__annotations__)


def details_of(fields: Fields) -> Details:
    return cast(Details, {name: fields[name] for name in DETAILS if fields.get(name)})


def checked_details(fields: Fields, clean: Callable[[str], str] = str) -> Details:
    """Gives the details among fields from outside, each text passed through `clean`. Raises ValueError."""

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
            entries = dict.fromkeys(text(name, entry) for entry in value)
            checked[name] = [entry for entry in entries if entry]
        elif shape is int:
            if not isinstance(value, int) or not 0 < value < 2**31:
                raise ValueError(f"{name}: must be a whole number")
            checked[name] = value
        elif get_args(shape):
            checked[name] = text(name, value).lower()
            if checked[name] not in get_args(shape):
                raise ValueError(f"{name}: must be one of {', '.join(get_args(shape))}")
        else:
            checked[name] = text(name, value)
    return details_of(checked)


def writer_of(record: Fields) -> Writer:
    """A record from before writers were named shows its own by how it was stored."""
    if record.get("writer"):
        return cast(Writer, record["writer"])
    if record["kind"] == "rule":
        return "user"
    if MANUAL in record["tags"] and TRANSCRIPT not in record["tags"]:
        return "agent" if record["tool"] else "user"
    return "gate"


def is_change(item: Fields) -> bool:
    """Says whether an item only confirms, retires or rebinds a note, and so will never be a record."""
    return bool(item.get("confirms") or item.get("retires") or item.get("rebinds"))


def replacement(record: Record) -> str:
    """Says in words what became of it; empty while it holds."""
    successor = record["replaced_by"] or ""
    return successor if successor in ("", RETIRED) else f"replaced by {successor}"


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


def record_from(fields: Mapping[Any, Any], details: Fields) -> Record:
    """Makes a record out of any mapping that has its columns. An empty name reads as none."""
    columns = {name: fields.get(name) or None for name in COLUMNS}
    return cast(Record, {**columns, "text": fields["text"], "tags": fields["tags"], **details})


def record_of(item: Item) -> Record:
    """Gives the record that an item will become."""
    scope, project = scope_of(item["tags"])
    stated_at = item.get("captured_at") or timestamp(time.time())
    derived = {"id": record_id(item["client_id"]), "scope": scope, "project": project}
    return record_from(
        {"kind": "note", **item, **derived, "stated_at": stated_at, "created_at": stated_at}, details_of(item)
    )


def item_of(record: Record) -> Item:
    """Gives the item that puts a record in another brain as it is."""
    shared = {name: value for name, value in record.items() if name in _SHARED_WITH_ITEMS}
    return cast(Item, {**shared, **details_of(record), "captured_at": record["stated_at"], "restored": True})


def trusted_time(stamp: str) -> str:
    """Gives a record's time for sorting. One from the future was left by a wrong clock, and counts as the oldest."""
    return stamp if stamp <= timestamp(time.time() + _CLOCKS_DIFFER_BY) else ""


def timestamp(seconds: float) -> str:
    """Writes ISO 8601 in UTC, at a fixed width so that it sorts as text."""
    whole, millis = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{millis:03d}Z"


def scope_tags(scope: Scope, project: str | None) -> list[str]:
    return ["scope:project", f"project:{project}"] if scope == "project" and project else [f"scope:{scope}"]


def scope_of(tags: list[str]) -> tuple[Scope, str | None]:
    """Reverses `scope_tags`. Tags that contradict each other mean `project`, so that nothing leaks."""
    project = next((tag.removeprefix("project:") for tag in tags if tag.startswith("project:")), None)
    return ("project", project or None) if "scope:project" in tags else ("personal", None)


def is_reserved(tag: str) -> bool:
    tag = "".join(tag.lower().split())
    return tag in _RESERVED or tag.startswith(_RESERVED_PREFIXES)


def is_id_prefix(text: str) -> bool:
    return SHORTEST_PREFIX <= len(text) <= ID_LENGTH and text.isascii() and text.isalnum()


def only_match(prefix: str, matches: Iterable[str]) -> str:
    """Gives the one id among those that begin with `prefix`, or the prefix itself if there is none."""
    found = sorted(set(matches))
    if len(found) > 1 and prefix not in found:
        raise BadInput(f"several ids begin with {prefix}, such as {' and '.join(found[:2])}; give more of it")
    return found[0] if found else prefix


def plain_id(given: str) -> str:
    """Ids are typed and pasted, and one becomes part of a URL."""
    id_ = given.strip().strip("[]`'\"").lower()
    if not (id_.isascii() and id_.replace("-", "").replace("_", "").isalnum() and len(id_) <= 64):
        raise BadInput("that is not a memory's id; `atlaso recall` and `atlaso recent` show ids")
    return id_


def one_line(text: str) -> str:
    """Gives valid Unicode on one line, with nothing in it that a reader cannot see."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    return " ".join(_INVISIBLE.sub("", text.encode(errors="replace").decode()).split())
