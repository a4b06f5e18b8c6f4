from concurrent.futures import ThreadPoolExecutor

import pytest
from argon2 import PasswordHasher
from sqlalchemy import select

from atlaso.brain.accounts import limits, logins, tables, users
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput
from tests.support.signin import PASSWORD

HOME, AWAY = "192.0.2.1", "192.0.2.2"


@pytest.fixture
def user(database, monkeypatch):
    monkeypatch.setattr(users, "password_hasher", lambda: PasswordHasher(time_cost=1, memory_cost=32, parallelism=1))
    return users.add(database, "Ada", PASSWORD)


def test_a_password_is_stored_as_argon2id_and_read_as_people_type_it(database):
    user = users.add(database, " Zoë ", "cafe\u0301 au lait")
    with database.read() as conn:
        assert conn.scalar(select(tables.users.c.password_hash)).startswith("$argon2id$v=19$m=65536,")
    assert users.verify(database, "ZOË", "caf\u00e9 au lait") == user
    assert users.verify(database, "zoë", "CAF\u00c9 AU LAIT") is None


def test_nobody_logs_in_as_an_unknown_or_passwordless_user(database, user):
    users.add(database, "robot", None)
    for name, password in (("bo", PASSWORD), ("robot", ""), ("\0", PASSWORD), ("ada", "\ud800")):
        assert logins.with_password(database, name, password, HOME) is None


def test_bad_names_and_passwords_are_refused(database, user):
    for name, password, cause in [
        ("ADA", PASSWORD, "exists already"),
        ("two words", PASSWORD, "name cannot be used"),
        ("", PASSWORD, "name cannot be used"),
        ("bo", "short", "has 5 characters"),
        ("bo", "x" * 1025, "has 1025 characters"),
    ]:
        with pytest.raises(BadInput, match=cause):
            users.add(database, name, password)


def test_failed_logins_are_limited_for_that_address_and_for_a_time(database, user, later):
    for _ in range(limits.LOGINS_BY_NAME_AND_ADDRESS.most):
        assert logins.with_password(database, "ada", PASSWORD, HOME), "a right password costs nothing"
        assert logins.with_password(database, "Ada", "wrong", HOME) is None
    with pytest.raises(Refusal, match="too many failed logins; try again in 15 minutes") as refused:
        logins.with_password(database, "ada", PASSWORD, HOME)
    assert logins.with_password(database, "ada", PASSWORD, AWAY)
    later(refused.value.retry_after)
    assert logins.with_password(database, "ada", PASSWORD, HOME)


@pytest.mark.parametrize("varied", ["name", "address"])
def test_spreading_guesses_over_names_or_addresses_meets_a_limit_too(database, user, monkeypatch, varied):
    for name in ("LOGINS_BY_NAME", "LOGINS_BY_ADDRESS"):
        monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=3))

    def guess(number):
        name, address = (f"user{number}", HOME) if varied == "name" else ("ada", f"192.0.2.{number}")
        return logins.with_password(database, name, "wrong", address)

    assert [guess(number) for number in range(3)] == [None] * 3
    with pytest.raises(Refusal, match="from this address" if varied == "name" else "for this name"):
        guess(3)


def test_parallel_attempts_do_not_slip_past_a_limit(database):
    def attempt(_):
        try:
            limits.spend(database, limits.CODE_GUESSES, "ada")
        except Refusal:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(30))) == limits.CODE_GUESSES.most


def test_an_ipv6_sender_is_its_whole_network():
    assert limits.network_of("2001:db8::1") == limits.network_of("2001:db8::ffff:2")
    assert limits.network_of("2001:db8::1") != limits.network_of("2001:db8:0:1::1")
    assert limits.network_of(f"::ffff:{HOME}") == limits.network_of(HOME) != limits.network_of(AWAY)


def test_a_login_ends_by_logout_a_new_password_or_age(database, user, later):
    first, second = (logins.with_password(database, "ada", PASSWORD, HOME) for _ in range(2))
    logins.end(database, first)
    assert (logins.user_of(database, first), logins.user_of(database, second)) == (None, user)

    users.set_password(database, user, "another long phrase")
    assert logins.user_of(database, second) is None
    third = logins.with_password(database, "ada", "another long phrase", HOME)
    assert logins.user_of(database, third) == user
    later(logins.LIFETIME + 1)
    assert logins.user_of(database, third) is None


def test_a_link_works_once_and_soon_and_is_no_cookie(database, user, later):
    link, stale = logins.new_link(database, user.id), logins.new_link(database, user.id)
    assert logins.user_of(database, link) is None
    cookie = logins.with_link(database, link)
    assert logins.with_link(database, link) is logins.with_link(database, cookie) is None
    later(logins.LINK_LIFETIME + 1)
    assert logins.with_link(database, stale) is None
    assert logins.user_of(database, cookie) == user
