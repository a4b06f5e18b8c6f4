"""What an episode keeps whole, and what it keeps of the rest."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.capture import episodes
from atlaso.records import MAX_TEXT
from atlaso.records.episodes import GAP, PLAN, Episode, split, typed

ERROR = "KeyError: 'attempt'"
STAMP = "2026-01-01T12:00:00.1234567Z "


def prose(size, about="Invoice"):
    """Gives about this many characters, in sentences that all differ."""
    lines = (f"{about} field {number:03} must keep its leading zeros when it is exported." for number in range(999))
    return "\n".join(next(lines) for _ in range(size // (len(about) + 60)))


def log_with_error(place, stamp=""):
    lines = [f"INFO served request {number} in 12 ms" for number in range(120)]
    lines.insert(place, ERROR)
    return "\n".join(stamp + line for line in lines)


def kept(bench):
    return split(bench.texts("episode")[-1])


def test_a_long_requirement_is_whole(bench):
    requirement = prose(6_100)
    bench.chat().turn(requirement, prose(5_000, "Done"))
    assert len(requirement) >= 6_000 and kept(bench).user == requirement
    assert kept(bench).agent.startswith("Done field 000")


@pytest.mark.parametrize("has_edited", [False, True])
def test_a_proposal_is_whole(bench, has_edited):
    proposal, chat = f"{prose(6_000)}\nShall I go ahead?", bench.chat()
    chat.ask("how should the export treat invoice numbers?")
    if has_edited:
        chat.edited("docs/export.md")
    chat.reply(proposal)
    assert kept(bench).agent == proposal


def test_of_a_long_report_of_work_both_ends_are_kept(bench):
    chat = bench.chat()
    chat.ask("mend the export of invoice numbers")
    chat.edited("export.py")
    chat.reply(f"I mended the export.\n{prose(6_000)}\nAll tests pass.")
    report = kept(bench).agent
    assert report.startswith("I mended the export.") and report.endswith("All tests pass.")
    assert GAP in report and len(report) <= 2_000


@pytest.mark.parametrize("place", [0, 60, 120])
@pytest.mark.parametrize("stamp", ["", STAMP])
@pytest.mark.parametrize("fence", ["", "```"])
@pytest.mark.parametrize(
    "said", ["why does the worker die?", prose(6_000), prose(7_900)], ids=["short", "long", "full"]
)
def test_a_pasted_log_keeps_its_error_and_loses_its_bulk(bench, said, fence, stamp, place):
    bench.chat().turn(f"{said}\n\n{fence}\n{log_with_error(place, stamp)}\n{fence}", "It lacks a key.")
    user = kept(bench).user
    assert any(line.startswith("> ") and ERROR in line for line in user.splitlines())
    assert user.count("served request") < 10
    assert typed(user) == said or len(said) > 7_000


@pytest.mark.parametrize("first", [True, False])
def test_a_log_keeps_its_error_in_the_middle_of_a_text_that_must_be_cut(bench, first):
    before, after = prose(4_500 if first else 5_500), prose(5_500 if first else 4_500, "Order")
    bench.chat().turn(f"{before}\n\n{log_with_error(60)}\n\n{after}", "It lacks a key.")
    assert f"> {ERROR}" in kept(bench).user


@pytest.mark.parametrize(
    "answers",
    [
        "## Storage\nKeep the carts in Valkey, for 30 days.\n## Guests\nThey get a cart too, but no wish list.",
        "**Storage:** keep the carts in Valkey, for 30 days.\n**Guests:** they get a cart too, but no wish list.",
        "Here are my answers:\n1. **Storage**: Valkey, for 30 days.\n2. **Guests**: a cart, but no wish list.",
    ],
)
def test_the_users_own_answers_are_not_quoted_as_pasted(bench, answers):
    chat = bench.chat()
    chat.turn("let us design the shopping cart", "1. Where are the carts stored?\n2. What do guests get?")
    chat.turn(answers)
    assert kept(bench).user == answers


def test_a_question_that_the_user_copied_is_quoted_and_the_answer_is_not(bench):
    question, chat = "Where should the carts of guests be stored?", bench.chat()
    chat.turn("let us design the shopping cart", question)
    chat.turn(f"{question}\nIn Valkey, for 30 days.")
    assert kept(bench).user == f"> {question}\nIn Valkey, for 30 days."


@pytest.mark.parametrize("by_tool", [True, False])
def test_an_accepted_plan_is_whole_and_is_not_the_users_words(bench, by_tool):
    plan, chat = f"# Export\nFrom now on we always export invoices as CSV.\n{prose(5_000)}", bench.chat()
    if by_tool:
        chat.ask("plan the export of invoices")
        chat.send("PostToolUse.edit", tool_name="ExitPlanMode", tool_input={"plan": plan}, tool_response={})
    else:
        chat.ask(f"Implement the following plan:\n\n{plan}")
    chat.reply("Done.")
    user = kept(bench).user
    assert user.replace("\n> ", "\n").endswith(f"{PLAN}\n{plan}")
    assert "CSV" not in typed(user) and bench.queued() == []


PIECES = st.sampled_from(
    [
        "a\n",
        "word ",
        "x",
        "注文。",
        "\n",
        "> q\n",
        "> q\nb\n",
        "```\n",
        f"{ERROR}\n",
        "INFO ok\n",
        "Fine? ",
        "\r",
        "\u2028",
    ]
)
TEXTS = st.lists(st.tuples(PIECES, st.sampled_from([1, 3, 40, 700, 4_000])), max_size=4).map(
    lambda runs: "".join(piece * count for piece, count in runs)[:16_000]
)


@settings(max_examples=60)
@given(TEXTS, TEXTS, TEXTS, st.booleans())
def test_an_episode_is_never_longer_than_a_record_may_be(prompt, reply, plan, has_edited):
    episode = Episode("id", prompt, reply, 0, {"files": ["cart.py"]} if has_edited else {}, plan)
    assert 0 < len(episodes.text_of(episode, "", MAX_TEXT)) <= MAX_TEXT
