"""Devices, and the tokens and revocations of the tools on each.

Every change locks the device's row first, so a mint cannot land after the sign-out or revocation that it raced.
"""

import re
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from atlaso.brain.accounts.tables import SHARED, connections, devices
from atlaso.brain.accounts.tokens import hashed, new_id, new_token
from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput, NotFound
from atlaso.records import one_line, timestamp
from atlaso.records.times import seconds_of

MAX_LABEL = 100
MAX_TOOLS = 64

_TOOL = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")
_ID = re.compile(r"[0-9a-f]{16}")


def tool_name(typed: str) -> str:
    """Any well-formed name will do, since other clients serve tools that ours does not."""
    name = typed.strip().lower()
    if not _TOOL.fullmatch(name):
        raise BadInput("that is no tool name; give up to 40 letters, digits and . _ -")
    return name


def clean_label(typed: str) -> str:
    return "".join(filter(str.isprintable, one_line(typed[: MAX_LABEL * 4])))[:MAX_LABEL] or "Unnamed device"


def is_id(typed: str) -> bool:
    return _ID.fullmatch(typed) is not None


def invalid_token() -> Refusal:
    return Refusal(401, "invalid_token", "the token is unknown, replaced or revoked; run `atlaso connect`")


def tool_revoked(tool: str) -> Refusal:
    return Refusal(403, "tool_revoked", f"{tool} is revoked on this device; run `atlaso connect --tool {tool}`")


def sign_in(
    conn: Connection, user_id: str, token: str, label: str, device_id: str | None, restore_tool: str | None
) -> str:
    """Make `token` the shared token of that device if it is this user's, else of a new one. Gives the device's id."""
    if not (device_id and _lock(conn, user_id, device_id, even_removed=True)):
        device_id, now = new_id(), timestamp(time.time())
        conn.execute(insert(devices).values(id=device_id, user_id=user_id, label=label, created_at=now))
    _set(conn, device_id, SHARED, token_hash=hashed(token))
    if restore_tool:
        conn.execute(update(connections).where(_is(device_id, restore_tool)).values(revoked_at=None))
    return device_id


def issue_token(database: Database, user_id: str, label: str) -> str:
    """Gives the shared token of a new device, with no device flow."""
    token = new_token()
    with database.write() as conn:
        sign_in(conn, user_id, token, clean_label(label), None, None)
    return token


def mint(database: Database, user_id: str, device_id: str, shared_token: str, tool: str) -> str:
    token = new_token()
    with database.write() as conn:
        _lock(conn, user_id, device_id)
        if conn.scalar(select(connections.c.token_hash).where(_is(device_id, SHARED))) != hashed(shared_token):
            raise invalid_token()
        if conn.scalar(select(connections.c.revoked_at).where(_is(device_id, tool))):
            raise tool_revoked(tool)
        _set(conn, device_id, tool, token_hash=hashed(token))
    return token


def revoke_tool(database: Database, user_id: str, device_id: str, tool: str) -> bool:
    """Gives False if it was revoked already."""
    with database.write() as conn:
        _require(conn, user_id, device_id)
        if conn.scalar(select(connections.c.revoked_at).where(_is(device_id, tool))):
            return False
        _set(conn, device_id, tool, token_hash=None, revoked_at=timestamp(time.time()))
    return True


def revocations(database: Database, device_id: str) -> dict[str, float]:
    """Gives each revoked tool, and how many seconds ago that was, which holds whatever the device's clock says."""
    revoked = connections.c.device_id == device_id, connections.c.revoked_at.is_not(None)
    with database.read() as conn:
        rows = conn.execute(select(connections.c.tool, connections.c.revoked_at).where(*revoked)).all()
    return {tool: max(0, time.time() - seconds_of(at)) for tool, at in rows}


def sign_out(database: Database, user_id: str, device_id: str) -> bool:
    """Ends every token of the device, and gives False if it had none. Its revocations stay."""
    tokens = connections.c.device_id == device_id, connections.c.token_hash.is_not(None)
    with database.write() as conn:
        _require(conn, user_id, device_id)
        return conn.execute(update(connections).where(*tokens).values(token_hash=None)).rowcount > 0


def rename(database: Database, user_id: str, device_id: str, label: str) -> bool:
    """Gives False if it had that name already."""
    change = update(devices).where(devices.c.id == device_id, devices.c.label != clean_label(label))
    with database.write() as conn:
        _require(conn, user_id, device_id)
        return conn.execute(change.values(label=clean_label(label))).rowcount > 0


