"""Users and their passwords."""

import re
import threading
import time
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from atlaso.brain.accounts.tables import SHARED, TEAM_PREFIX, connections, devices, identities, logins, upsert, users
from atlaso.brain.accounts.tokens import new_id, new_token
from atlaso.brain.db.database import Database
from atlaso.errors import BadInput, NotFound
from atlaso.records import timestamp

if TYPE_CHECKING:
    from argon2 import PasswordHasher

MIN_PASSWORD, MAX_PASSWORD = 8, 1024
LOCAL_NAME = "local"

_NAME = re.compile(r"\w[\w.@+-]{0,99}")
# Each hash takes 64 MiB, so a burst of logins must queue.
_HASHING = threading.BoundedSemaphore(4)


class User(NamedTuple):
    id: str
    name: str


def normal_name(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().casefold()


def add(database: Database, name: str, password: str | None) -> User:
    """A user with no password cannot log in on the web."""
    user = User(new_id(), normal_name(name))
    if not _NAME.fullmatch(user.name):
        raise BadInput("that user name cannot be used; give up to 100 letters, digits and . @ + - _")
    password_hash = None if password is None else _hash(password)
    with database.write() as conn:
        if not insert_owner(conn, user, password_hash):
            raise BadInput(f"the user {user.name} exists already; `atlaso admin set-password` changes a password")
    return user


def local(database: Database) -> User:
    """Gives the embedded brain's one user, made on first use."""
    with database.write() as conn:
        insert_owner(conn, User(new_id(), LOCAL_NAME))
    return named(database, LOCAL_NAME)


def of_identity(database: Database, issuer: str, subject: str, name: str) -> User:
    """Finds or adds the user of an account at a provider.

    A new one gets `name`, with a number if that is taken: a name or an address never proves who someone is.
    """
    known = select(users.c.id, users.c.name).join(identities).filter_by(issuer=issuer, subject=subject)
    with database.write() as conn:
        if not conn.execute(known).first():
            user, number = User(new_id(), name), 1
            while not insert_owner(conn, user):
                number += 1
                user = User(user.id, f"{name}-{number}")
            linking = upsert(conn, identities).values(issuer=issuer, subject=subject, user_id=user.id)
            linked = conn.scalar(linking.on_conflict_do_nothing().returning(identities.c.user_id))
            if not linked:  # a second tab was first
                conn.execute(delete(users).where(users.c.id == user.id))
        return User._make(conn.execute(known).one())


def link(database: Database, user: User, issuer: str, subject: str) -> None:
    with database.write() as conn:
        linking = upsert(conn, identities).values(issuer=issuer, subject=subject, user_id=user.id)
        conn.execute(linking.on_conflict_do_update(index_elements=["issuer", "subject"], set_={"user_id": user.id}))


def identities_of(database: Database, user_id: str) -> list[dict[str, str]]:
    """Gives the issuer and subject of each account at a provider that logs in as this user."""
    query = select(identities.c.issuer, identities.c.subject).where(identities.c.user_id == user_id)
    with database.read() as conn:
        return [dict(row) for row in conn.execute(query).mappings()]


def named(database: Database, name: str) -> User:
    row = _row(database, name)
    if row is None:
        raise NotFound(f"there is no user {name!r}; `atlaso admin list-users` shows who there is")
    return User(row.id, row.name)


def name_of(database: Database, user_id: str) -> str | None:
    with database.read() as conn:
        return conn.execute(select(users.c.name).where(users.c.id == user_id)).scalar()


def listing(database: Database) -> list[dict[str, Any]]:
    signed_in = func.count(connections.c.token_hash).filter(connections.c.tool == SHARED)
    last_use = func.max(connections.c.last_used_at)
    query = (
        select(users.c.id, users.c.name, users.c.created_at, signed_in.label("devices"), last_use.label("last_used_at"))
        .select_from(users.outerjoin(devices).outerjoin(connections))
        .where(~users.c.name.startswith(TEAM_PREFIX))
        .group_by(users.c.id)
        .order_by(users.c.name)
    )
    with database.read() as conn:
        return [dict(row) for row in conn.execute(query).mappings()]


def set_password(database: Database, user: User, password: str) -> None:
    """Also ends the user's web logins, since whoever knew the old password may hold one."""
    password_hash = _hash(password)
    with database.write() as conn:
        conn.execute(update(users).where(users.c.id == user.id).values(password_hash=password_hash))
        conn.execute(delete(logins).where(logins.c.user_id == user.id))


def remove(database: Database, user: User) -> None:
    """Every row that names the user goes too, by cascade."""
    with database.write() as conn:
        conn.execute(delete(users).where(users.c.id == user.id))
    if not database.is_postgres:
        database.compact()


def verify(database: Database, name: str, password: str) -> User | None:
    from argon2.exceptions import VerificationError

    row = _row(database, name)
    with _HASHING:
        # An unknown name costs a hash too, so that timing does not tell which names exist.
        stored = row.password_hash if row and row.password_hash else _decoy()
        try:
            password_hasher().verify(stored, _password_bytes(password[: MAX_PASSWORD + 1]))
        except VerificationError:
            return None
    return User(row.id, row.name)


def _row(database: Database, name: str) -> Any:
    name = normal_name(name)
    if not _NAME.fullmatch(name):
        return None
    with database.read() as conn:
        return conn.execute(select(users).where(users.c.name == name)).first()


def insert_owner(conn: Connection, user: User, password_hash: str | None = None) -> bool:
    """Adds the row of a user or a team, and says whether its name was free."""
    row = {**user._asdict(), "password_hash": password_hash, "created_at": timestamp(time.time())}
    return conn.scalar(upsert(conn, users).values(row).on_conflict_do_nothing().returning(users.c.id)) is not None


def _hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise BadInput(f"the password has {len(password)} characters; give {MIN_PASSWORD} to {MAX_PASSWORD}")
    with _HASHING:
        return password_hasher().hash(_password_bytes(password))


def _password_bytes(password: str) -> bytes:
    """Keyboards differ in how they compose accented letters."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def password_hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    return PasswordHasher()


@cache
def _decoy() -> str:
    return password_hasher().hash(new_token())
