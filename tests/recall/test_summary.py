import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.language.requests import asks_to_carry_on
from atlaso.recall.summary import SessionDigest, failure, title
from atlaso.records import episodes

MOVE = "Move the nightly export from cron to the task queue"
SEARCH = "Add fuzzy search to the product catalogue, with typo tolerance and ranking by sales"


def turn(user, agent="That is in place now.", **details):
    return {"id": "k3f9abk3f9ab", "text": episodes.join(user, agent), **details}


def summarise(session):
    return SessionDigest(session).text()


def lines(*session):
    return dict(line.split(": ", 1) for line in summarise(session).splitlines())


@pytest.mark.parametrize(
    "aside",
    [
        turn("run the tests"),
        turn("ok go on", files=["b.py"]),
        turn("fix the lint errors", files=["b.py"]),
        turn("why is the worker written like that?"),
        turn("no, use the retry decorator instead of a loop", files=["b.py"]),
        turn("rename the variable to attempts", files=["a.py"]),
        turn("commit and push"),
    ],
)
def test_chores_questions_and_follow_ups_are_not_the_goal(aside):
    assert title(summarise([turn("run the tests"), turn(MOVE, files=["a.py"]), aside])).rstrip(".") == MOVE


def test_finished_work_takes_one_line_and_new_work_becomes_the_goal():
    session = [turn(MOVE, files=["a.py"]), turn(SEARCH, "## Done!\nSearch forgives two typos.", files=["search.py"])]
    session.append(turn("commit and push", "Pushed.", commits=["1a2b3c4 Search"]))
    assert summarise(session[:2]) == f"Finished: {SEARCH} → Search forgives two typos."
    assert summarise(session).startswith(f"Finished: {SEARCH} → ") and not SessionDigest(session).is_unfinished


@pytest.mark.parametrize("last", ["Now let me wire up the worker:", "Shall I keep the crontab entry for a week?"])
def test_work_that_stops_at_a_question_or_in_mid_step_is_not_called_finished(last):
    assert lines(turn(MOVE, "The job is registered.", files=["a.py"]), turn("go on", last))["Goal"] == f"{MOVE}."


def test_a_plan_gives_the_goal_and_its_id_and_its_steps_are_not_left_to_do():
    plan = f"> {episodes.PLAN}\n> # Plan: Stream the exports\n> 1. Move the sales report"
    said = lines(turn(MOVE), turn(plan, "", files=["a.py"], plan=["p81xznp81xzn"]))
    assert (said["Goal"], said["Stopped"]) == ("Stream the exports.", "in the middle of a turn.")
    assert "[p81xzn]" in said["Plan"] and "To do" not in said
    assert summarise([turn(plan, "All exports stream.", files=["a.py"])]).startswith("Finished: Stream the exports")


def test_the_diagnosis_is_uncut_and_what_the_user_approved_is_named():
    cause = "The root cause is that " + "the worker reads the clock before it takes the lock, and " * 9 + "so it races."
    reply = "I read the logs. " * 40 + f"{cause}\nShall I move the read under the lock?"
    said = lines(turn("Fix the double export at midnight", reply), turn("yes please", "", files=["a.py"]))
    assert cause in said["Diagnosis"] and said["Approved"] == '"Shall I move the read under the lock?"'
    options = turn("Fix the double export at midnight", "Two ways:\n1. Take a lock.\n2. Use a unique key.")
    assert lines(options, turn("the second one", "", files=["a.py"]))["Approved"] == "Use a unique key."


def test_a_small_request_on_the_way_leaves_the_goal_and_its_list():
    said = lines(
        turn(MOVE, files=["a.py"], todo=["[x] register", "[ ] retry"]),
        turn("fix the typo in the readme", files=["README"]),
    )
    assert (said["Goal"], said["Done"], said["To do"]) == (f"{MOVE}.", "register.", "retry.")


def test_a_failure_stands_until_a_run_that_covers_it_passes():
    failed = turn(MOVE, failures=[failure("pytest tests/test_a.py", "KeyError: 'x'")])
    runs = {"pytest tests/test_b.py": True, "ruff check": True, "npm ci": True, "uv run pytest -q": False}
    for passed, stands in (runs | {"make check": False, "mise run ci": False, "./scripts/check": False}).items():
        assert SessionDigest([failed, turn("go on", commands=[passed])]).is_unfinished == stands


def test_a_failure_is_over_once_the_agent_has_seen_all_checks_pass():
    work = {"failures": [failure("pytest", "KeyError")], "commands": ["./run-everything"], "files": ["a.py"]}
    assert not SessionDigest([turn(MOVE, "It is moved, and all tests pass.", **work)]).is_unfinished
    assert SessionDigest([turn(MOVE, "It is moved, but one test still fails.", **work)]).is_unfinished


def test_what_was_reverted_or_cancelled_is_named_as_dropped():
    said = lines(turn(MOVE, "", todo=["[-] use Celery", "[ ] retry"], commands=["git revert HEAD"]))
    assert said["Tried and dropped"] == "use Celery; `git revert HEAD`"


@pytest.mark.parametrize(
    "chat",
    [
        turn("is this thing on?", ""),
        turn("what does colours.py do?", "It holds a constant."),
        turn("In all my projects, I want British English.", "Understood."),
        turn("From now on, use tabs in this repo.", "Understood, I will use tabs from now on."),
    ],
)
def test_a_chat_that_came_to_nothing_has_no_summary(chat):
    assert summarise([chat]) == ""


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("pick up where codex left off", True),
        ("Claude hit its limit. Please continue.", True),
        ("continue the work from the last session", True),
        ("where were we?", True),
        ("ok, carry on", True),
        ("make the loop continue where the row is empty", False),
        ("resume uploads after a timeout", False),
        ("where did we put the config loader?", False),
    ],
)
def test_a_request_to_carry_on_is_told_from_work_that_uses_the_same_words(prompt, asks):
    assert asks_to_carry_on(prompt) == asks


@given(st.lists(st.builds(turn, st.text(), st.text(), files=st.lists(st.text(min_size=1), max_size=3)), max_size=5))
def test_any_episodes_give_a_short_summary(session):
    assert len(summarise(session)) < 4_000


def test_what_a_reply_left_to_do_is_over_once_the_user_said_go_and_the_agent_reports_it_done():
    turns = [
        ("Add the three importers", "The first is in.\n\nStill to do:\n- the other two importers"),
        ("do it", "I'll add both.\nImplemented the other two importers."),
    ]
    session = [turn(*said) for said in turns]
    assert SessionDigest(session[:1]).is_unfinished and not SessionDigest(session).is_unfinished


def test_the_last_reply_leaves_out_what_the_agent_said_on_the_way():
    result = "The importer reads each sheet in turn and writes one row for each invoice line that it finds. " * 3
    reply = f"Steps 2 and 3 are over, and step 4 is in progress. Perfect! Let me write it up. {result}"
    assert lines(turn("How does the importer of supplier invoices work?", reply))["Last reply"] == result.strip()


def test_a_chat_of_go_aheads_and_a_failed_requests_id_has_a_summary_and_no_goal_of_its_own():
    report = "Phase four now sorts the events by their source. " * 30
    found = lines(turn("Request ID: 0a1b2c3d-0000-4000-8000-0123456789ab", "Trying again."), turn("proceed", report))
    assert "Goal" not in found and "Phase four" in found["Last reply"]
