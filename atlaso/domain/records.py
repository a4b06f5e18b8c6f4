"""The shapes that cross the wire, and their limits.

They are typed dictionaries and named tuples because hooks load this module, and `dataclasses` is slow to import.
"""

import time
from hashlib import blake2b
from typing import Literal, NotRequired, TypedDict

Kind = Literal["note", "rule", "observation", "summary"]
Scope = Literal["personal", "project"]

KINDS: tuple[Kind, ...] = ("note", "rule", "observation", "summary")
TOOLS = ("cursor", "claude-code", "codex", "cline", "gemini", "opencode")
EMBEDDED = "atlaso:embedded"
ALL_BANKS = "*"
NO_PROJECT = "no-workspace"  # the project of a chat that has no folder open

MAX_BATCH = 100
MAX_FORGET = 1_000  # ids in one request
MAX_TEXT = 8_000
MAX_QUERY = 4_000
MAX_TAGS = 32
MAX_NAME = 300  # a tag, project, bank, session or client_id


class Record(TypedDict):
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


class Item(TypedDict):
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


class HeldBack(TypedDict):
    """A near miss of a recall, and why it was not injected."""

    id: str
    score: float
    reason: str


def digest(*parts: object) -> str:
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=16).hexdigest()


def record_id(client_id: str) -> str:
    """A record's id follows from its `client_id`, so it is known offline and survives export and import."""
    bits = int(digest(client_id), 16)
    return "".join("0123456789abcdefghjkmnpqrstvwxyz"[bits >> shift & 31] for shift in range(0, 60, 5))


def summary_client_id(tool: str, session: str) -> str:
    return digest(tool, session, "summary")


def scope_tags(scope: Scope, project: str | None) -> list[str]:
    return ["scope:project", f"project:{project}"] if scope == "project" and project else [f"scope:{scope}"]


def scope_of(tags: list[str]) -> tuple[Scope, str | None]:
    """The inverse of `scope_tags`. Tags that contradict each other mean `project`, so that nothing leaks."""
    project = next((tag.removeprefix("project:") for tag in tags if tag.startswith("project:")), None)
    return ("project", project or None) if "scope:project" in tags else ("personal", None)


def record_of(item: Item) -> Record:
    """The record that an item will become."""
    scope, project = scope_of(item["tags"])
    stated_at = item.get("captured_at") or timestamp(time.time())
    return Record(
        id=record_id(item["client_id"]),
        client_id=item["client_id"],
        text=item["text"],
        kind=item.get("kind", "note"),
        scope=scope,
        project=project,
        bank=item.get("bank"),
        tool=item.get("tool"),
        session=item.get("session"),
        tags=item["tags"],
        stated_at=stated_at,
        created_at=stated_at,
        replaced_by=item.get("replaced_by"),
    )


def item_of(record: Record) -> Item:
    """The item that puts a record in another brain as it is."""
    return Item(
        client_id=record["client_id"],
        text=record["text"],
        kind=record["kind"],
        tags=record["tags"],
        bank=record["bank"],
        tool=record["tool"],
        session=record["session"],
        captured_at=record["stated_at"],
        restored=True,
        replaced_by=record["replaced_by"],
    )


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, at a fixed width so that it sorts as text."""
    whole, millis = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{millis:03d}Z"
