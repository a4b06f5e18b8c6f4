"""With no model, only an explicit standing statement by the user is a note."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import atlaso
from atlaso.language import standing
from atlaso.notes.items import polarity_tag
from atlaso.notes.statements import drafts_in, is_correction

PROJECT = "git.example.test/acme/bank"
TASTE = "I prefer tabs in all my projects."


def texts(prompt):
    return [draft.text for draft in drafts_in(prompt, PROJECT)]


def scopes(prompt):
    return [draft.scope for draft in drafts_in(prompt, PROJECT)]


@pytest.mark.parametrize(
    "said",
    [
        "Remember that the staging database is reset every night.",
        "and remember to always sign the release tags",
        "From now on, write the changelog entry before the code.",
        "Use pnpm for installs going forward.",
        "We always deploy with Kamal, never by hand.",
        "Never edit a migration once it is merged. Otherwise the replicas drift.",
        "When parsing JSON output, always use jq.",
        "We decided to render invoices with Typst.",
        "We switched from Redis to Valkey for sessions.",
        "In this repo the metrics port is 9102.",
        "Money is stored as integer cents everywhere in this codebase.",
        "Images here are built with Earthly.",
        "As a rule, logic lives in domain modules, and commands only call those modules.",
        "The queue is RabbitMQ. Remember that.",
        "A partir de ahora escribe los commits en español.",
        "Daqui pra frente, use sempre o logger estruturado.",
        "Désormais, les migrations sont écrites à la main.",
        "Ab jetzt werden alle Preise in Cent gespeichert.",
        "Запомни: релизы выходят по четвергам.",
        "以后都用 pnpm 安装依赖。",
        "このリポジトリでは日付をUTCで保存します。",
    ],
)
def test_a_standing_statement_is_a_note_word_for_word(said):
    assert texts(said) == texts(f"/review {said}") == [said]
    assert standing.is_statement(said)


@pytest.mark.parametrize(
    "said",
    [
        "Throw away everything we have done so far.",
        "don't change anything, just check the report",
        "let's use the other library instead",
        "1. both\n2. only the open ones\n3. no",
        "never mind, leave the header",
        "always the same error on login",
        "I always get a timeout on the second request.",
        "You always forget the tests.",
        "We never close the file, which is the bug.",
        "the variable is declared but never used",
        "Always use the mock server for now.",
        "Never do that again.",
        "remember it only covers spawning",
        "Remember that this test only checks the parser.",
        "Summarise the feature. Keep in mind that manual commits can hold a person's changes.",
        "remember to push when you are done",
        "Do you remember that we use pnpm?",
        "Should we always squash?",
        "Maybe we should always squash.",
        "In this repo, find every use of the old client.",
        "Set the dev server to another port in this project.",
        "In the future we might support GitLab.",
        "I prefer the second option.",
        'Change the banner to "Always use a strong password".',
        "Forget that we always deploy with Helm.",
        "Remember that the checklist has three steps:",
        "Vuelve al último commit y borra los cambios",
        "Wir haben immer noch den alten Build.",
        "# Task\nYou are a reviewer. Always answer in JSON.",
        "Build the page as follows. " * 70 + "Always show the total first.",
    ],
)
def test_an_order_for_the_moment_a_symptom_or_a_fragment_is_none(said):
    assert texts(said) == []


def test_the_task_around_a_statement_is_left_out():
    assert texts("Revert the last commit. From now on, never force-push. Then rerun CI.") == [
        "From now on, never force-push."
    ]
    assert texts("delete the branch, and never push to main directly") == ["never push to main directly"]
    assert not standing.is_statement("Revert the last commit. From now on, never force-push.")


def test_a_list_goes_with_the_statement_that_opens_it():
    assert texts("From now on:\n- small commits\n- no emoji\n\nfix the build") == [
        "From now on: small commits; no emoji"
    ]


@pytest.mark.parametrize(
    "said",
    [
        TASTE,
        "I prefer short functions.",
        "In all my projects, I always want British English.",
        "Use trailing commas. That goes for all my projects.",
        "From now on, answer me in German.",
        "my shell is fish",
        "Dans tous mes projets, utilise des tabulations.",
    ],
)
def test_what_is_about_the_user_is_personal(said):
    assert scopes(said) == ["personal"]


@pytest.mark.parametrize(
    "said",
    [
        "In this repo we prefer tabs.",
        "Always use type hints.",
        "I always deploy through jump.globex.internal first.",
        "I always add Dana as a reviewer.",
        "I never touch the ledger tables directly.",
        "i always ask acme before a release",
        "In all my projects, bill my client by quarter hours.",
        "From now on always answer me with a ticket number like OPS-12.",
        f"find the typos\n{TASTE}",
    ],
)
def test_a_project_a_client_a_host_or_a_doubt_means_project(said):
    assert scopes(said) == ["project"]


def test_a_project_fact_does_not_travel_with_a_preference():
    drafts = drafts_in(f"Add the tests. {TASTE} This repo uses Kamal for deploys.")
    assert {d.scope: d.text for d in drafts} == {"project": "This repo uses Kamal for deploys.", "personal": TASTE}


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("No, the limit is 7.", True),
        ("ok, but use the queue instead", True),
        ("Always sign the tags.", True),
        ("нет, так нельзя", True),
        ("now add the export", False),
        ("why does it fail?\n```\n" + "no such file\n" * 20 + "```", False),
    ],
)
def test_a_correction_is_told_from_a_request(prompt, expected):
    assert is_correction(prompt) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Invoices are rendered with Typst.", "positive"),
        ("The todo list is stored in IndexedDB.", "positive"),
        ("Never edit the generated client.", "cautionary"),
        ("Careful: the seed script wipes the database.", "cautionary"),
        ("We haven't decided on a queue yet.", "open"),
        ("Should the cache be shared?", "open"),
    ],
)
def test_polarity(text, expected):
    assert polarity_tag(text) == f"polarity:{expected}"


PIECES = ["we always use ", "I prefer ", "remember: ", "```", "\n", "\n\n", "- ", "> ", "# ", ":", ". ", "`", '"']


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*PIECES, "记住", "\ud83d", "x" * 500]) | st.text(max_size=8)).map("".join))
def test_any_text_gives_a_few_short_lines_of_its_own_words(prompt):
    found = texts(prompt)
    assert len(found) <= 5
    for text in found:
        assert 0 < len(text) <= standing.MAX_STATEMENT and len(text.splitlines()) == 1
        assert set(filter(str.isalpha, text)) <= set(prompt)


def test_it_runs_on_the_standard_library_alone():
    root = str(Path(atlaso.__file__).parent.parent)
    code = f"import sys; sys.path.insert(0, {root!r}); from atlaso.notes.statements import drafts_in; "
    code += "print(drafts_in('We always use Nix in this repo.')[0].scope)"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True) == "project\n"
