"""`atlaso setup`, `doctor` and `uninstall` as a user runs them."""

import json
import shutil
import subprocess

import pytest

from atlaso.client import daemon_calls
from tests.support.sandbox import notes

THEIRS = b'\xef\xbb\xbf{\r\n\t"theme": "dark"\r\n}'


@pytest.fixture
def box(box, machine):
    """The program in the home of `machine`, which installs without the seconds that a sign-in takes."""
    box.home, box.data = machine.home, machine.data
    box.env |= machine.env
    return box


def refusal(box, *arguments):
    done = box.run(*arguments, check=False)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def checkups(box):
    return json.loads(box.run("doctor", "--json", check=False).stdout)["tools"]


def test_from_setup_to_uninstall_only_the_memories_are_left(box, machine):
    box.env["PATH"] = "/usr/bin:/bin"
    machine.write(".claude/settings.json", THEIRS)
    project, before = box.project(), machine.snapshot()
    assert "/hooks" in box.run("setup", "--tool", "claude-code,codex").stdout, "the user is told of Codex's trust step"
    assert "trusted_hash" not in (box.home / ".codex/config.toml").read_text()
    installed = checkups(box)["claude-code"]
    assert (installed["installed"], installed["last_seen"], installed["problems"]) == (True, None, [])
    assert installed["hook_ms"] is not None
    verdict = box.run("doctor", check=False).stdout
    assert "Brain: answers" in verdict and "No problem found" not in verdict

    box.chat("claude-code", project).turn("We decided that this repo always uses Typst for invoices.")
    assert [memory["tool"] for memory in notes(box.memories())] == ["claude-code"], "and doctor's sample is not stored"
    found = checkups(box)
    assert (bool(found["claude-code"]["last_seen"]), found["codex"]["last_seen"]) == (True, None)
    assert subprocess.check_output(["git", "status", "--porcelain", "--ignored"], cwd=project) == b""

    box.run("rules", "add", "Never push to the release branch.", cwd=project)
    box.run("rules", "sync", cwd=project)
    left = box.run("uninstall").stdout.partition("Left in place:")[2]
    assert "~/.atlaso: your memories" in left and "AGENTS.md: the block" in left and ": the program" in left
    assert machine.snapshot() == before
    assert not daemon_calls.is_running(str(box.data))
    assert not (box.data / "bin").exists()
    assert "Typst" in box.run("export").stdout


def test_looking_changes_nothing_on_a_new_machine(box, machine):
    assert "no coding agent was found" in refusal(box, "setup")
    (box.home / ".cursor").mkdir()
    assert {change["tool"] for change in box.json("setup", "--dry-run")} == {None, "cursor"}
    assert "atlaso setup --tool cursor" in box.run("doctor", check=False).stdout
    assert box.run("uninstall").stdout == "No file needs to change.\n"
    assert list(box.home.rglob("*")) == [box.home / ".cursor"]


def test_verify_and_doctor_report_every_fault_though_one_file_is_broken(box, machine):
    machine.setup("cursor", "claude-code")
    box.run("setup", "--verify")
    machine.write(".cursor/hooks.json", "{")
    (box.home / ".claude.json").unlink()
    done = box.run("setup", "--verify", "--json", check=False)
    faulty = {entry["file"]: entry["state"] for entry in json.loads(done.stdout) if entry["state"] != "ok"}
    assert faulty == {f"{box.home}/.cursor/hooks.json": "drift", f"{box.home}/.claude.json": "missing"}
    assert done.returncode == 1
    found = checkups(box)
    assert ["hooks.json cannot be parsed" in problem for problem in found["cursor"]["problems"]] == [True]
    assert found["claude-code"]["problems"] == [
        "our part of ~/.claude.json is missing; run `atlaso setup --tool claude-code`"
    ]


def test_doctor_finds_a_hook_whose_program_has_moved(box, machine, monkeypatch):
    monkeypatch.setattr("sys.executable", str(box.home / "old/python"))
    machine.setup("gemini")
    found = checkups(box)["gemini"]
    assert found["hook_ms"] is None
    assert any("moved or removed; run `atlaso setup`" in problem for problem in found["problems"])


def test_a_deleted_project_can_still_be_uninstalled(box, machine, tmp_path):
    (project := tmp_path / "my shop").mkdir()
    machine.setup("cursor", project=project)
    shutil.rmtree(project)
    (problem,) = checkups(box)["cursor"]["problems"]
    assert problem.endswith(f"is gone; run `atlaso uninstall --tool cursor --project '{project}'`")
    box.run("uninstall", "--tool", "cursor", "--project", project)
    assert machine.plan().manifest.installs == []
    assert not project.exists()


def test_cursors_plugin_bundle_is_never_put_beside_a_projects_hooks_json(box, machine, tmp_path):
    (project := tmp_path / "shop").mkdir()
    machine.setup("cursor", project=project)
    assert "atlaso uninstall --tool cursor --project" in refusal(box, "setup", "--tool", "cursor", "--cursor-plugin")
    machine.uninstall()
    machine.setup("cursor", plugin=True)
    assert "already covers" in refusal(box, "setup", "--tool", "cursor", "--project", project)
    assert list(project.iterdir()) == []
    assert box.json("setup", "--dry-run") == [], "a later setup keeps the bundle"
