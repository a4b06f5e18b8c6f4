"""The real agent programs, installed by scripts/install-hosts, against a scripted model."""

import json
import re
import shutil

import pytest

from tests.real_hosts.drivers import DRIVERS

DECISION = "We decided that this repo always uses Typst for invoice rendering."
NEWEST = "Release builds are signed on the machine in the basement, by the night job."


@pytest.mark.parametrize("tool", DRIVERS)
def test_one_session_is_recorded_and_the_next_model_is_told(tool, desk):
    """One test in steps, because each run of a host takes seconds and each step needs the one before."""
    if tool == "codex":
        doctor_asks_for_trust_and_the_user_gives_it(desk)
    a_session_leaves_one_note_and_its_actions(desk)
    the_next_model_gets_the_briefing_the_note_the_skill_and_mcp(desk)
    importing_the_hosts_history_adds_no_copy(desk)
    doctor_has_seen_the_hooks_fire(desk)


@pytest.mark.parametrize("tool", ["gemini"])
def test_the_host_that_blocks_on_a_missing_command_works_once_the_data_folder_is_gone(tool, desk):
    desk.atlaso("stop")
    shutil.rmtree(desk.home / ".atlaso")
    assert "Still there?" in with_tools(desk.host.say("Still there?"))[0]


def doctor_asks_for_trust_and_the_user_gives_it(desk):
    assert "trust them under /hooks" in desk.atlaso("doctor", check=False)
    desk.host.trust_hooks()


def a_session_leaves_one_note_and_its_actions(desk):
    host = desk.host
    delegated = host.subagent("We always use Kamal for deploys in this repo.") if hasattr(host, "subagent") else []
    work = {
        "echo built": host.shell("echo built"),
        "exit 3": host.shell("echo broken >&2; exit 3"),
        "a.txt": host.write(desk.project / "a.txt", "Quokka"),
    }
    host.say(DECISION, *work.values(), *delegated)

    stored = desk.memories()
    assert [(m["tool"], m["text"]) for m in stored if m["kind"] == "note"] == [(desk.tool, DECISION)]
    observed = [m for m in stored if m["kind"] == "observation"]
    failures = {word: ["failed" in m["tags"] for m in observed if word in m["text"]] for word in work}
    assert failures == {"echo built": [False], "exit 3": [True], "a.txt": [False]}
    assert not any("Quokka" in m["text"] for m in stored), "a file's contents"
    assert not any("Kamal" in m["text"] for m in stored), "a subagent's task"
    assert sorted(path.name for path in desk.project.iterdir()) == [".git", "a.txt"]


def the_next_model_gets_the_briefing_the_note_the_skill_and_mcp(desk):
    host = desk.host
    # A block has room for one note, so the newest comes only in the briefing, the decision only with the prompt,
    # and the long one only through MCP.
    desk.atlaso("remember", "The canary host is called zebrafinch. " + "It is slow. " * 30)
    desk.atlaso("remember", NEWEST)
    desk.atlaso("sync")
    host.env["ATLASO_RECALL_MAX_TOKENS"] = "60"
    turn = host.say("What do we use for invoice rendering?", host.mcp("recall", query="canary host"))
    first, *_, last = with_tools(turn)
    blocks = re.findall("atlaso-memory(?:>|&gt;)(.*?)/atlaso-memory", first)
    assert [(NEWEST in block, DECISION in block) for block in blocks] == [(True, False), (False, True)]
    assert re.search("atlaso-memory(?!>|&gt;)", first), "the skill is listed"
    assert "zebrafinch" not in first
    assert "zebrafinch" in last


def importing_the_hosts_history_adds_no_copy(desk):
    desk.atlaso("import", "--from", desk.tool)
    stored = desk.memories()
    assert sum(m["kind"] == "observation" for m in stored) == 3, "our own MCP call is not recorded"
    assert sum(m["kind"] == "note" and "Typst" in m["text"] for m in stored) == 1


def doctor_has_seen_the_hooks_fire(desk):
    checkup = json.loads(desk.atlaso("doctor", "--json"))["tools"][desk.tool]
    assert checkup["last_seen"]
    assert checkup["problems"] == []


def with_tools(requests):
    """The agent's own requests, without those for a title."""
    return [request for request in requests if json.loads(request).get("tools")]
