"""What single hosts do beyond the ring."""

import re
import shutil

import pytest

from tests.real_hosts.conftest import sample
from tests.real_hosts.drivers import DRIVERS


@pytest.mark.parametrize("tool", sample(DRIVERS))
def test_hooks_and_server_are_found_from_the_home_folder_and_the_host_works_without_them(tool, desk):
    wait = [desk.host.shell("sleep 3")] if tool == "opencode2" else []  # it asks its model before MCP is connected
    desk.host.say("We always deploy with Kamal.", *wait, desk.host.mcp("remember", text="The canary is zebrafinch."))
    assert {m["text"] for m in desk.memories() if m["kind"] == "note"} == {
        "We always deploy with Kamal.",
        "The canary is zebrafinch.",
    }
    desk.atlaso("stop")
    shutil.rmtree(desk.home / ".atlaso")
    assert "Still there?" in desk.host.say("Still there?", desk.host.shell("touch ran"))[0]
    assert (desk.project / "ran").exists()
    assert not re.search(r"(?i)hook.*(fail|error)|bin/hook", desk.host.output)


@pytest.mark.parametrize("tool", ["codex"])
def test_codex_with_the_users_hooks_and_the_projects_is_briefed_once_they_are_trusted(tool, desk):
    desk.atlaso("rules", "add", "Never push to the release branch.")
    desk.atlaso("setup", "--yes", "--tool", "codex", "--project", str(desk.project))
    with (desk.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{desk.project}"]\ntrust_level = "trusted"\n')
    assert "trust them under /hooks" in desk.atlaso("doctor", check=False)
    desk.host.trust_hooks()
    request = desk.host.say("Hello")[0]
    assert desk.host.output.count("hook: SessionStart Completed") == 2
    assert request.count("Never push to the release branch.") == 1


@pytest.mark.parametrize("tool", ["copilot"])
def test_copilot_runs_a_projects_claude_hooks_and_the_turn_is_its_own(tool, desk):
    desk.atlaso("rules", "add", "Never push to the release branch.", "--block", "touch pushed")
    desk.atlaso("setup", "--yes", "--tool", "claude-code", "--project", str(desk.project))
    desk.atlaso("uninstall", "--yes", "--tool", "copilot")
    desk.host.env["GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"] = "true"
    launcher, away = str(desk.home / ".atlaso/bin/hook"), str(desk.home / "hook")
    steps = [
        desk.host.shell("touch pushed"),
        desk.host.shell("touch ran") | {"before": ["mv", launcher, away]},  # it denies a call if the hook fails
        desk.host.shell("true") | {"before": ["mv", away, launcher]},
    ]
    requests = desk.host.say("We decided that this repo always uses Typst for invoice rendering.", *steps)
    assert requests[0].count("Never push to the release branch.") == 1
    assert "`touch pushed`: Never push" in requests[1]
    assert [(desk.project / name).exists() for name in ("pushed", "ran")] == [False, True]
    assert [m["tool"] for m in desk.memories() if m["kind"] == "note"] == ["copilot"]


@pytest.mark.parametrize("tool", ["claude-code"])
def test_a_fork_repeats_no_turn(tool, desk):
    desk.host.say("We decided that this repo always uses Typst for invoice rendering.")
    desk.host.say("We decided that this repo always uses Kamal for deploys.", options=["--continue", "--fork-session"])
    desk.atlaso("import", "--from", tool)
    said = [m["text"] for m in desk.memories() if m["kind"] == "episode"]
    assert [sum(word in text for text in said) for word in ("Typst", "Kamal")] == [1, 1]


@pytest.mark.parametrize("tool", ["claude-code", "codex"])
def test_the_agent_may_remember_without_asking_and_may_not_forget(tool, desk):
    host = desk.host
    steps = host.mcp("remember", text="The canary host is zebrafinch."), host.mcp("forget", ids=["abcdef12"])
    assert "No memory has" not in host.say("Note the canary host", *steps)[-1]
    stored = desk.memories()
    (chat,) = {m["session"] for m in stored if m["kind"] == "episode"}
    assert [(m["text"], m["session"]) for m in stored if m["kind"] == "note"] == [
        ("The canary host is zebrafinch.", chat)
    ]


@pytest.mark.parametrize("tool", sample(DRIVERS))
def test_the_turn_in_which_the_agent_is_the_writer_is_neither_captured_nor_imported(tool, desk):
    desk.host.say("Fix the export of invoices, it should never include drafts.")
    wait = [desk.host.shell("sleep 3")] if tool == "opencode2" else []  # it asks its model before MCP is connected
    answered = desk.host.say("Update my atlaso notes, please", *wait, desk.host.mcp("unread_chats"))[-1]
    assert "Nothing waits to be read" in answered or "Unread exchanges in this project" in answered
    desk.atlaso("import", "--from", desk.host.tool)
    stored = str(desk.memories())
    assert "never include drafts" in stored and "my atlaso notes" not in stored
