"""The real agent programs, installed by scripts/install-hosts, against a scripted model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_hosts.drivers import DRIVERS, UNSHARE

DECISION = "We decided that this repo always uses Typst for invoice rendering."


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip)(reason)


class Desk:
    """One real host with atlaso set up for it, in a home folder whose name needs quoting."""

    def __init__(self, tool, folder):
        self.home, self.project = folder / "Zoë Dev", folder / "shop"
        self.home.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.host = DRIVERS[tool](self.home, self.project)
        self.host.env["ATLASO_EMBEDDING_MODEL"] = "none"

    def atlaso(self, *arguments, check=True):
        command = [Path(sys.executable).with_name("atlaso"), *arguments]
        done = subprocess.run(command, cwd=self.project, env=self.host.env, input="", capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def memories(self):
        self.atlaso("sync")
        return [json.loads(line) for line in self.atlaso("export").splitlines()]


@pytest.fixture
def desk(tool, tmp_path):
    require(DRIVERS[tool].executable(), f"{tool} is not installed; run scripts/install-hosts")
    isolates = shutil.which("unshare") and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    require(
        isolates and shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"), "needs Linux's `unshare -n` and `ip`"
    )
    desk = Desk(tool, tmp_path)
    try:
        desk.atlaso("setup", "--yes", "--tool", tool)
        desk.host.prepare()
        yield desk
    finally:
        desk.atlaso("stop", check=False)


def with_tools(requests):
    """The agent's own requests, without those for a title."""
    return [request for request in requests if json.loads(request).get("tools")]


@pytest.mark.parametrize("tool", DRIVERS)
def test_one_session_is_recorded_and_the_next_model_is_told(tool, desk):
    host = desk.host
    if tool == "codex":
        assert "trust them under /hooks" in desk.atlaso("doctor", check=False)
        host.trust_hooks()
    delegated = host.subagent("We always use Kamal for deploys in this repo.") if hasattr(host, "subagent") else []
    work = [
        host.shell("echo built"),
        host.shell("echo broken >&2; exit 3"),
        host.write(desk.project / "a.txt", "Quokka"),
    ]
    host.say(DECISION, *work, *delegated)

    stored = desk.memories()
    assert [(m["tool"], m["text"]) for m in stored if m["kind"] == "note"] == [(tool, DECISION)]
    observed = sorted((m for m in stored if m["kind"] == "observation"), key=lambda m: m["stated_at"])
    assert [word in m["text"] for word, m in zip(("echo built", "exit 3", "a.txt"), observed, strict=True)] == [
        True
    ] * 3
    assert ["failed" in m["tags"] for m in observed] == [False, True, False]
    assert not any("Quokka" in m["text"] or "Kamal" in m["text"] for m in stored)
    assert sorted(path.name for path in desk.project.iterdir()) == [".git", "a.txt"]

    # A note too long for the briefing can reach the model only through MCP.
    desk.atlaso("remember", "The canary host is called zebrafinch. " + "It is slow. " * 30)
    host.env["ATLASO_RECALL_MAX_TOKENS"] = "80"
    first, *_, last = with_tools(host.say("Which tool renders invoices?", host.mcp("recall", query="canary host")))
    assert first.count(DECISION) == 1
    assert "atlaso-memory" in first.replace("atlaso-memory>", "").replace("atlaso-memory&gt;", ""), (
        "the skill is listed"
    )
    assert "zebrafinch" not in first
    assert "zebrafinch" in last

    desk.atlaso("import", "--from", tool)
    after = desk.memories()
    assert sum(m["kind"] == "observation" for m in after) == 3, "our own MCP call is not recorded"
    assert sum(m["kind"] == "note" and "Typst" in m["text"] for m in after) == 1, "nor our own block, nor the history"
    checkup = json.loads(desk.atlaso("doctor", "--json"))["tools"][tool]
    assert checkup["last_seen"]
    assert checkup["problems"] == []


@pytest.mark.parametrize("tool", ["gemini"])
def test_the_host_that_blocks_on_a_missing_command_works_once_the_data_folder_is_gone(tool, desk):
    desk.atlaso("stop")
    shutil.rmtree(desk.home / ".atlaso")
    assert "Still there?" in with_tools(desk.host.say("Still there?"))[0]
