"""The checks on the commands and the bans that the session writer's model gives with a note."""

import json

import pytest

from atlaso.notes.writer import operations, request
from atlaso.records.episodes import Episode

WORK = {
    "commands": ["make seed", "git push --force origin main", "uv run pytest -x", "npm run build"],
    "failures": ["gh api repos/a/b/pulls"],
    "files": ["src/generated/api.ts", "yarn.lock"],
}


def details(said, quote=None, reply="OK.", **fields):
    chat = [Episode("e1", "set it up", "Done.", 1, WORK), Episode("e2", said, reply, 2, {})]
    entry = {"op": "add", "exchange": "E2", "quote": quote or said, "text": f"{quote or said} Always.", **fields}
    answer = operations.check(json.dumps({"operations": [entry]}), request.build(chat, [], [], 8_000), "")
    return answer.operations[0].draft.details


@pytest.mark.parametrize(
    ("said", "command", "is_blocked"),
    [
        ("No, never run the seeds here, they wipe the shared data.", "make seed", True),
        ("Never force push.", "git push --force", True),
        ("Never force push.", "git push", False),
        ("Never run `git push --force`.", "git push", False),
        ("Never run git push -f", "git push", False),
        ("Never push to main.", "git push", False),
        ("Never push to main.", "git push * main", True),
        ("Use pnpm instead of npm.", "npm", True),
        ("Don't use npm install", "npm", False),
        ("Don't run terraform apply or make reset.", "make reset", True),
        ("Never do that again, it wiped my data.", "make seed", True),
        ("Never do that again, it wiped my data.", "git push", False),
        ("No, rather look at the logs.", "make seed", False),
        ("Never use mocks, run make seed.", "make seed", False),
        ("Don't git push before the tests pass.", "git push", False),
        ("If the tests fail, don't git push.", "git push", False),
        ("Never run make seed. Unless I ask for it.", "make seed", False),
        ("Never run make seed on production.", "make seed", False),
        ("Führe niemals make seed aus.", "make seed", True),
        ("Никогда не запускай make seed без спроса.", "make seed", False),
    ],
)
def test_a_command_is_blocked_only_if_it_was_banned_outright_and_whole(said, command, is_blocked):
    found = details(said, bans=[command])
    assert (found["proposed"], "would_block" in found) == ("banned", is_blocked)


@pytest.mark.parametrize(
    ("said", "glob", "is_protected"),
    [
        ("Stop editing the generated files.", "src/generated/**", True),
        ("Stop editing the generated files.", "src/**", False),
        ("Never edit src/generated/api.ts", "src/generated", False),
        ("Never edit src/generated/api.ts", "src/generated/api.ts", True),
        ("Never touch *.lock files.", "*.lock", True),
        ("Never touch yarn.lock by hand.", "*.lock", False),
        ("Never touch vendor/ in this repo.", "vendor/**", True),
        ("Never touch vendor/ in this repo.", "**", False),
        ("Don't change the retry logic.", "src/generated/api.ts", False),
        ("Don't edit yarn.lock without asking.", "yarn.lock", False),
    ],
)
def test_a_path_is_protected_only_as_far_as_it_was_banned(said, glob, is_protected):
    assert details(said, protects=[glob]).get("would_protect", []) == ([glob] if is_protected else [])


@pytest.mark.parametrize(
    ("said", "fields"),
    [
        ("Always run make seed first.", {"bans": ["make seed"]}),
        ("Never wipe the database.", {"bans": ["dropdb shop", "make", "make seed && ls", 7]}),
        ("look:\n> Never run make seed.", {"quote": "Never run make seed.", "bans": ["make seed"]}),
        ("go on", {"quote": "Never run make seed.", "reply": "Never run make seed.", "bans": ["make seed"]}),
    ],
)
def test_nothing_is_proposed_without_the_users_own_ban_of_something_in_the_chat(said, fields):
    assert "proposed" not in details(said, **fields)


def test_a_call_that_the_user_refused_can_be_banned():
    found = details("Never do that, it is dangerous.", reply="I had proposed: Bash dropdb shop", bans=["dropdb shop"])
    assert found["would_block"] == ["dropdb shop"]


def test_a_command_trigger_is_a_specific_command_of_the_chat():
    said = "Lists from gh pr list need paging."
    kept = ["gh api", "gh pr list", "pytest"]
    assert details(said, on_commands=kept)["on_commands"] == kept
    for command in ("git", "make", "git *", "npm run", "uv run", "cargo test", "gh api | jq", "*"):
        assert "on_commands" not in details(said, on_commands=[command])
