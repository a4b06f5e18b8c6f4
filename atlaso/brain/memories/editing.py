"""A user's own correction of a record."""

from typing import Any

from sqlalchemy import Connection

from atlaso.brain.memories import changing, drafts, forgetting, purging
from atlaso.brain.memories.requests import Edit
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.domain.terms import query_terms
from atlaso.errors import BadInput


def apply(conn: Connection, retrieval: Retrieval, row: Row, request: Edit) -> Row:
    scope = request.scope or ("project" if request.project else row["scope"])
    project = (request.project or row["project"]) if scope == "project" else None
    if request.scope == "project" and not project:
        raise BadInput("project: is needed to move a personal memory into a project")
    changes: dict[str, Any] = {
        "text": row["text"] if request.text is None else drafts.storable_text(request.text),
        "kind": request.kind or row["kind"],
        "scope": scope,
        "project": project,
        "tags": drafts.with_scope(row["tags"], scope, project),
        "replaced_by": None if "replaced_by" in request.model_fields_set else row["replaced_by"],
    }
    if all(row[name] == value for name, value in changes.items()):
        return row
    if changes["text"] != row["text"]:
        purging.owe(conn)
    if _summary_repeats_old_text(conn, row, changes["text"]):
        forgetting.remove_summaries(conn, retrieval, row["user_id"], [row["session"]])
    return changing.rewrite(conn, retrieval, row, {**changes, "edited": True})


def _summary_repeats_old_text(conn: Connection, row: Row, new_text: str) -> bool:
    """Words that an edit took out must not live on in the session's summary; but a mended typo need not cost it."""
    if not row["session"] or row["kind"] == "summary":
        return False
    taken_out = set(query_terms(row["text"])) - set(query_terms(new_text))
    summaries = forgetting.summaries_of(conn, row["user_id"], [row["session"]]) if taken_out else []
    return any(taken_out.intersection(query_terms(summary["text"])) for summary in summaries)
