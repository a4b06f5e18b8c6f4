"""A user's own correction of a record, and a client's upkeep of its details."""

from typing import Any, cast

from sqlalchemy import Connection

from atlaso.brain.memories import changing, drafts, forgetting, purging, rows
from atlaso.brain.memories.quoting import WithdrawnRow
from atlaso.brain.memories.requests import Edit
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import BadInput
from atlaso.forgetting import mentions
from atlaso.records import MAX_TEXT, details_of


def apply(conn: Connection, retrieval: Retrieval, row: Row, request: Edit, now: str) -> Row:
    scope = request.scope or ("project" if request.project else row["scope"])
    project = (request.project or row["project"]) if scope == "project" else None
    if request.scope == "project" and not project:
        raise BadInput("project: is needed to move a personal memory into a project")
    if len(request.text or "") > MAX_TEXT:
        raise BadInput(f"text: is longer than {MAX_TEXT:,} characters; shorten it")
    changes: dict[str, Any] = {
        "text": row["text"] if request.text is None else drafts.storable_text(request.text),
        "kind": request.kind or row["kind"],
        "scope": scope,
        "project": project,
        "tags": drafts.with_scope(row["tags"], scope, project),
        "replaced_by": None if "replaced_by" in request.model_fields_set else row["replaced_by"],
    }
    details = cast(dict[str, Any], details_of(row["details"] | drafts.amendments(request.details)))
    is_brought_back = "replaced_by" in request.model_fields_set
    if is_brought_back and "replaced_on" not in request.details:
        details.pop("replaced_on", None)
    is_back_on_a_branch = is_brought_back and ("replaced_on" in request.details or "replaced_on" in row["details"])
    # Details alone are upkeep, and not the user's word.
    if all(row[name] == value for name, value in changes.items()) and not is_back_on_a_branch:
        return row if details == row["details"] else changing.rewrite(conn, retrieval, row, {"details": details})
    details["edited_at"] = now
    if changes["text"] != row["text"]:
        said_of_the_old_text = {"missing": [], "moved": [], **mentions.labels_after_edit(details, changes["text"])}
        details = dict(details_of(details | said_of_the_old_text))
    if not mentions.is_history(row):  # the user has made it their own
        details.pop("mentions", None)
    if changes["kind"] in ("note", "rule") and any(changes[name] != row[name] for name in ("text", "kind")):
        details["writer"] = "user"
        changes["tags"] = ["source:user" if tag == "source:agent" else tag for tag in changes["tags"]]
    edited = changing.rewrite(conn, retrieval, row, {**changes, "details": details, "edited": True})
    if changes["text"] != row["text"]:
        purging.owe(conn)
        forgetting.ban_imports(conn, row["user_id"], [row])
        forgetting.withdraw(conn, retrieval, row["user_id"], [WithdrawnRow(row, changes["text"])], now)
        if merged := forgetting.merged_from(conn, row["user_id"], [row], changes["text"]):
            forgetting.remove(conn, retrieval, row["user_id"], merged)
            return rows.one(conn, row["user_id"], row["id"])  # it is in force again
    return edited