def remove(database: Database, user_id: str, device_id: str) -> bool:
    """Removes a device with its tokens, and says whether it has revocations.

    Those stay, since it may not have heard of them. A device with no row for its shared token counts as removed.
    """
    own = connections.c.device_id == device_id
    with database.write() as conn:
        _require(conn, user_id, device_id)
        conn.execute(delete(connections).where(own, connections.c.revoked_at.is_(None)))
        has_revocations = conn.scalar(select(connections.c.tool).where(own).limit(1)) is not None
        if not has_revocations:
            conn.execute(delete(devices).where(devices.c.id == device_id))
    return has_revocations


def remove_all(database: Database, user_id: str) -> None:
    with database.write() as conn:
        conn.execute(delete(devices).where(devices.c.user_id == user_id))


def end_token(database: Database, token: str) -> None:
    """A shared token takes its tools' tokens with it. A tool's token ends alone, and the tool may mint again."""
    held = select(connections.c.device_id, connections.c.tool).where(connections.c.token_hash == hashed(token))
    with database.write() as conn:
        owner = devices.c.id.in_(held.with_only_columns(connections.c.device_id))
        conn.execute(select(devices.c.id).where(owner).with_for_update())
        row = conn.execute(held).first()
        if row:
            ended = connections.c.device_id == row.device_id if row.tool == SHARED else _is(*row)
            conn.execute(update(connections).where(ended).values(token_hash=None))


def record_use(database: Database, user_id: str, device_id: str, tool: str, column: str, when: str) -> None:
    later = select(connections.c.tool).where(_is(device_id, tool), connections.c[column] > when)
    with database.write() as conn:
        if _lock(conn, user_id, device_id) and conn.scalar(later) is None:
            _set(conn, device_id, tool, **{column: when})


def listing(database: Database, user_id: str, even_removed: bool = False) -> list[dict[str, Any]]:
    """Lists the user's devices as `GET /v1/devices` does: signed-in ones first, then by last use."""
    query = select(devices, connections).join(connections).where(devices.c.user_id == user_id)
    found: dict[str, dict[str, Any]] = {}
    with database.read() as conn:
        for row in conn.execute(query.order_by(connections.c.tool)):  # so a device's own row comes first
            has_token = row.token_hash is not None
            if row.id not in found:
                if row.tool != SHARED and not even_removed:
                    continue
                device = {"id": row.id, "label": row.label, "created_at": row.created_at, "signed_in": has_token}
                found[row.id] = {**device, "last_used_at": None, "tools": []}
            if row.tool != SHARED:
                tool = {"tool": row.tool, "revoked": row.revoked_at is not None, "own_token": has_token}
                times = {"last_used_at": row.last_used_at, "last_capture_at": row.last_capture_at}
                found[row.id]["tools"].append(tool | times)
            if (row.last_used_at or "") > (found[row.id]["last_used_at"] or ""):
                found[row.id]["last_used_at"] = row.last_used_at
    return sorted(found.values(), key=lambda device: (device["signed_in"], device["last_used_at"] or ""), reverse=True)


def _is(device_id: str, tool: str) -> ColumnElement[bool]:
    return (connections.c.device_id == device_id) & (connections.c.tool == tool)


def _lock(conn: Connection, user_id: str, device_id: str, even_removed: bool = False) -> bool:
    """Locks the device's row, and says whether the user has this device."""
    owned = select(devices.c.id).where(devices.c.id == device_id, devices.c.user_id == user_id)
    if not is_id(device_id) or conn.scalar(owned.with_for_update()) is None:
        return False
    return even_removed or conn.execute(select(connections.c.tool).where(_is(device_id, SHARED))).first() is not None


def _require(conn: Connection, user_id: str, device_id: str) -> None:
    if not _lock(conn, user_id, device_id):
        raise NotFound("there is no such device; list your devices for their ids")


def _set(conn: Connection, device_id: str, tool: str, **values: str | None) -> None:
    if conn.execute(update(connections).where(_is(device_id, tool)).values(values)).rowcount:
        return
    if len(conn.execute(select(connections.c.tool).where(connections.c.device_id == device_id)).all()) > MAX_TOOLS:
        raise BadInput(f"this device has {MAX_TOOLS} tools already; use one of their names")
    conn.execute(insert(connections).values(device_id=device_id, tool=tool, **values))
