"""Device codes, from the request through a user's decision to their one redemption."""

import re
import time
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, insert, select, update

from atlaso.brain.accounts import devices
from atlaso.brain.accounts.tables import device_codes, sweep
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.db.database import Database
from atlaso.errors import NotFound

LIFETIME = 600
INTERVAL = 2
SLOW_DOWN = 5
_JITTER = 0.8  # polls sent on time can arrive closer together
_KEPT_AFTER_EXPIRY = 86_400  # so that a laptop that slept hears `expired_token`, not `invalid_grant`


class Asker(NamedTuple):
    """What a device says about itself, and where it asked from."""

    label: str
    tool: str | None
    device_id: str | None
    restore_tool: str | None
    address: str


def normal_code(typed: str) -> str:
    letters = re.sub(r"[^A-Z0-9]", "", typed[:100].upper())
    return f"{letters[:4]}-{letters[4:]}"


def save(database: Database, device_code: str, user_code: str, asker: Asker, interval: int) -> None:
    now = time.time()
    row = {"code_hash": hashed(device_code), "user_code": user_code, "poll_interval": interval, **asker._asdict()}
    with database.write() as conn:
        sweep(conn, device_codes, now - _KEPT_AFTER_EXPIRY)
        conn.execute(insert(device_codes).values(**row, expires_at=now + LIFETIME))


def find(database: Database, device_code: str) -> Row[Any] | None:
    with database.read() as conn:
        return conn.execute(select(device_codes).where(device_codes.c.code_hash == hashed(device_code))).first()


def waiting(database: Database, user_code: str) -> Asker:
    with database.read() as conn:
        return _asker(conn.execute(select(*device_codes.c[Asker._fields]).where(_undecided(user_code))).first())


def decided_by(database: Database, user_code: str, user_id: str) -> tuple[Asker, bool] | None:
    """Tells who asked and whether it was approved, if this user has decided on the code already."""
    own = (device_codes.c.user_code == normal_code(user_code), device_codes.c.user_id == user_id)
    with database.read() as conn:
        row = conn.execute(select(*device_codes.c[(*Asker._fields, "approved")]).where(*own)).first()
    return (Asker._make(row[:-1]), row.approved) if row else None


def decide(database: Database, user_code: str, user_id: str, approved: bool) -> Asker:
    """The first decision stands."""
    decision = update(device_codes).where(_undecided(user_code)).values(user_id=user_id, approved=approved)
    with database.write() as conn:
        return _asker(conn.execute(decision.returning(*device_codes.c[Asker._fields])).first())


def polled_too_soon(database: Database, code_hash: str) -> bool:
    now, this = time.time(), device_codes.c.code_hash == code_hash
    with database.write() as conn:
        row = conn.execute(select(device_codes).where(this).with_for_update()).first()
        soon = bool(row and row.polled_at and now - row.polled_at < row.poll_interval * _JITTER)
        interval = device_codes.c.poll_interval + (SLOW_DOWN if soon else 0)
        conn.execute(update(device_codes).where(this).values(polled_at=now, poll_interval=interval))
    return soon


def redeem(database: Database, code_hash: str, token: str) -> str | None:
    """Spend an approved code on `token` and give the device's id. Of racing requests, only one finds the row."""
    # The row stays under a name that no code hashes to, so that the approval page can still say how it ended.
    spent = update(device_codes).where(device_codes.c.code_hash == code_hash, device_codes.c.approved)
    spent = spent.values(code_hash=f"spent:{code_hash}")
    with database.write() as conn:
        row = conn.execute(spent.returning(device_codes)).first()
        if row is None:
            return None
        return devices.sign_in(conn, row.user_id, token, row.label, row.device_id, row.restore_tool)


def _undecided(user_code: str) -> ColumnElement[bool]:
    columns = device_codes.c
    return (
        (columns.user_code == normal_code(user_code)) & columns.approved.is_(None) & (columns.expires_at > time.time())
    )


def _asker(row: Row[Any] | None) -> Asker:
    if row is None:
        raise NotFound("that code is unknown, expired or used; check it, or run `atlaso connect` for a new one")
    return Asker._make(row)
