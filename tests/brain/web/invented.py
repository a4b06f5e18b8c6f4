"""A month of an invented developer's memories, to give every page something to show."""

import random
import time

from atlaso.brain.accounts import devices, teams, users
from atlaso.forgetting import quotes
from atlaso.records import episodes, record_id, timestamp, week
from tests.support.brain import item

SHOP, BILLING, DOCS = (f"github.com/fernhill/{name}" for name in ("storefront", "billing-api", "handbook"))
HOUR = 3600

# Hours ago, project, tool, session, kind, text.
RECORDS = [
    (0.05, SHOP, "claude-code", "checkout", "summary", "Goal: Find out why the checkout tests fail on CI only.\n"
        "Changed: tests/checkout/conftest.py, src/cart/totals.ts.\nFailed: `pnpm test checkout` (passed later).\n"
        "Stopped: CI runs in UTC, so the coupon had already expired there. The tests now freeze the clock."),
    (0.1, SHOP, "claude-code", "checkout", "note",
        "The checkout tests failed on CI because it runs in UTC. Freeze the clock in any test that touches coupons."),
    (0.15, SHOP, "claude-code", "checkout", "observation", "Ran `pnpm test checkout`"),
    (0.2, SHOP, "claude-code", "checkout", "observation", "Edited src/cart/totals.ts"),
    (0.3, SHOP, "claude-code", "checkout", "observation",
        "Ran `pnpm test checkout`, which failed: expected 42.5, received 50"),
    (2, BILLING, "cursor", "invoices", "summary", "Goal: Add credit notes to the invoice export.\n"
        "Stopped: Credit notes export as negative lines. The PDF layout is still to do."),
    (2.2, BILLING, "cursor", "invoices", "rule", "Money is always an integer number of cents. Never use a float."),
    (3.4, BILLING, "cursor", "invoices", "note",
        "We decided to retry failed webhooks five times with back-off, then park them in the dead-letter queue."),
    (7, None, "codex", None, "note", "I prefer small pull requests, with the refactoring in a commit of its own."),
    (26, SHOP, "cursor", "packages", "note", "We moved from npm to pnpm, because installs on CI took four minutes."),
    (29, BILLING, "claude-code", None, "note", "The staging database listens on port 6543, behind PgBouncer."),
    (52, DOCS, "codex", "search", "summary", "Goal: Make the handbook searchable offline.\n"
        "Stopped: The index is built with the site, and weighs 180 KB."),
    (53, DOCS, "codex", "search", "note", "The handbook deploys from main; preview builds expire after a week."),
    (75, BILLING, "cursor", None, "note", "Run database migrations with `make migrate`, never by hand on staging."),
    (120, None, "claude-code", None, "rule", "Run the tests before you say that a change is done."),
]  # fmt: skip
CHAT = episodes.join(
    "The checkout tests pass here and fail on CI. Why?",
    "CI runs in UTC, so the coupon has already expired there. I froze the clock in the coupon tests.",
)
# What else is known of a record, by the start of its text.
DETAILS = {
    "The checkout": {"type": "gotcha", "writer": "session", "sources": [record_id("chat")]},
    "We decided": {"type": "decision", "writer": "session"},
    "I prefer": {"type": "preference", "writer": "user"},
    "We moved": {"type": "decision", "writer": "gate"},
    "The staging": {"type": "environment", "writer": "agent"},
    "The handbook": {"type": "convention", "writer": "session"},
    "Run database": {"type": "command"},
}  # fmt: skip
TEAM_NOTES = [
    ("noor", 1.2, SHOP, "constraint", "Product images must stay under 200 KB, or the CDN serves them without caching."),
    ("tomas", 28, BILLING, "environment", "The staging database listens on port 6432, behind PgBouncer."),
    ("tomas", 0.5, BILLING, "convention", "Name each migration after its ticket, such as 0412_credit_notes."),
]
REPLACED = "We install packages with npm in this repository."
CURRENT = RECORDS[9][-1]


