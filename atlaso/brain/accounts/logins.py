"""Browser logins: by password or single sign-on on a served brain, by one-time link on the embedded one."""

import time

from sqlalchemy import delete, insert, select

from atlaso.brain.accounts import limits, tables, users
from atlaso.brain.accounts.tables import logins, sweep
from atlaso.brain.accounts.tokens import hashed, new_token
from atlaso.brain.accounts.users import User
from atlaso.brain.db.database import Database

LIFETIME = 7 * 86_400
LINK_LIFETIME = 300


def with_password(database: Database, name: str, password: str, address: str) -> str | None:
    """Gives the secret for a login cookie, or None if the name or the password is wrong."""
    name, network = users.normal_name(name[:200]), limits.network_of(address)
    counters = [
        (limits.LOGINS_BY_ADDRESS, network),
        (limits.LOGINS_BY_NAME_AND_ADDRESS, f"{name}\0{network}"),
        (limits.LOGINS_BY_NAME, name),
    ]
    for limit, subject in counters:
        limits.spend(database, limit, subject)
    user = users.verify(database, name, password)
    if user is None:
        return None
    for limit, subject in counters:
        limits.refund(database, limit, subject)
    return start(database, user.id)


def new_link(database: Database, user_id: str) -> str:
    return start(database, user_id, is_link=True)


def with_link(database: Database, link: str) -> str | None:
    """Gives the secret for a login cookie, or None if the link is unknown, expired or used."""
    spent = delete(logins).where(logins.c.secret_hash == hashed(link), logins.c.is_link)
    with database.write() as conn:
        user_id = conn.scalar(spent.where(logins.c.expires_at > time.time()).returning(logins.c.user_id))
    return start(database, user_id) if user_id else None


def user_of(database: Database, secret: str) -> User | None:
    query = select(tables.users.c.id, tables.users.c.name).join(logins).where(logins.c.secret_hash == hashed(secret))
    with database.read() as conn:
        row = conn.execute(query.where(~logins.c.is_link, logins.c.expires_at > time.time())).first()
    return User(*row) if row else None


def any_open(database: Database) -> bool:
    query = select(logins.c.user_id).where(~logins.c.is_link, logins.c.expires_at > time.time())
    with database.read() as conn:
        return conn.scalar(query) is not None


def end(database: Database, secret: str) -> None:
    with database.write() as conn:
        conn.execute(delete(logins).where(logins.c.secret_hash == hashed(secret)))


def start(database: Database, user_id: str, is_link: bool = False) -> str:
    """Gives the secret for a login cookie or a one-time link. The caller vouches for the user."""
    secret, now = new_token(), time.time()
    row = {"user_id": user_id, "is_link": is_link, "expires_at": now + (LINK_LIFETIME if is_link else LIFETIME)}
    with database.write() as conn:
        sweep(conn, logins, now)
        conn.execute(insert(logins).values(secret_hash=hashed(secret), **row))
    return secret
