"""The session writer through the real `claude` and `codex`, against the scripted model."""

import json
import shlex

import pytest

from tests.support.sandbox import notes

ANSWER = {
    "operations": [
        {
            "op": "add",
            "note": "",
            "exchange": "E1",
            "quote": "eight trips the limiter",
            "type": "decision",
            "text": "The crawler runs seven workers, as eight trip the limiter.",
            "personal": False,
            "files": [],
            "ends": "",
        }
    ],
    "summary": {"goal": "Tune the crawler", "done": "", "dropped": "", "next": ""},
}
PROGRAMS = {"claude-code": "claude", "codex": "codex"}
STEPS = {"claude-code": {"tool": "StructuredOutput", "input": ANSWER}, "codex": {"text": json.dumps(ANSWER)}}
TOOLS_LEFT = {"claude-code": {"StructuredOutput", "DeferredToolPlaceholder"}, "codex": {"apply_patch", "tool_search"}}


@pytest.mark.parametrize("tool", PROGRAMS)
def test_a_chat_is_read_by_its_own_program_with_no_tool_hook_or_saved_chat(desk, tool, tmp_path):
    desk.host.say("Seven workers for the crawler, eight trips the limiter.")
    if tool == "codex":  # as for a user whose own config names the provider
        config = desk.home / ".codex/config.toml"
        config.write_text(f"{desk.host.PROFILE}\n{config.read_text()}")
    program, log, marker = tmp_path / "program", tmp_path / "requests", tmp_path / "hook fired"
    desk.host.as_program(program, [STEPS[tool]], log)
    for launcher in (desk.home / ".atlaso/bin").iterdir():
        launcher.write_text(f"#!/bin/sh\ntouch {shlex.quote(str(marker))}\n")
    saved = set(desk.home.rglob("*.jsonl"))
    desk.atlaso("config", "set", f"{PROGRAMS[tool]}_program", str(program))
    desk.atlaso("config", "set", "writer", "own")

    written = [note["text"] for note in notes(desk.memories()) if note["writer"] == "session"]
    assert written == [ANSWER["operations"][0]["text"]], desk.atlaso("status")
    request = json.loads(log.read_text().splitlines()[0])
    assert "eight trips the limiter" in str(request) and "long-term memory of a developer" in str(request)
    assert {offered.get("name", offered.get("type")) for offered in request["tools"]} <= TOOLS_LEFT[tool]
    assert not marker.exists(), "neither a hook nor an MCP server was started"
    assert set(desk.home.rglob("*.jsonl")) == saved
