"""From a bearer token to who is asking. This is on every prompt's path: one read, and never a wait for a write."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import Request

from atlaso.brain.accounts import devices
from atlaso.brain.accounts import tables as t
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.refusal import Refusal
from atlaso.errors import AtlasoError
from atlaso.records import timestamp

USE_PRECISION = 60  # seconds

_token, _acting = t.connections.alias("token"), t.connections.alias("acting")
_acts_as = (_acting.c.device_id == _token.c.device_id) & (
    _acting.c.tool == func.coalesce(func.nullif(_token.c.tool, t.SHARED), bindparam("named"))
)
_LOOKUP = (
    select(t.devices.c.user_id, _token.c.device_id, _token.c.tool, _acting.c.revoked_at, _acting.c.last_used_at)
    .select_from(_token.join(t.devices).outerjoin(_acting, _acts_as))
    .where(_token.c.token_hash == bindparam("token_hash"))
)

_recorder = ThreadPoolExecutor(1, thread_name_prefix="last-use")
_queued: dict[tuple["Caller", str], str] = {}
_queue_lock = threading.Lock()


class Caller(NamedTuple):
    user_id: str
    device_id: str
    tool: str | None


def authenticate(request: Request) -> Caller:
    """Raises the verdict if there is one. The shared token acts as the tool that `X-Atlaso-Tool` names."""
    return _identify(request)[0]


def authenticate_shared(request: Request) -> Caller:
    caller, shared = _identify(request)
    if not shared:
        raise Refusal(403, "forbidden", "a tool's token cannot manage devices or mint; use the shared token")
    return caller


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def note_capture(request: Request, caller: Caller, said_at: str) -> None:
    _record_later(request, caller, "last_capture_at", min(said_at, timestamp(time.time())))


def _identify(request: Request) -> tuple[Caller, bool]:
    header = request.headers.get("x-atlaso-tool", "").strip()
    named = devices.tool_name(header) if header else t.SHARED
    with request.app.state.database.read() as conn:
        found = conn.execute(_LOOKUP, {"token_hash": hashed(bearer(request)), "named": named}).all()
    if not found:
        raise devices.invalid_token()
    user_id, device_id, tool, revoked_at, last_used_at = found[0]
    if revoked_at:
        raise devices.tool_revoked(tool or named)
    caller = Caller(user_id, device_id, tool or named or None)
    if (last_used_at or "") < timestamp(time.time() - USE_PRECISION):
        _record_later(request, caller, "last_used_at", timestamp(time.time()))
    return caller, tool == t.SHARED


def _record_later(request: Request, caller: Caller, column: str, when: str) -> None:
    database, tool, key = request.app.state.database, caller.tool or t.SHARED, (caller, column)

    def record() -> None:
        with _queue_lock:
            latest = _queued.pop(key)
        try:
            devices.record_use(database, caller.user_id, caller.device_id, tool, column, latest)
        except (SQLAlchemyError, AtlasoError, Refusal) as error:
            logging.getLogger(__name__).debug("%s was not recorded: %s", column, type(error).__name__)

    with _queue_lock:
        if key not in _queued:
            _recorder.submit(record)
        _queued[key] = max(when, _queued.get(key, when))
