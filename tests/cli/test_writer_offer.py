"""Choosing the session writer in `setup`, with a script in the place of `claude`."""

import json
import tomllib

import pytest

from tests.support.sandbox import eventually, notes

NOTE = {"op": "add", "exchange": "E1", "quote": "seven workers", "text": "The crawler runs seven workers."}


@pytest.fixture
def claude(box):
    """Sets what the program does."""
    program = box.root / "programs/claude"
    program.parent.mkdir()
    box.env["PATH"] += f":{program.parent}"

    def claude(script):
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)

    claude("exit 1")
    return claude


def test_only_an_answer_or_the_flag_agrees_and_failures_are_told_and_tried_again(box, claude):
    setup = ("setup", "--tool", "claude-code")
    assert "llm_url" in box.run(*setup, "--writer", "llm", check=False).stderr
    assert "codex was not found" in box.run(*setup, "--writer", "codex", check=False).stderr
    assert not box.data.exists()
    assert "--writer own" in box.answer("y", *setup, "--yes").stdout and not (box.data / "config.toml").exists()
    asked = box.answer("y", *setup).stdout
    assert "through your `claude` to Anthropic" in asked and "quota" in asked
    config = tomllib.loads((box.data / "config.toml").read_text())
    assert (config["writer"], config["claude_program"]) == ("own", str(box.root / "programs/claude"))

    box.chat().turn("Run the crawler with seven workers")
    claude("""echo '{"is_error": true, "result": "Usage limit reached"}'; exit 1""")
    assert "Usage limit reached" in box.run("sync").stderr
    claude(f"trap 'touch {box.root}/ended; exit' TERM; while sleep 0.1; do :; done")
    assert "no answer in 1 seconds" in box.run("sync", ATLASO_WRITER_TIMEOUT_SECONDS="1").stderr
    eventually((box.root / "ended").exists)
    assert "1 exchange waiting; today 1 of 50 calls" in box.run("status").stdout
    claude(f"""[ "$ATLASO_DISABLED" ] && echo '{json.dumps({"structured_output": {"operations": [NOTE]}})}'""")
    assert "read 1 exchange and wrote 1 note" in box.run("sync").stdout
    assert [note["writer"] for note in notes(box.memories(), NOTE["text"])] == ["session"]
    assert not [path for path in box.files_holding("seven workers") if path.parent.name == "writer"]