def add_team(brain, ada, ids):
    """Ada maintains it. She and two others have shared notes, and one waits for her."""
    team, people = (
        teams.add(brain.database, "fernhill"),
        {"ada": ada, "noor": brain.user("noor"), "tomas": brain.user("tomas")},
    )
    for name in people:
        teams.add_member(brain.database, team, users.named(brain.database, name), is_maintainer=name == "ada")
    ada.ask("/v1/teams/fernhill/share", ids=[ids[RECORDS[7][-1]]])
    for name, hours, project, type_, text in TEAM_NOTES:
        teams.configure(brain.database, team, needs_approval=text == TEAM_NOTES[-1][-1])
        said = {"type": type_, "captured_at": timestamp(time.time() - hours * HOUR)}
        people[name].ask("/v1/teams/fernhill/share", ids=[people[name].add(text, project=project, **said)])


def propose(api, project=SHOP, text="Never run the seeds: they wipe the shared data.", **fields):
    """A proposed rule, with the two chats in which it was said and some recorded work. Gives its id."""
    sources, quoted = [], []
    for day, words in (("03", "Do not run make seed here."), ("09", "I told you, no seeding!")):
        chat = episodes.join(f"The cart is empty again. {words}", "Sorry. I will not seed again.")
        when = {"session": f"seeds-{day}", "captured_at": f"2026-03-{day}T10:00:00Z"}
        sources.append(api.add(chat, project=project, kind="episode", commands=["make seed"], **when))
        quoted += quotes.locate(words, sources[-1], chat)
    work = ("Ran `cd api && make seed`, which failed: no `db`", "Ran `echo make seed`", "Edited db/seeds/users.sql")
    api.store(*(item(line, project, kind="observation", session="seeds-09") for line in work))
    asked = {"proposed": "repeated", "would_block": ["make seed"], "would_protect": ["db/seeds"], **fields}
    return api.add(text, project=project, writer="session", sources=sources, quotes=quoted, **asked)


def fill(api, database):
    """Gives each record's id by its text."""
    now, dice = time.time(), random.Random(3)
    items = [
        item(text, project, tool=tool, session=session, kind=kind, captured_at=timestamp(now - hours * HOUR))
        for hours, project, tool, session, kind, text in RECORDS
    ]
    for one in items:
        one |= next((known for start, known in DETAILS.items() if one["text"].startswith(start)), {})
    said = {"tool": "claude-code", "session": "checkout", "captured_at": timestamp(now - 0.12 * HOUR)}
    items.append(item(CHAT, SHOP, client_id="chat", kind="episode", **said))
    successor = record_id(items[9]["client_id"])
    long_ago = timestamp(now - 600 * HOUR)
    items.append(item(REPLACED, SHOP, tool="claude-code", captured_at=long_ago, restored=True, replaced_by=successor))
    ids = {one["text"]: record_id(one["client_id"]) for one in items}
    for days in range(1, 30):
        for step in range(dice.randrange(1, 4 if days % 7 in (5, 6) else 16)):
            kind = "note" if days > 5 and step % 4 == 0 else "observation"
            text = f"Release {days}.{step} needs its changelog." if kind == "note" else f"Edited src/part{step}.ts"
            project, when = dice.choice([SHOP, SHOP, SHOP, BILLING, BILLING, DOCS]), timestamp(now - days * 24 * HOUR)
            items.append(item(text, project, tool="cursor", kind=kind, captured_at=when))
    for first in range(0, len(items), 100):
        api.store(*items[first : first + 100])

    most = {"given": 60, "fetched": 6, "blocked": 4, "context_tokens": 14_000, "writer_tokens": 180_000}
    days = [{"day": day, **{name: dice.randrange(top) for name, top in most.items()}} for day in week.dates()]
    api.ask("/v1/counts", counter="0123abcd", days=days)

    laptop = api.read("/v1/me")["device_id"]
    for tool, hours in (("claude-code", 0.1), ("cursor", 2), ("codex", 7)):
        api.ask("/v1/device/exchange", tool=tool)
        for column in ("last_used_at", "last_capture_at"):
            devices.record_use(database, api.user_id, laptop, tool, column, timestamp(now - hours * HOUR))
    devices.revoke_tool(database, api.user_id, laptop, "cline")
    devices.issue_token(database, api.user_id, "build-server")
    return ids
