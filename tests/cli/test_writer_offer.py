"""Choosing the session writer in `setup`, with scripts in the place of the tools' programs."""

import json
import tomllib

import pytest

from atlaso.store import Store
from tests.support.sandbox import eventually, notes

SETUP = ("setup", "--tool", "claude-code")
NOTE = {
    "op": "add",
    "exchange": "E1",
    "quote": "the crawler with seven workers",
    "text": "The crawler runs seven workers.",
}
CENTS = "Prices in this shop are always stored as whole cents"
PROOF = {"op": "add", "exchange": "E1", "quote": CENTS, "text": f"{CENTS}."}


def answers(operation):
    return f"""[ "$ATLASO_DISABLED" ] && echo '{json.dumps({"structured_output": {"operations": [operation]}})}'"""


def config(box):
    path = box.data / "config.toml"
    return tomllib.loads(path.read_text()) if path.exists() else {}


@pytest.fixture
def claude(box):
    """Sets what the program does."""
    program = box.root / "programs/claude"
    program.parent.mkdir()
    box.env["PATH"] += f":{program.parent}"

    def claude(script):
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)

    claude(answers(PROOF))
    return claude


def test_only_an_answer_or_the_flag_agrees_and_failures_are_told_and_tried_again(box, claude):
    assert "llm_url" in box.run(*SETUP, "--writer", "llm", check=False).stderr
    assert "codex was not found" in box.run(*SETUP, "--writer", "codex", check=False).stderr
    assert not box.data.exists()
    assert "--writer own" in box.answer("y", *SETUP, "--yes").stdout
    assert "--writer own" in box.run(*SETUP).stdout and "--writer own` turns it on" in box.run("status").stdout
    assert not config(box) and not box.json("status")["writer"]["calls_today"]
    asked = box.answer("", *SETUP).stdout
    assert all(words in asked for words in ("your `claude` to Anthropic", "quota", "1,200 tokens", "600,000", "terms"))
    assert (config(box)["writer"], config(box)["claude_program"]) == ("own", str(box.root / "programs/claude"))
    assert box.json("status")["writer"]["calls_today"] == 1 and not box.files_holding("rounding broke")
    assert not box.memories() and "?" not in box.answer("", *SETUP).stderr

    box.chat().turn("Run the crawler with seven workers")
    claude("""echo '{"is_error": true, "result": "Usage limit reached"}'; exit 1""")
    assert "Usage limit reached" in box.run("sync").stderr
    claude(f"trap 'touch {box.root}/ended; exit' TERM; while sleep 0.1; do :; done")
    assert "no answer in 1 seconds" in box.run("sync", ATLASO_WRITER_TIMEOUT_SECONDS="1").stderr
    eventually((box.root / "ended").exists)
    assert "of 600,000 tokens, in 2 of 200 calls\n          waiting: 1 chat (1 exchange)" in box.run("status").stdout
    claude(answers(NOTE))
    assert "read 1 exchange and wrote 1 note" in box.run("sync").stdout
    assert [note["writer"] for note in notes(box.memories(), NOTE["text"])] == ["session"]
    assert not [path for path in box.files_holding("seven workers") if "writer" in path.parts]

    assert box.json("doctor")["tools"]["claude-code"]["writer_program"] == str(box.root / "programs/claude")
    (box.root / "programs/claude").unlink()
    assert "problem: the session writer cannot read its chats" in box.run("doctor", check=False).stdout


def test_a_no_is_remembered_and_a_no_to_the_last_release_is_asked_once_more(box, claude):
    box.setup("claude-code").chat().turn("Run the crawler with seven workers")
    box.run("sync")
    with Store(str(box.data)) as store:
        store.journal.stamp("writer")
    asked = box.answer("n", *SETUP)
    assert "Turn it on? [Y/n]" in asked.stderr and "It starts with 1 recent chat" in asked.stdout
    assert "Turn it on?" not in box.answer("y", *SETUP).stderr and not config(box)


def test_a_model_that_fails_its_test_call_is_not_switched_on(box, claude):
    scripts = {
        "Not logged in": """echo '{"is_error": true, "result": "Not logged in"}'; exit 1""",
        "wrote no note": """echo '{"structured_output": {"operations": []}}'""",
        "its note was refused": answers({**PROOF, "quote": "words that nobody said"}),
    }
    for cause, script in scripts.items():  # one sandbox for all, since starting a brain takes seconds
        claude(script)
        done = box.run(*SETUP, "--writer", "own", check=False)
        assert done.returncode == 1 and cause in done.stderr
        assert "is off for Claude Code" in done.stderr.splitlines()[-1]
        assert "writer is on" not in done.stdout and "Set up. Next:" in done.stdout and not config(box)


def test_one_tools_failure_leaves_the_others_on_and_is_tried_again(box, claude):
    claude("exit 1")
    both = (*SETUP, "--tool", "cursor")
    done = box.answer("\n", *both)
    assert "is on for Cursor." in done.stdout and "is off for Claude Code" in done.stderr
    assert not box.json("status")["writer"]["tools"]
    claude(answers(PROOF))
    assert "has not been shown to work for Claude Code" in box.run(*both).stdout
    assert "Turn it on for Claude Code too?" in box.answer("", *both).stderr
    assert box.json("status")["writer"]["tools"] == {"claude-code": "claude"}

    box.run("config", "set", "writer", "off", "--tool", "claude-code")
    assert "Claude Code keeps its own setting" in box.run(*both, "--writer", "own").stdout
    assert not box.json("status")["writer"]["tools"]


def test_a_user_of_cursor_alone_is_asked_and_told_of_waiting_chats(box):
    assert "read by the agent in your chat" in box.answer("\n", "setup", "--tool", "cursor").stdout
    assert config(box)["writer"] == "own"
    box.run("setup", "--tool", "cursor", "--writer", "own")
    box.chat("cursor").turn("Run the crawler with seven workers")
    box.run("sync")
    assert 'waiting: 1 chat of Cursor; type "update my atlaso notes"' in box.run("status").stdout
    assert "the agent in the chat, on request" in box.run("doctor", check=False).stdout


def test_a_server_is_tried_once_for_all_tools_and_without_the_shells_variables(box, stand_in):
    both = (*SETUP, "--tool", "codex", "--writer", "llm")
    stand_in.status = 401
    failed = box.run(*both, check=False).stderr
    assert "HTTP 401" in failed and "llm_key" in failed and "writer" not in config(box)
    stand_in.status, stand_in.sent = 200, []
    assert f"small at {stand_in.url} worked" in box.run(*both, ATLASO_WRITER_DAILY_CALLS="0").stdout
    assert len(stand_in.sent) == 1 and config(box)["writer"] == "llm"
