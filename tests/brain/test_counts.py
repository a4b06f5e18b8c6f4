import time

from sqlalchemy import select

from atlaso.brain.accounts import users
from atlaso.brain.db.schema import device_counts
from atlaso.records import IMPORTED, SCRIPT, timestamp, week
from tests.support.brain import item

PNPM = "We always install with pnpm."


def totals(user):
    return {name: total for name, total in week.totals(user.read("/v1/counts")["days"]).items() if total}


def test_totals_add_up_over_devices_whatever_is_sent_twice_late_or_wrong(brain, ada):
    def stored_days():
        with brain.database.read() as conn:
            return set(conn.scalars(select(device_counts.c.day)))

    day, last_week, long_ago = (week.dates(back)[0] for back in (2, 9, 40))
    for counter, blocked in (("a" * 8, 3), ("a" * 8, 5), ("a" * 8, 5), ("a" * 8, 4), ("b" * 8, 2)):
        days = [{"day": each, "blocked": blocked, "writer_tokens": 2**33} for each in (day, last_week, long_ago)]
        ada.ask("/v1/counts", counter=counter, days=days)
    for wrong in ({"day": "soon"}, {"day": day, "given": -1}, {"day": day, "given": 2**63}, {"day": day, "given": "x"}):
        assert ada.post("/v1/counts", json={"counter": "a" * 8, "days": [wrong]}).status_code == 400
    assert ada.post("/v1/counts", json={"counter": "some text", "days": []}).status_code == 400
    assert totals(ada) == {"blocked": 7, "writer_tokens": 2**34} and not totals(brain.user("bo"))
    assert stored_days() == {day, last_week}
    users.remove(brain.database, users.named(brain.database, "ada"))
    assert not stored_days()


def test_only_the_users_own_words_in_another_chat_are_a_repeat(ada):
    now = time.time()

    def said(session, ago, tags=("source:user",), text=PNPM, **fields):
        return item(text, "shop", tags, session=session, captured_at=timestamp(now - ago), **fields)

    note = ada.store(said("first", 90))[0]["id"]
    ada.store(
        said("first", 80),
        said("earlier", 100),
        said("agent", 70, ["source:agent"], confirms=note),
        said("script", 60, ["source:user", SCRIPT]),
        said(None, 50, writer="user", confirms=note),
        said(None, 40, [IMPORTED], "The cache is in Redis."),
        said("past", 9_000, text="Never force-push."),
        said("past too", 8_000, text="Never force-push."),
    )
    assert totals(ada) == {"learned": 2}
    again = [said("second", 30), said("second", 30, writer="session", confirms=note), said("third", 20)]
    for _ in range(2):
        ada.store(*again)
    assert totals(ada) == {"learned": 2, "repeated": 2}
