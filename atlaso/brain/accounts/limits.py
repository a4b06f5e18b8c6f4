"""Limits on attempts, counted in the database so that they hold across brains and restarts."""

import ipaddress
import math
import time
from typing import NamedTuple

from sqlalchemy import case, update

from atlaso.brain.accounts.tables import attempts, sweep, upsert
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal


class Limit(NamedTuple):
    what: str
    most: int
    seconds: int


# The tight limit is on the pair, so that a stranger cannot cheaply lock a user out.
LOGINS_BY_NAME_AND_ADDRESS = Limit("failed logins", 10, 900)
LOGINS_BY_ADDRESS = Limit("failed logins from this address", 100, 900)
LOGINS_BY_NAME = Limit("failed logins for this name", 100, 900)
CODE_GUESSES = Limit("wrong codes", 10, 900)
CODE_REQUESTS = Limit("sign-in requests from this address", 60, 60)


def spend(database: Database, limit: Limit, subject: str) -> None:
    """Count an attempt before it is made, so that parallel attempts cannot slip past. Refuses once over."""
    now = time.time()
    lapsed = attempts.c.expires_at <= now
    renewed = {
        "spent": case((lapsed, 1), else_=attempts.c.spent + 1),
        "expires_at": case((lapsed, now + limit.seconds), else_=attempts.c.expires_at),
    }
    with database.write() as conn:
        spent, expires_at = conn.execute(
            upsert(conn, attempts)
            .values(subject_hash=_key(limit, subject), spent=1, expires_at=now + limit.seconds)
            .on_conflict_do_update(index_elements=["subject_hash"], set_=renewed)
            .returning(attempts.c.spent, attempts.c.expires_at)
        ).one()
        sweep(conn, attempts, now)
    if spent > limit.most:
        wait = math.ceil(expires_at - now)
        pause = f"{wait} seconds" if wait < 120 else f"{math.ceil(wait / 60)} minutes"
        raise Refusal(429, "rate_limited", f"too many {limit.what}; try again in {pause}", retry_after=wait)


def refund(database: Database, limit: Limit, subject: str) -> None:
    """Take back an attempt that turned out to be right."""
    counted = (attempts.c.subject_hash == _key(limit, subject)) & (attempts.c.spent > 0)
    with database.write() as conn:
        conn.execute(update(attempts).where(counted).values(spent=attempts.c.spent - 1))


def network_of(address: str) -> str:
    """Gives what one sender controls: an IPv4 address, or an IPv6 /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def _key(limit: Limit, subject: str) -> str:
    # Hashed, because people type passwords into the name field.
    return hashed(f"{limit.what}\0{subject}")
