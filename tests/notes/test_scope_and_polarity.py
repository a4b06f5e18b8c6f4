import pytest
from atlaso.extractors.rules.gate import distill
from atlaso.extractors.rules.polarity import polarity

TASTE = "I prefer tabs in all my projects."


def scopes(prompt, reply=""):
    return [statement.scope for statement in distill(prompt, reply)]


@pytest.mark.parametrize(
    "said",
    [
        TASTE,
        "I prefer short functions.",
        "Use trailing commas. That goes for all my projects.",
        "In this repo or any other, I want commits signed.",
        "I'm a junior developer, so always explain shell commands to me.",
        "Je préfère les tabulations dans tous mes projets.",
        "我所有的项目都喜欢用单引号",
    ],
)
def test_a_preference_follows_the_user_whole(said):
    assert [(s.text, s.scope) for s in distill(said, "Noted.")] == [(said, "personal")]


def test_a_list_of_preferences_is_one_note():
    (note,) = distill("My preferences:\n- small commits\n- no emoji\n- metric units", "")
    assert (note.text, note.scope) == ("My preferences: small commits; no emoji; metric units", "personal")


@pytest.mark.parametrize(
    "said",
    [
        "In this repo I prefer tabs.",
        "We prefer small pull requests on our team.",
        "Always use type hints.",
        "Every repo in our org must use the shared workflow.",
    ],
)
def test_doubt_means_project(said):
    assert scopes(said) == ["project"]


def test_a_project_fact_does_not_travel_with_a_preference():
    statements = distill(f"Add the tests. {TASTE} This repo deploys with Kamal.", "")
    assert {s.scope: s.text for s in statements} == {"project": "This repo deploys with Kamal.", "personal": TASTE}


@pytest.mark.parametrize(
    "prompt",
    [
        f"> {TASTE}",
        f"```\n{TASTE}\n```",
        f'put "{TASTE}" in the fixture',
        f"My colleague wrote: {TASTE}",
        f"Summarise this:\n{TASTE}",
        f"here's the README\n\n{TASTE}",
        f"Look at it.\n\nFirst part.\n\n{TASTE}\n\nSecond part.\n\nThird part.\n\nThe end.",
    ],
)
def test_quoted_or_pasted_words_are_never_personal(prompt):
    assert "personal" not in scopes(prompt)


def test_a_reply_is_never_personal():
    assert scopes("it fails", f"The root cause was a tab in `app.py`, which the parser rejects. {TASTE}") == ["project"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Invoices are rendered with Typst.", "positive"),
        ("Error types live in internal/faults.", "positive"),
        ("The todo list is stored in IndexedDB.", "positive"),
        ("", "positive"),
        ("Never edit the generated client.", "cautionary"),
        ("Careful: the seed script wipes the database.", "cautionary"),
        ("Achtung, der Import ignoriert leere Zeilen.", "cautionary"),
        ("We haven't decided on a queue yet.", "open"),
        ("TODO: drop the v1 routes.", "open"),
        ("Should the cache be shared?", "open"),
        ("缓存方案还没决定", "open"),
    ],
)
def test_polarity(text, expected):
    assert polarity(text) == expected
