import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.language import requests
from atlaso.recall import threads
from atlaso.records import episodes
from tests.support.records import record

OPTIONS = "Three ways to queue mail:\n1. Keep it in process.\n2. **Move it to NATS.**\n3. Poll a table."


def excerpt(*turns, prompt="", start=0):
    chat = [record(episodes.join(*turn), kind="episode") for turn in turns]
    return threads.excerpt(threads.around(chat[start], chat), prompt)


def test_every_part_of_a_decision_is_told_and_no_rejected_proposal():
    told = excerpt(
        ("The importer trips the bank's rate limit again.", "I suggest sleeping for a minute between calls."),
        ("No, the job would take all night.", "Then I could run eight workers. How many do you want?"),
        ("Seven. Eight trips it.", "Set to seven workers. Shall I add retries?"),
        ("Yes, but never on a 402.", "Retries are in, except on 402."),
        ("Now write the changelog for version 3.", "The changelog is written."),
    )
    assert all(part in told for part in ("Seven. Eight trips it.", "never on a 402", "except on 402"))
    assert "sleeping" not in told and "changelog" not in told


def test_a_fix_that_did_not_work_is_left_out():
    told = excerpt(
        ("The upload test fails on the runner.", "I raised the timeout."),
        ("still failing", "The cause was a binary for macOS only. I removed its pin."),
    )
    assert "timeout" not in told and "macOS only" in told


@pytest.mark.parametrize(
    ("said", "reply", "is_one"),
    [
        ("staging is on port 6543, the usual one is taken", "Changed the URL.", True),
        ("use structlog here, never the standard logger", "Converted four calls.", True),
        ("add a date column to the invoice table", "Added it.", False),
        ("the invoice total is wrong for refunds", "Fixed the sign.", False),
        ("Reflash the attached board", "The board was flashed.", False),
        ("The header is cut off. Is there padding to remove?", "Removed it.", False),
        ("@src/menu.tsx the icons are all too small", "Doubled them.", False),
        ("/review-branch 151", "No findings on the branch.", False),
        ("yes, the watcher polls every second", "Let me look at the other watchers:", False),
        ("staging is on port 6543", "Changed the URL. " * 80, False),
    ],
)
def test_a_remark_is_told_from_a_task_or_a_step_of_one(said, reply, is_one):
    assert threads.is_a_remark(record(episodes.join(said, reply), kind="episode")) == is_one


@pytest.mark.parametrize("pick", ["yes do the second one", "2", "option B", "la segunda", "давай второй", "第二个"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_pick_is_told_as_the_option_that_it_names(pick, start):
    told = excerpt(("how should we queue mail?", OPTIONS), (pick, "Done."), start=start)
    assert "user: “Move it to NATS.”" in told and "Poll" not in told


@pytest.mark.parametrize(
    "prompt", ["not the second one", "is the second one faster?", "1 and 2", "add a test", "do all 3"]
)
def test_other_words_pick_nothing(prompt):
    assert not requests.picked(prompt, OPTIONS)


def test_of_a_long_reply_the_sentences_on_the_prompts_subject_are_kept():
    reply = " ".join([*(f"Widget number {n} got a new label." for n in range(40)), "Invoices are rounded half up."])
    assert "Invoices are rounded half up." in excerpt(("tidy up", reply), prompt="fix invoice rounding")


sides = st.lists(st.sampled_from(["no", "yes", "2", "it.", "?", "\n", "> ", "1. ab", "2. cd", "word " * 90])).map(
    " ".join
)


@given(st.lists(st.tuples(sides, sides), min_size=1, max_size=9))
def test_an_excerpt_is_short_whatever_was_said(turns):
    assert len(excerpt(*turns)) < 1_100
