"""What is particular to each host's settings."""

import json

import pytest

from atlaso import hosts
from atlaso.cli.common import tools_named
from atlaso.install import tools
from atlaso.install.manifest import Install


@pytest.mark.parametrize(
    ("tool", "file", "content", "named"),
    [
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        ("copilot", ".copilot/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("qwen", ".qwen/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("droid", ".factory/settings.json", '{"hooksDisabled": true}', "hooksDisabled"),
    ],
)
def test_hooks_that_are_switched_off_are_reported(tool, file, content, named, machine):
    site = machine.plan().site(Install(tool))
    assert list(hosts.load(tool).obstacles(site)) == []
    machine.write(file, content)
    assert [named in obstacle for obstacle in hosts.load(tool).obstacles(site)] == [True]


def test_droids_hooks_follow_a_hooks_file_which_has_no_hooks_key(machine):
    machine.setup("droid")
    theirs = '{"Stop": [{"hooks": [{"type": "command", "command": "theirs"}]}]}'
    file = machine.write(".factory/hooks.json", theirs)
    assert ".factory/hooks.json" in machine.faults()
    machine.setup("droid")
    assert json.loads(file.read_text()).keys() == hosts.load("droid").EVENTS.keys()
    assert not file.with_name("settings.json").exists()
    machine.uninstall()
    assert file.read_text() == theirs


def test_approvals_join_the_users_own_are_shown_in_the_plan_and_leave_again(machine):
    theirs = '{"permissions": {"allow": ["Bash(ls:*)"], "deny": ["mcp__atlaso__remember"]}}'
    file = machine.write(".claude/settings.json", theirs)
    (change,) = [change for change in machine.setup("claude-code").pending if change.file == str(file)]
    assert "without asking" in change.what
    permissions = json.loads(file.read_text())["permissions"]
    assert permissions["allow"][:2] == ["Bash(ls:*)", "mcp__atlaso__recall"]
    assert permissions["deny"] == ["mcp__atlaso__remember"]
    machine.uninstall()
    assert file.read_text() == theirs


def test_antigravity_is_not_taken_for_gemini_cli(machine):
    machine.write(".gemini/antigravity-cli/cli.log", "")
    assert tools.detected(machine.plan()) == ["antigravity"]
    machine.write(".gemini/settings.json", "{}")
    assert tools.detected(machine.plan()) == ["antigravity", "gemini"]


def test_cursors_rule_is_in_a_plugin_since_the_editor_reads_none_from_the_home_folder(machine):
    machine.setup("cursor")
    assert [path.parent.relative_to(machine.home).as_posix() for path in machine.home.rglob("*.mdc")] == [
        ".cursor/plugins/local/atlaso/rules"
    ]
    assert [install.plugin for install in tools.installed(machine.plan())] == [False]


@pytest.mark.parametrize(
    ("tool", "variable", "file"),
    [
        ("cline", "CLINE_MCP_SETTINGS_PATH", ""),
        ("amp", "AMP_SETTINGS_FILE", ""),
        ("copilot", "COPILOT_HOME", "hooks/atlaso.json"),
        ("qwen", "QWEN_HOME", "settings.json"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/atlaso.js"),
        ("droid", "FACTORY_HOME_OVERRIDE", ".factory/settings.json"),
    ],
)
def test_a_hosts_variable_moves_its_files(tool, variable, file, machine):
    machine.env[variable] = str(machine.home / "moved")
    machine.setup(tool)
    assert (machine.home / "moved" / file).is_file()


def test_a_tool_is_known_by_its_title_and_its_aliases():
    assert tools_named(["GitHub Copilot", "Qwen Code,kilocode", "agy"]) == ["copilot", "qwen", "kilo", "antigravity"]
