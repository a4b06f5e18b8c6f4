import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.domain import episodes
from atlaso.domain.summary import SessionDigest, asks_to_carry_on, failure, summarise

MOVE = "Move the nightly export from cron to the task queue"
SEARCH = "Add fuzzy search to the product catalogue, with typo tolerance and ranking by sales"


def turn(user, agent="That is in place now.", **details):
    return {"text": episodes.join(user, agent), **details}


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
    assert lines(turn("run the tests"), turn(MOVE, files=["a.py"]), aside)["Goal"] == f"{MOVE}."


def test_new_work_becomes_the_goal_and_work_given_up_is_named_as_dropped():
    first = turn(MOVE, files=["a.py"])
    later = lines(first, turn(SEARCH, files=["search.py"]))
    assert (later["Goal"], later["Earlier"], later["Changed"]) == (f"{SEARCH}.", f"{MOVE}.", "search.py.")
    instead = lines({**first, "todo": ["[ ] retry"]}, turn("Actually, forget that. Fix the login redirect"))
    assert "login" in instead["Goal"] and instead["Tried and dropped"] == f"{MOVE}." and "To do" not in instead


def test_a_small_request_on_the_way_leaves_the_goal_and_its_list():
    said = lines(
        turn(MOVE, files=["a.py"], todo=["[x] register", "[ ] retry"]),
        turn("fix the typo in the readme", files=["README"]),
    )
    assert (said["Goal"], said["Done"], said["To do"]) == (f"{MOVE}.", "register.", "retry.")


def test_a_failure_stands_until_a_run_that_covers_it_passes():
    failed = turn(MOVE, failures=[failure("pytest tests/test_a.py", "KeyError: 'x'")])
    for passed, stands in (("pytest tests/test_b.py", True), ("ruff check", True), ("uv run pytest -q", False)):
        assert SessionDigest([failed, turn("go on", commands=[passed])]).is_unfinished == stands


def test_what_the_agent_took_back_is_named():
    said = lines(turn(MOVE, "I tried Celery beat, but it needs Redis. The job now uses the built-in scheduler."))
    assert said["Tried and dropped"] == "I tried Celery beat, but it needs Redis."


@pytest.mark.parametrize(
    "chat", [turn("is this thing on?", ""), turn("what does colours.py do?", "It holds a constant.")]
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
    assert len(summarise(session)) < 2_200
