"""One typed method for each route of the brain. A reply of another shape is passing trouble, never data."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, Unpack, cast
from urllib.parse import quote

import httpx

from atlaso.auth import replies
from atlaso.binding.accepting import Proposal
from atlaso.recall.eligibility import Situation
from atlaso.records import (
    ALL_BANKS,
    COLUMNS,
    HeldBack,
    Item,
    Kind,
    Record,
    Scope,
    checked_details,
    one_line,
    record_from,
    timestamp,
    week,
)
from atlaso.records.shares import Share
from atlaso.records.visibility import Move
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub_stored

Fields = dict[str, Any]
Send = Callable[..., Fields]  # (method, path, **options of httpx), on some credential

_NEVER_EMPTY = ("id", "text", "kind", "scope", "stated_at", "created_at")


class RecallOptions(TypedDict, total=False):
    project: str
    session: str
    branch: str | None
    package: str | None
    mode: Literal["inject", "search"]
    limit: int
    budget: str
    max_tokens: int
    exclude: list[str]
    explain: bool


class SearchFilters(TypedDict, total=False):
    all_projects: bool
    kinds: list[Kind]
    tags: list[str]
    tool: str | None
    session: str | None
    since: str | None
    until: str | None
    order: Literal["relevance", "newest", "oldest"]


class EditFields(TypedDict, total=False):
    text: str | None
    kind: Kind | None
    scope: Scope | None
    project: str | None


class HealthReply(TypedDict):
    deposit_count: int
    pending: int
    embedding: NotRequired[dict[str, str]]


class CleanupReply(TypedDict):
    removed: int
    freed_bytes: int


class Reviewed(TypedDict):
    record: Record
    reason: str
    proposal: Proposal | None


class Me(NamedTuple):
    user_id: str
    device_id: str
    name: str


class RecallReply(NamedTuple):
    records: list[Record]
    held_back: list[HeldBack]


class Results(NamedTuple):
    records: list[Record]
    has_more: bool = False


class Digest(NamedTuple):
    text: str
    records: list[Record]


class Receipt(NamedTuple):
    """What became of one item. The default is for an item that the reply does not name."""

    status: str = ""
    id: str = ""
    reason: str = ""
    text: str = ""  # as it was stored
    kept: Mapping[str, str] = {}  # the notes that it was to replace and may not, each with the reason


class TeamHead(NamedTuple):
    id: str
    name: str
    head: int  # how far its feed has come


class Feed(NamedTuple):
    records: list[Record]
    forgotten: list[str]
    expired: list[str]
    next_cursor: int
    has_more: bool
    epoch: str
    mark: str | None
    moves: list[Move]
    revoked_tools: dict[str, float]  # each with the seconds since
    teams: list[TeamHead]


class BrainApi:
    def __init__(self, send: Send, bank: str | None = None, *, may_mismatch: bool = False) -> None:
        """Reads look in `bank`; None is the default bank. A brain that `may_mismatch` is checked before each change."""
        self._send, self._bank, self._may_mismatch = send, bank, may_mismatch

    @classmethod
    def on_token(cls, http: httpx.Client, token: str) -> "BrainApi":
        headers = replies.bearer(token)
        return cls(partial(replies.request, http, headers=headers))

    def me(self) -> Me:
        reply = self._call("GET", "/v1/me")
        if not all(replies.is_token(reply.get(name)) for name in ("user_id", "device_id")):
            raise replies.unexpected()
        return Me(reply["user_id"], reply["device_id"], one_line(str(reply.get("name") or "")))

    def mint(self, tool: str) -> str:
        token = self._call("POST", "/v1/device/exchange", {"tool": tool}).get("token")
        if not replies.is_token(token):
            raise replies.unexpected()
        return str(token)

    def revoke_tool(self, device_id: str, tool: str) -> None:
        self._call("DELETE", f"/v1/devices/{_segment(device_id)}/tools/{_segment(tool)}")

    def health(self) -> HealthReply:
        return cast(HealthReply, self._read("GET", "/v1/health"))

    def store(self, items: Sequence[Item], *, are_recent: bool = False) -> dict[str, Receipt]:
        """Gives receipts by `client_id`. If they `are_recent`, the brain corrects their times for a wrong clock."""
        fields = {"items": items, "sent_at": _now() if are_recent else None}
        results = _objects_in(self._write("POST", "/v1/memories/batch", fields), "results")
        return {str(result.get("client_id")): _receipt(result) for result in results}

    def changes(self, since: int, limit: int, mark: str | None) -> Feed:
        return self._feed("/v1/memories/sync", {"since": since, "limit": limit, "bank": ALL_BANKS, "mark": mark})

    def team_changes(self, team: str, since: int, limit: int) -> Feed:
        return self._feed(f"/v1/teams/{_segment(team)}/sync", {"since": since, "limit": limit})

    def _feed(self, path: str, fields: Mapping[str, object]) -> Feed:
        page: Fields = {"teams": [], "moves": [], "revoked_tools": {}, **self._call("GET", path, fields)}
        gone, teams, revoked = _objects_in(page, "tombstones"), _objects_in(page, "teams"), page["revoked_tools"]
        if not isinstance(revoked, dict) or not all(isinstance(ago, int | float) for ago in revoked.values()):
            raise replies.unexpected()
        if not all(isinstance(seq, int) for seq in (page.get("next_cursor"), *(team.get("head") for team in teams))):
            raise replies.unexpected()
        return Feed(
            records=_records_in(page, "deposits"),
            forgotten=[str(tombstone.get("id")) for tombstone in gone if not tombstone.get("expired")],
            expired=[str(tombstone.get("id")) for tombstone in gone if tombstone.get("expired")],
            next_cursor=page["next_cursor"],
            has_more=bool(page.get("has_more")),
            epoch=str(page.get("epoch")),
            mark=str(page.get("mark") or "") or None,
            moves=[_move(fields) for fields in _objects_in(page, "moves")],
            revoked_tools=revoked,
            teams=[TeamHead(str(team.get("id")), str(team.get("name")), team["head"]) for team in teams],
        )

    def recall(self, query: str, **options: Unpack[RecallOptions]) -> RecallReply:
        reply = self._read("POST", "/v1/recall", {"q": query, **options})
        held_back = [
            HeldBack(id=str(entry.get("id")), score=entry["score"], reason=str(entry.get("reason")))
            for entry in _objects_in({"held_back": [], **reply}, "held_back")
            if isinstance(entry.get("score"), int | float)
        ]
        return RecallReply(_records_in(reply), held_back)

    def briefing(self, project: str, situation: Situation, max_tokens: int) -> list[Record]:
        fields = {"project": project, **situation._asdict(), "max_tokens": max_tokens}
        return _records_in(self._read("GET", "/v1/ambient", fields))

    def search(self, query: str | None, project: str, filters: SearchFilters, limit: int, offset: int = 0) -> Results:
        fields = {"q": query, "project": project, **filters, "limit": limit, "offset": offset}
        reply = self._read("POST", "/v1/search", fields)
        return Results(_records_in(reply), bool(reply.get("has_more")))

    def get(self, ids: Sequence[str], *, fetch: bool = False) -> list[Record]:
        return _records_in(self._read("POST", "/v1/memories/get", {"ids": ids, "fetch": fetch}))

    def timeline(self, id_: str, before: int, after: int) -> list[Record]:
        fields = {"before": before, "after": after}
        return _records_in(self._read("GET", f"/v1/memories/{_segment(id_)}/timeline", fields))

    def reflect(self, topic: str, project: str, limit: int) -> Digest:
        reply = self._read("POST", "/v1/reflect", {"q": topic, "project": project, "limit": limit})
        return Digest(str(reply.get("digest") or ""), _records_in(reply))

    def review(self, project: str, *, new: bool) -> list[Reviewed]:
        entries = _objects_in(self._read("GET", "/v1/review", {"project": project, "new": new}), "results")
        return [
            Reviewed(record=_as_record(entry), reason=str(entry.get("reason")), proposal=entry.get("proposal"))
            for entry in entries
        ]

    def stats(self) -> Fields:
        return self._call("GET", "/v1/stats", {"bank": self._bank or ALL_BANKS})

    def send_counts(self, counter: str, days: Sequence[week.Day]) -> None:
        self._call("POST", "/v1/counts", {"counter": counter, "days": days})

    def this_week(self) -> list[week.Day]:
        days = _objects_in(self._call("GET", "/v1/counts"), "days")
        if not all(isinstance(day.get(name), int) for day in days for name in week.LABELS):
            raise replies.unexpected()
        return [{**day, "day": one_line(str(day.get("day")))} for day in days]

    def projects(self) -> list[Fields]:
        return _objects_in(self._call("GET", "/v1/projects", {"bank": self._bank or ALL_BANKS}), "projects")

    def move_project(self, source: str, target: str, *, lasting: bool) -> int:
        fields = {"source": source, "target": target, "lasting": lasting}
        return int(self._write("POST", "/v1/projects/move", fields).get("moved") or 0)

    def set_branch_fate(self, project: str, branch: str, fate: str) -> None:
        self._write("POST", "/v1/projects/branch", {"project": project, "branch": branch, "fate": fate})

    def edit(self, id_: str, **changes: Unpack[EditFields]) -> Record:
        return _as_record(self._write("PATCH", f"/v1/memories/{_segment(id_)}", changes))

    def amend(self, id_: str, details: Mapping[str, object]) -> Record:
        """Merges details into a record's own, as upkeep and not as its user's edit. An empty value removes one."""
        return _as_record(self._write("PATCH", f"/v1/memories/{_segment(id_)}", {"details": details}))

    def bring_back(self, id_: str, replaced_on: Sequence[str]) -> Record:
        """Puts a replaced note in force again as its user's choice, but for the branches in `replaced_on`."""
        fields = {"replaced_by": None, "details": {"replaced_on": replaced_on}}
        self._confirm_protocol()
        return _as_record(self._send("PATCH", f"/v1/memories/{_segment(id_)}", json=fields))

    def forget(self, target: Mapping[str, object]) -> list[str]:
        """`target` is `ids`, or a `session` or a `project` with its `bank` and `until`.

        A merged note takes its originals along only if `target` says so. When a device repeats a forget, the merged
        note may have gone for the sake of one original, and the others must stay.
        """
        fields = {"with_originals": False, **target, "even_unknown": True, "sent_at": _now()}
        forgotten = self._write("POST", "/v1/memories/forget", fields).get("forgotten")
        if not isinstance(forgotten, list):
            raise replies.unexpected()
        return forgotten

    def settle_mentions(self, erase: Sequence[str], keep: Sequence[str]) -> None:
        self._write("POST", "/v1/mentions", {"erase": erase, "keep": keep})

    def has_traces(self) -> bool:
        return bool(self._call("GET", "/v1/traces", {}).get("traces"))

    def cleanup(
        self, observation_days: int | None, episode_days: int | None, *, dry_run: bool, compact: bool
    ) -> CleanupReply:
        """None keeps that kind for good. `compact` also gives the disk space back, for which other writers wait."""
        now, days = time.time(), {"observations_before": observation_days, "episodes_before": episode_days}
        fields = {name: timestamp(0 if kept is None else max(now - kept * 86_400, 0)) for name, kept in days.items()}
        options = {"sent_at": timestamp(now), "dry_run": dry_run, "compact": compact}
        return cast(CleanupReply, self._write("POST", "/v1/cleanup", {**fields, **options}))

    def teams(self) -> list[Fields]:
        return _objects_in(self._call("GET", "/v1/teams"), "teams")

    def shares(self) -> list[Share]:
        found = _objects_in(self._call("GET", "/v1/shares"), "shares")
        return [cast(Share, {name: one_line(str(one.get(name))) for name in Share.__annotations__}) for one in found]

    def share(self, team: str, ids: Sequence[str]) -> dict[str, str]:
        """Gives each note's state, `shared` or `waiting`, by its id."""
        return dict(self._write("POST", f"/v1/teams/{_segment(team)}/share", {"ids": ids}).get("states", {}))

    def share_automatically(self, team: str, project: str, on: bool) -> None:
        self._write("POST", f"/v1/teams/{_segment(team)}/auto", {"project": project, "on": on})

    def unshare(self, ids: Sequence[str], team: str | None) -> list[str]:
        return list(self._write("POST", "/v1/memories/unshare", {"ids": ids, "team": team}).get("unshared", ()))

    def hide(self, ids: Sequence[str], on: bool) -> list[str]:
        return list(self._write("POST", "/v1/memories/hide", {"ids": ids, "on": on}).get("ids", ()))

    def _write(self, method: str, path: str, fields: Mapping[str, object]) -> Fields:
        self._confirm_protocol()
        return self._call(method, path, fields)

    def _confirm_protocol(self) -> None:
        """A brain that knows of no protocol number would carry a change out, and only its reply would give it away."""
        if self._may_mismatch:
            self._call("GET", "/v1/me")

    def _read(self, method: str, path: str, fields: Mapping[str, object] = {}) -> Fields:
        return self._call(method, path, {"bank": self._bank, "teams": True, **fields})

    def _call(self, method: str, path: str, fields: Mapping[str, object] = {}) -> Fields:
        given = {name: value for name, value in fields.items() if value is not None}
        return self._send(method, path, **{"params" if method in ("GET", "DELETE") else "json": given})


