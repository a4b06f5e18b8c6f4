"""Recall reaches a model only in that host's own shape, and within its cap."""

import json

import pytest

from atlaso import hosts
from atlaso.recall import render
from atlaso.records import TOOLS

NOTES = "[not JSON] 東京 notes"


def nested(event):
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": NOTES}}


CARRIERS = [
    ("claude-code", "SessionStart", nested("SessionStart")),
    ("claude-code", "UserPromptSubmit", nested("UserPromptSubmit")),
    ("codex", "SessionStart", nested("SessionStart")),
    ("codex", "UserPromptSubmit", nested("UserPromptSubmit")),
    ("gemini", "SessionStart", nested("SessionStart")),
    ("gemini", "BeforeAgent", nested("BeforeAgent")),
    ("cursor", "sessionStart", {"additional_context": NOTES}),
    ("cursor", "beforeSubmitPrompt", {"additional_context": NOTES, "continue": True}),
    ("cursor", "UserPromptSubmit", {"additional_context": NOTES, "continue": True}),
    ("cursor", "postToolUse", {"additional_context": NOTES}),
    ("cline", "UserPromptSubmit", {"cancel": False, "contextModification": NOTES}),
    ("cline", "PostToolUse", {"cancel": False, "contextModification": NOTES}),
    ("cline", "beforeRun", {"cancel": False, "contextModification": NOTES}),
    ("opencode", "chat.message", {"context": NOTES}),
]


@pytest.mark.parametrize(("tool", "event", "expected"), CARRIERS)
def test_output_has_exactly_the_keys_that_the_host_knows(tool, event, expected):
    host = hosts.load(tool)
    assert json.loads(host.respond(event, NOTES, "")) == expected
    assert host.respond(event, "", "") == ""


@pytest.mark.parametrize(
    ("tool", "event"),
    [
        ("claude-code", "Stop"),
        ("codex", "Stop"),
        ("gemini", "AfterAgent"),
        ("cursor", "stop"),
        ("cline", "TaskComplete"),
    ],
)
def test_the_end_of_a_turn_says_nothing_since_output_there_can_restart_the_model(tool, event):
    assert hosts.load(tool).respond(event, NOTES, "a notice") == ""
    assert not hosts.load(tool).shows_notice(event)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_notice_is_passed_on_with_a_prompt(tool):
    host = hosts.load(tool)
    assert host.shows_notice(host.SAMPLE[0])
    assert "run `atlaso connect`" in host.respond(host.SAMPLE[0], "", "run `atlaso connect`")


def test_a_full_block_and_a_long_notice_fit_the_tightest_cap():
    output = hosts.load("cursor").respond("sessionStart", "x" * render.MAX_BYTES, "y" * 5_000)
    assert len(json.loads(output)["additional_context"]) < 10_000


@pytest.mark.parametrize("tool", TOOLS)
def test_half_a_surrogate_pair_never_reaches_the_host(tool):
    host = hosts.load(tool)
    output = host.respond(host.SAMPLE[0], "cut \ud83d here", "")
    assert b"cut ? here" in json.dumps(json.loads(output), ensure_ascii=False).encode()
