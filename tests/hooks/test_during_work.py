"""Notes while the agent works, and the line that the user sees."""

import pytest

from atlaso.language import failures
from atlaso.records import COMMIT, EMBEDDED, IMPORTED, record_of
from atlaso.store.account import Account

ERROR = "FAILED tests/test_pager.py::test_wide - UnicodeEncodeError: 'latin-1' codec can't encode character '\\u2500'"
TYPST = "We decided to render invoices with Typst from now on."


@pytest.fixture
def keep(bench):
    def keep(text, kind="note", project="git.example.test/acme/shop", tags=("manual",), **details):
        tags = ["scope:project", f"project:{project}", *tags]
        record = record_of({"client_id": text, "text": text, "kind": kind, "tags": tags, **details})
        bench.store.local_copy(Account(EMBEDDED)).put([record])

    return keep


def test_a_file_gives_its_few_notes_once_in_each_context(bench, keep):
    for number in range(5):
        keep(f"Pager fact {number}", files=["src/pager.py"])
    keep("Another project's pager.py", project="elsewhere")
    chat = bench.chat()
    assert chat.read("src/colours.py") == chat.read("tools/pager.py") == ""
    assert chat.read("src/pager.py").count("Pager fact") == 2
    assert chat.read("src/pager.py") == chat.edited("src/pager.py") == ""
    assert chat.read("src/pager.py", agent_id="helper") and not chat.read("src/pager.py", agent_id="helper")
    assert "Another" not in bench.chat().edited("src/pager.py")


@pytest.mark.parametrize(
    ("text", "path", "given"),
    [
        ("api/client.ts is generated; never edit it.", "web/api/client.ts", True),
        ("api/client.ts is generated; never edit it.", "db/client.ts", False),
        ("Nothing in db/migrations/ may change once merged.", "db/migrations/0001.sql", True),
        ("Exports go through index.ts.", "ui/button/index.ts", False),
        ("All code lives in src/.", "src/a.py", False),
    ],
)
def test_a_note_is_anchored_by_its_own_text(bench, keep, text, path, given):
    keep(text)
    assert bool(bench.chat().read(path)) == given


def test_a_commits_decision_comes_with_its_file_but_few_come_unasked(bench, keep):
    names = ["ledger", "refunds", "tax", "labels"]
    for name in names:
        keep(f"Round {name} half up, as the bank does.", tags=[IMPORTED, COMMIT], files=[f"src/{name}.py"])
    chat = bench.chat()
    assert [bool(chat.read(f"src/{name}.py")) for name in names] == [True, True, False, False]


def test_of_a_busy_files_commits_only_one_on_the_request_comes(bench, keep):
    for text in (
        "Retry webhooks with jitter, since merchants throttle bursts.",
        "Cache the catalogue for an hour, because the feed is slow.",
        "Log in UTC so that regions can be compared.",
    ):
        keep(text, tags=[IMPORTED, COMMIT], files=["src/app.py"])
    bench.env["ATLASO_RECALL_LIMIT"] = "1"
    keep("Merchants throttle bursts of webhooks on Mondays, and say so.")  # the prompt gets this one
    idle, asking = bench.chat(), bench.chat()
    idle.ask("rename the settings screen")
    asking.ask("merchants throttle our bursts of webhooks on Mondays")
    given = asking.read("src/app.py")
    assert idle.read("src/app.py") == "" and "jitter" in given and given.count("\n- ") == 1


@pytest.mark.parametrize(("kind", "is_given"), [("decision", False), ("gotcha", True)])
def test_the_writers_note_comes_with_a_file_only_as_a_rule_or_a_trap_of_it(bench, keep, kind, is_given):
    keep("src/pager.py is read before the locale is set.", tags=[], writer="session", type=kind)
    assert bool(bench.chat().read("src/pager.py")) == is_given


def test_a_note_comes_with_an_error_only_if_it_speaks_of_it(bench, keep):
    errors = list(filter(None, map(failures.signature, failures.explanations(ERROR))))
    keep("The tree view needs its provider, or it crashes.", errors=errors)
    keep("A UnicodeEncodeError from the latin-1 codec means that LESSCHARSET is unset.", errors=errors)
    given = bench.chat().ran("pytest", ERROR, 1)
    assert "LESSCHARSET" in given and "tree view" not in given


def test_a_failure_that_no_note_is_about_gets_nothing_though_it_went_away_before(bench):
    chat = bench.chat()
    chat.ask("the pager test is red")
    chat.ran("pytest", ERROR, 1)
    chat.reply("I will look.")
    chat.ask("go on")
    chat.edited("src/pager.py")
    chat.ran("pytest", "212 passed")
    chat.reply("It sets LESSCHARSET now.")
    bench.store.local_copy(Account(EMBEDDED)).put(bench.queued("episode"))
    later = bench.chat()
    assert later.ran("make docs", "make: sphinx-build: No such file or directory", 2) == ""
    again = ERROR.replace("tests/test_pager.py::test_wide", "t/test_log.py::test_box").replace("2500", "25a0")
    assert later.ran("pytest", again, 1) == ""


def test_a_failure_gives_a_note_that_quotes_it(bench, keep):
    keep("ECONNREFUSED on connect means that the tunnel is down: run make tunnel.")
    assert "make tunnel" in bench.chat().ran("npm start", "Error: connect ECONNREFUSED 127.0.0.1:5432", 1)


def test_each_subagent_gets_the_rules_and_the_notes_for_its_task(bench, keep):
    keep("Never push to the release branch.", "rule")
    keep(TYPST)
    keep("The staging database is in Frankfurt.")
    chat = bench.chat()
    chat.start()
    for agent in ("one", "two"):
        given = chat.send("SubagentStart", agent_id=agent, prompt="Restyle the Typst invoices")
        assert "release branch" in given and TYPST in given and "Frankfurt" not in given


def test_a_command_that_works_is_in_its_episode_and_is_no_note(bench):
    chat = bench.chat()
    chat.ask("go on")
    chat.ran("pytest", "ModuleNotFoundError: No module named 'shop'", 1)
    chat.ran("uv run pytest", "9 passed")
    chat.reply("Done.")
    assert [episode["commands"] for episode in bench.queued("episode")] == [["uv run pytest"]]
    assert bench.queued() == []


def test_the_user_is_shown_once_what_was_saved_and_recalled(bench):
    teller, asker = bench.chat(), bench.chat()
    teller.turn(TYPST)
    teller.turn("thanks")
    short = bench.queued()[0]["id"][:6]
    assert teller.shown == f'atlaso: saved [{short}] "{TYPST}" (undo: atlaso forget {short})'
    asker.ask("what renders the invoices, Typst?")
    assert asker.shown == f'atlaso: recalled [{short}] "{TYPST}"'


@pytest.mark.parametrize("quiet", [{"ATLASO_SHOW_ACTIVITY": "0"}, {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}])
def test_no_line_is_shown_when_that_is_off_or_nobody_is_there(bench, quiet):
    bench.env["ATLASO_ATTENDED"] = "yes"  # so that the headless run leaves a note to show
    teller, asker = bench.chat(**quiet), bench.chat(**quiet)
    teller.turn(TYPST)
    assert TYPST in asker.start() and teller.shown == asker.shown == ""
    (watched := bench.chat()).start()
    assert "saved [" in watched.shown
