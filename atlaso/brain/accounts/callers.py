"""From a bearer token to who is asking. This is on every prompt's path: one read, and never a wait for a write."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from atlaso.brain.accounts import devices, tables
from atlaso.brain.accounts.tables import SHARED
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.db.database import Database
from atlaso.records import timestamp

USE_PRECISION = 60  # seconds

_token, _acting = tables.connections.alias("token"), tables.connections.alias("acting")
_acts_as = (_acting.c.device_id == _token.c.device_id) & (
    _acting.c.tool == func.coalesce(func.nullif(_token.c.tool, SHARED), bindparam("named"))
)
_LOOKUP = (
    select(tables.devices.c.user_id, _token.c.device_id, _token.c.tool, _acting.c.revoked_at, _acting.c.last_used_at)
    .select_from(_token.join(tables.devices).outerjoin(_acting, _acts_as))
    .where(_token.c.token_hash == bindparam("token_hash"))
)

_recorder = ThreadPoolExecutor(1, thread_name_prefix="last-use")
_queued: dict[tuple["Caller", str], str] = {}
_queue_lock = threading.Lock()


class Caller(NamedTuple):
    user_id: str
    device_id: str
    tool: str | None
    has_shared_token: bool


def identify(database: Database, token: str, named_tool: str) -> Caller:
    """Raises the verdict if there is one. The shared token acts as the tool that the request names."""
    named = devices.tool_name(named_tool) if named_tool else SHARED
    with database.read() as conn:
        row = conn.execute(_LOOKUP, {"token_hash": hashed(token), "named": named}).first()
    if row is None:
        raise devices.invalid_token()
    if row.revoked_at:
        raise devices.tool_revoked(row.tool or named)
    caller = Caller(row.user_id, row.device_id, row.tool or named or None, row.tool == SHARED)
    if (row.last_used_at or "") < timestamp(time.time() - USE_PRECISION):
        _record_later(database, caller, "last_used_at", timestamp(time.time()))
    return caller


def note_capture(database: Database, caller: Caller, said_at: str) -> None:
    _record_later(database, caller, "last_capture_at", min(said_at, timestamp(time.time())))


def _record_later(database: Database, caller: Caller, column: str, when: str) -> None:
    """At most one write waits for each caller and column. One that fails is dropped: the next use repeats it."""
    key = (caller, column)

    def record() -> None:
        with _queue_lock:
            latest = _queued.pop(key)
        devices.record_use(database, caller.user_id, caller.device_id, caller.tool or SHARED, column, latest)

    with _queue_lock:
        if key not in _queued:
            _recorder.submit(record)
        _queued[key] = max(when, _queued.get(key, when))