def _receipt(result: Fields) -> Receipt:
    status, id_, reason, text = (str(result.get(name) or "") for name in ("status", "id", "reason", "text"))
    kept = result.get("kept")
    return Receipt(status, id_, reason, text, kept if isinstance(kept, dict) else {})


def _now() -> str:
    return timestamp(time.time())


def _move(fields: Fields) -> Move:
    source, target, at = (str(fields.get(name)) for name in ("source", "target", "at"))
    return Move(source=source, target=target, at=at, lasting=fields.get("lasting") is True)


def _segment(text: str) -> str:
    return quote(text, safe="")


def _objects_in(reply: Fields, field: str) -> list[dict[str, Any]]:
    found = reply.get(field)
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise replies.unexpected()
    return found


def _records_in(reply: Fields, field: str = "results") -> list[Record]:
    return [_as_record(fields) for fields in _objects_in(reply, field)]


def _as_record(fields: Fields) -> Record:
    tags = fields.get("tags")
    texts = [fields.get(name) or (None if name in _NEVER_EMPTY else "") for name in COLUMNS if name != "tags"]
    if not isinstance(tags, list) or not all(isinstance(value, str) for value in (*texts, *tags)):
        raise replies.unexpected()
    try:
        details = checked_details(fields, valid_unicode)
    except ValueError:
        raise replies.unexpected() from None
    record = record_from(fields, details)
    record["client_id"] = record["client_id"] or record["id"]
    record["text"] = scrub_stored(valid_unicode(record["text"]))  # it may predate a pattern, or be another client's
    if isinstance(fields.get("score"), int | float):
        record["score"] = fields["score"]
    return record
