"""The installed command runs wherever the host does, and never blocks the agent."""

import json
import subprocess
import sys

import pytest

import atlaso
from atlaso import hosts
from atlaso.errors import Unavailable
from atlaso.install.manifest import Install
from atlaso.install.tools import time_hook
from atlaso.records import TOOLS


def site_of(machine, tool):
    return machine.plan().site(Install(tool))


def run(command, machine):
    env = {"HOME": str(machine.home), "PATH": "/nowhere"}
    done = subprocess.run(command, shell=isinstance(command, str), env=env, input="{}", capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize("tool", TOOLS)
def test_the_installed_command_answers_from_a_home_with_spaces_and_quotes(machine, tool):
    machine.setup(tool)
    assert time_hook(site_of(machine, tool)) > 0


def test_the_mcp_launcher_needs_no_path_and_ignores_a_package_in_the_project(machine):
    machine.setup("codex")
    machine.write("project/atlaso/__init__.py", "raise SystemExit(9)")
    env = {"PYTHONPATH": str(machine.home / "project")}
    command = [machine.data / "bin/atlaso", "--version"]
    assert atlaso.__version__ in subprocess.check_output(command, cwd=machine.home / "project", env=env, text=True)


@pytest.mark.parametrize("python", ["gone", "dangling link", "without the package"])
def test_a_hook_whose_program_is_gone_exits_0_in_silence(machine, monkeypatch, python):
    stand_in = machine.home / "python"
    if python == "dangling link":
        stand_in.symlink_to("removed")
    elif python == "without the package":
        machine.write("python", "#!/bin/sh\necho No module named atlaso >&2\nexit 2\n").chmod(0o755)
        monkeypatch.setattr(atlaso, "__file__", str(machine.home / "removed/__init__.py"))
    monkeypatch.setattr(sys, "executable", str(stand_in))
    machine.setup("claude-code")
    assert run(site_of(machine, "claude-code").command("UserPromptSubmit"), machine) == (0, "")
    with pytest.raises(Unavailable, match="moved or removed"):
        time_hook(site_of(machine, "claude-code"))


def test_hooks_survive_an_upgrade_that_moves_the_package(machine, monkeypatch):
    monkeypatch.setattr(atlaso, "__file__", str(machine.home / "python3.11/site-packages/atlaso/__init__.py"))
    machine.setup("cursor")
    assert time_hook(site_of(machine, "cursor")) > 0


def test_setup_from_another_install_rewrites_only_the_launchers(machine, monkeypatch):
    machine.setup(*TOOLS)
    monkeypatch.setattr(sys, "executable", "/another/bin/python")
    assert {change.what for change in machine.setup(*TOOLS).pending} == {"launcher"}


@pytest.mark.parametrize("arguments", ["", "--flag", "cursor", "cursor noSuchEvent", "vim stop", "cursor stop extra"])
def test_unknown_arguments_exit_0(machine, arguments):
    machine.setup("cursor")
    assert run([machine.data / "bin/hook", *arguments.split()], machine) == (0, "")


@pytest.mark.parametrize(
    ("tool", "name", "settings", "finding"),
    [
        ("cursor", ".cursor/hooks.json", {"hooks": {"onSave": []}}, "'onSave'"),
        ("claude-code", ".claude/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("codex", ".codex/hooks.json", {"version": 1}, "'version'"),
        ("codex", ".codex/hooks.json", {}, "trust them under /hooks"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig"),
        ("cline", ".cline/data/globalState.json", {"hooksEnabled": False}, "switched off"),
    ],
)
def test_a_host_setting_that_keeps_hooks_from_firing_is_found(machine, tool, name, settings, finding):
    assert list(hosts.load(tool).obstacles(site_of(machine, tool))) == []
    machine.write(name, json.dumps(settings))
    machine.setup(tool)
    assert finding in " ".join(hosts.load(tool).obstacles(site_of(machine, tool)))


# What each real host did with its hooks' file saved so.
READ_BY = {
    "comments": (lambda text: f"// mine, ]\n{text}".encode(), {"gemini"}),
    "trailing commas": (lambda text: text.replace("}\n}", "},\n}").encode(), set()),
    "a byte order mark": (lambda text: text.encode("utf-8-sig"), {"claude-code"}),
    "UTF-16 text": (lambda text: text.encode("utf-16"), {"claude-code"}),
    "bytes that are not UTF-8": (lambda text: text.encode("latin-1"), {"claude-code", "gemini"}),
}


@pytest.mark.parametrize("liberty", READ_BY)
def test_a_file_that_the_installer_reads_and_the_host_does_not_is_found(machine, liberty):
    save, readers = READ_BY[liberty]
    files = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
    for tool, name in files.items():
        machine.write(name, save('{\n"description": "é, } //",\n"hooks": {}\n}'))
        found = [line for line in hosts.load(tool).obstacles(site_of(machine, tool)) if "cannot read" in line]
        assert [f"which has {liberty};" in line for line in found] == [True] * (tool not in readers), tool
