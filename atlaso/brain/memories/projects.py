"""Changes to a whole project or branch. Each function runs in a transaction that holds the user's feed lock."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Text, delete, insert, or_, select, type_coerce, update

from atlaso.brain.db.schema import memories, project_moves
from atlaso.brain.memories import changing, drafts, rows
from atlaso.brain.memories.requests import BranchFate, MoveProject
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.records import RETIRED, details_of
from atlaso.records.visibility import Move, moved_bank

m, moves = memories.c, project_moves.c


def moves_of(conn: Connection, user_id: str) -> list[Move]:
    query = select(moves.source, moves.target, moves.at, moves.lasting).where(moves.user_id == user_id)
    return [
        Move(source=a, target=b, at=at, lasting=lasting) for a, b, at, lasting in conn.execute(query.order_by(moves.at))
    ]


def note_move(conn: Connection, user_id: str, request: MoveProject, now: str) -> None:
    """Earlier moves are kept pointing at where their memories now are, so that none forms a chain or a circle."""
    source, target, own = request.source, request.target, moves.user_id == user_id
    conn.execute(delete(project_moves).where(own, moves.source == target, moves.lasting | (moves.target == source)))
    conn.execute(update(project_moves).where(own, moves.target == source).values(target=target))
    same = (own, moves.source == source, moves.target == target)
    if not conn.execute(update(project_moves).where(*same).values(lasting=moves.lasting | request.lasting)).rowcount:
        conn.execute(insert(project_moves).values(user_id=user_id, at=now, **request.model_dump()))


def move(conn: Connection, retrieval: Retrieval, chunk: Sequence[Row], request: MoveProject) -> None:
    for row in chunk:
        place = {"project": request.target, "bank": moved_bank(row["bank"], request.source, request.target)}
        tags = drafts.with_scope(row["tags"], "project", request.target)
        changing.rewrite(conn, retrieval, row, {**place, "tags": tags})


def apply_fate(conn: Connection, retrieval: Retrieval, user_id: str, request: BranchFate, now: str) -> int:
    """A merged branch's notes hold everywhere, and so does what they replaced. Gives the number of records changed."""
    on_a_branch = or_(*(type_coerce(m.details, Text).contains(f'"{name}"') for name in ("branch", "replaced_on")))
    in_project = m.user_id == user_id, m.project == request.project
    query = select(memories).where(*in_project, m.kind.in_(("note", "episode", "summary")), on_a_branch)
    changed = 0
    for row in conn.execute(query).mappings().all():
        changes = _after(conn, row, request, now)
        if any(row[name] != value for name, value in changes.items()):
            changing.rewrite(conn, retrieval, row, changes)
            changed += 1
    return changed


def _after(conn: Connection, row: Row, request: BranchFate, now: str) -> dict[str, Any]:
    details, changes = dict(row["details"]), {}
    if details.get("branch") == request.branch:
        if request.fate == "merged" and row["kind"] == "note":  # a chat goes on saying where it took place
            details["branch"] = ""
        details["abandoned_at"] = details.get("abandoned_at", now) if request.fate == "abandoned" else ""
    here = [entry for entry in details.get("replaced_on", []) if entry.partition(" ")[0] == request.branch]
    if here and request.fate == "merged":
        details["replaced_on"] = [entry for entry in details["replaced_on"] if entry not in here]
        successor = here[-1].partition(" ")[2]
        if successor == RETIRED or rows.by_ids(conn, row["user_id"], [successor]):  # or it was forgotten since
            changes["replaced_by"] = row["replaced_by"] or successor
    return {**changes, "details": details_of(details)}
