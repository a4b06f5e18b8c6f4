"""Operations that look back: at sessions, at where a memory came from, and at what agents were given."""

from typing import Any, TypedDict

from atlaso.daemon.operations.request import Request, bounded
from atlaso.errors import NotFound
from atlaso.recall.summary import title
from atlaso.records import UNFINISHED, Record, episodes

MOST_SESSIONS = 1_000


class Chat(TypedDict):
    session: str
    tool: str | None
    project: str | None
    first_at: str
    last_at: str
    notes: int
    episodes: int
    about: str
    unfinished: bool


class Provenance(TypedDict):
    record: Record
    sources: list[Record]  # the episodes that it rests on, less those that are gone
    replaced: list[Record]  # newest first, through every step
    successor: Record | None
    cited_by: list[Record]


def sessions(request: Request, limit: int, all_projects: bool) -> list[Chat]:
    """From the local copy, the latest first."""
    bounded(limit, "limit", 1, MOST_SESSIONS)
    request.catch_up()
    copy, view = request.local_copy, request.view._replace(all_projects=all_projects)
    return [_chat(copy.in_session(view._replace(all_projects=True), id_)) for id_ in copy.latest_sessions(view, limit)]


def session(request: Request, id_: str) -> list[Record]:
    """Its records, oldest first. Empty if no session has that id."""
    request.catch_up()
    view = request.view._replace(all_projects=True)
    return request.local_copy.in_session(view, request.full_session(id_) or "")


def provenance(request: Request, id_: str) -> Provenance:
    request.catch_up()
    copy, id_ = request.local_copy, request.full_ids([id_])[0]
    found = copy.get([id_]) or [unsent for unsent in request.outbox.records() if unsent["id"] == id_]
    if not found:
        raise NotFound(f"no memory has the id {id_}; `atlaso search` shows ids")
    record, step = found[0], found
    replaced: dict[str, Record] = {}
    while step:
        earlier = copy.replaced_by([each["id"] for each in step])
        step = [each for each in earlier if each["id"] != id_ and each["id"] not in replaced]
        replaced |= {each["id"]: each for each in step}
    return Provenance(
        record=record,
        sources=copy.get(record.get("sources", [])),
        replaced=sorted(replaced.values(), key=lambda each: each["stated_at"], reverse=True),
        successor=next(iter(copy.get([record["replaced_by"] or ""])), None),
        cited_by=copy.citing(id_) if record["kind"] == "episode" else [],
    )


def injections(request: Request, limit: int) -> list[dict[str, Any]]:
    """The journal names notes by id alone, so their texts are looked up."""
    store, account = request.store, request.account
    found: list[Any] = store.journal.injections(account.key)[:limit]
    entries = [entry for injection in found for entry in (*injection["given"], *injection["held_back"])]
    records = [
        *store.local_copy(account).get([entry["id"] for entry in entries]),
        *store.outbox(account).unsent_notes(()),
    ]
    texts = {record["id"]: record["text"] for record in records}
    for entry in entries:
        entry["text"] = texts.get(entry["id"])
    return found


def _chat(records: list[Record]) -> Chat:
    of_kind = {kind: [r for r in records if r["kind"] == kind] for kind in ("note", "episode", "summary")}
    openings = [
        *(title(summary["text"]) for summary in of_kind["summary"]),
        *(episodes.split(episode["text"]).user for episode in of_kind["episode"]),
        records[0]["text"],
    ]
    return Chat(
        session=records[0]["session"] or "",
        tool=records[0]["tool"],
        project=next(filter(None, (record["project"] for record in records)), None),
        first_at=records[0]["stated_at"],
        last_at=records[-1]["stated_at"],
        notes=len(of_kind["note"]),
        episodes=len(of_kind["episode"]),
        about=next(filter(None, openings)),
        unfinished=any(UNFINISHED in summary["tags"] for summary in of_kind["summary"]),
    )
