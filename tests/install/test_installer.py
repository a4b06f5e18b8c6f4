"""Neither setup nor uninstall may damage what the user has."""

import json
import shutil
import tomllib

import pytest

from atlaso import hosts
from atlaso.cli.common import tools_named
from atlaso.errors import BadInput, StorageError, Unavailable
from atlaso.install import disk, leftovers, tools
from atlaso.install.manifest import Install
from atlaso.install.plan import apply
from atlaso.records import TOOLS
from atlaso.system import jsonc

THEIR_GROUP = {"hooks": [{"type": "command", "command": "/usr/local/bin/hook claude-code Stop"}]}
THEIRS = {
    ".cursor/hooks.json": (
        '{\n    "version": 1,\n    // their comment\n    "hooks": {"stop": [{"command": "theirs"}]}\n}\n'
    ),
    ".cursor/mcp.json": '{"mcpServers": {"theirs": {"url": "https://example.test//mcp"}}}',
    ".claude/settings.json": json.dumps({"theme": "dark", "hooks": {"Stop": [THEIR_GROUP]}}, indent="\t"),
    ".claude.json": '{\n  "projects": {},\n  "mcpServers": {\n  }\n}',
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_GROUP], "SessionStart": []}}),
    ".codex/config.toml": '# their comment\nmodel = "theirs"',
    ".gemini/settings.json": '{\n  "ui": {"theme": "dark"},\n}\n',
    ".config/opencode/opencode.jsonc": "// their comment\n",
    ".cline/data/settings/cline_mcp_settings.json": "",
    ".claude/CLAUDE.md": "their memory",
}
SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "two-boms": lambda text: ("\ufeff\ufeff" + text).encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1": lambda text: text.replace("their comment", "their cömment").encode("latin-1"),
}


def values(path):
    content = path.read_bytes()
    text = disk.Encoding.of(content).decode(content)
    return tomllib.loads(text) if path.suffix == ".toml" else jsonc.loads(text)


def change(path, edit):
    """As a host does when it saves: the same values and more, laid out anew."""
    document = values(path)
    edit(document)
    path.write_text(json.dumps(document, indent=2))


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_setup_keeps_every_byte_of_theirs_and_uninstall_gives_each_file_back(machine, saved_as):
    for name, text in THEIRS.items():
        machine.write(name, SAVED_AS[saved_as](text)).chmod(0o640)
    before = machine.snapshot()
    machine.setup(*TOOLS)
    once = machine.snapshot()
    for name in THEIRS:
        (old_mode, old), (mode, new) = before[machine.home / name], once[machine.home / name]
        rest = iter(new)
        assert mode == old_mode
        assert all(byte in rest for byte in old), name
        assert "\r" not in disk.Encoding.of(old).decode(old) or new.count(b"\n") == new.count(b"\r\n")
    assert machine.faults() == {}
    assert machine.setup(*TOOLS).pending == []
    assert machine.snapshot() == once
    machine.uninstall()
    assert machine.snapshot() == before


def test_on_a_bare_machine_uninstall_leaves_no_file_or_folder(machine):
    machine.setup(*TOOLS)
    machine.uninstall()
    assert machine.snapshot() == {}
    assert list((machine.data / "install/backups").iterdir()) == []


@pytest.mark.parametrize("tool", ["cursor", "claude-code", "codex", "gemini"])
def test_each_hook_is_a_command_for_its_own_event(machine, tool):
    machine.setup(tool)
    (file,) = [path for path in machine.home.glob(".*/*.json") if "hooks" in values(path)]
    for event, (entry,) in values(file)["hooks"].items():
        command = entry.get("hooks", [entry])[0]["command"]
        assert command.endswith(f"exec ~/.atlaso/bin/hook {tool} {event}")
        assert hosts.load(tool).parse(event, {"session_id": "s"})
    others = {"cursor": {"version"}, "claude-code": {"permissions"}, "gemini": {"mcpServers", "tools"}}
    assert set(values(file)) == {"hooks", *others.get(tool, ())}


def test_planning_writes_nothing(machine):
    assert machine.plan().set_up([Install(tool) for tool in TOOLS]).pending
    assert list(machine.home.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".cursor/hooks.json", '{"version": 1, "hooks": {"stop": ['),
        (".cursor/hooks.json", '{"hooks": []}'),
        (".cursor/hooks.json", '{"hooks": {"stop": {"command": "theirs"}}}'),
        (".cursor/mcp.json", '{"mcpServers": null}'),
        (".claude.json", "[]"),
        (".claude.json", b"\xff\xfe{"),
        (".codex/config.toml", "model = "),
        (".codex/config.toml", "mcp_servers = 3"),
        (".gemini/settings.json/inside", ""),
    ],
)
def test_a_broken_file_is_named_and_nothing_at_all_is_written(machine, name, content):
    machine.write(name, content)
    before = machine.snapshot()
    with pytest.raises(BadInput, match=name.removesuffix("/inside")):
        machine.setup(*TOOLS)
    assert machine.snapshot() == before
    machine.uninstall()
    assert machine.snapshot() == before


def test_a_write_that_fails_part_way_undoes_the_earlier_ones(machine, monkeypatch):
    machine.write(".cursor/hooks.json", THEIRS[".cursor/hooks.json"])
    before, write = machine.snapshot(), disk.write

    def fills_up(path, *rest):
        if path.endswith(".claude.json"):
            raise StorageError("the disk is full")
        write(path, *rest)

    monkeypatch.setattr(disk, "write", fills_up)
    with pytest.raises(StorageError, match="full"):
        machine.setup("cursor", "claude-code")
    assert machine.snapshot() == before
    assert tools.installed(machine.plan()) == []


@pytest.mark.parametrize("saves", [1, 99])
def test_what_a_host_saves_between_plan_and_write_is_never_overwritten(machine, saves):
    path, counter = machine.write(".claude.json", "{}"), iter(range(saves))

    def plan_while_the_host_saves():
        plan = machine.plan().set_up([Install("claude-code")])
        if (number := next(counter, None)) is not None:
            path.write_text(json.dumps({"saved": number}))
        return plan

    if saves == 1:
        apply(str(machine.data), plan_while_the_host_saves)
    else:
        with pytest.raises(Unavailable, match="keeps changing"):
            apply(str(machine.data), plan_while_the_host_saves)
    assert set(values(path)) == ({"saved", "mcpServers"} if saves == 1 else {"saved"})


def test_a_linked_dotfile_stays_a_link(machine):
    target = machine.write("dotfiles/claude.json", '{"theme": "dark"}\n')
    (link := machine.home / ".claude.json").symlink_to("dotfiles/claude.json")
    before = machine.snapshot()
    machine.setup("claude-code")
    assert link.is_symlink()
    assert "atlaso" in values(target)["mcpServers"]
    machine.uninstall()
    assert machine.snapshot() == before


def test_uninstall_takes_only_ours_from_files_that_changed_since(machine):
    settings, state = machine.write(".claude/settings.json", '{"hooks": {"Stop": []}}'), machine.home / ".claude.json"
    machine.setup("claude-code", "cursor", "codex")
    change(state, lambda document: document.update(numStartups=7))
    change(settings, lambda document: document["hooks"]["SessionEnd"][0]["hooks"].extend(THEIR_GROUP["hooks"]))
    change(machine.home / ".cursor/hooks.json", lambda document: document["hooks"]["stop"].append({"command": "x"}))
    change(machine.home / ".cursor/mcp.json", lambda document: None)
    trust = '\n[hooks.state."hooks.json:stop:0:0"]\ntrusted_hash = "sha256:1"\n'
    machine.write(".codex/config.toml", (machine.home / ".codex/config.toml").read_text() + trust)
    assert machine.faults() == {}
    machine.uninstall()
    assert state.read_text() == '{\n  "numStartups": 7\n}'
    assert values(settings) == {"hooks": {"Stop": [], "SessionEnd": [THEIR_GROUP]}}
    assert values(machine.home / ".cursor/hooks.json") == {"version": 1, "hooks": {"stop": [{"command": "x"}]}}
    assert not (machine.home / ".cursor/mcp.json").exists()
    assert (machine.home / ".codex/config.toml").read_text() == trust


def test_a_later_setup_does_not_make_uninstall_lose_the_users_changes(machine):
    path = machine.write(".cursor/mcp.json", '{"a": 1}')
    machine.setup("cursor")
    path.write_text('{"a": 2,  "mcpServers": { }}')
    assert machine.faults() == {".cursor/mcp.json": "missing"}
    machine.setup("cursor")
    machine.uninstall()
    assert path.read_text() == '{"a": 2,  "mcpServers": { }}'


def test_drift_is_mended_in_place_so_that_codex_goes_on_trusting_the_hooks_after_ours(machine):
    machine.setup("codex", "cline")
    path = machine.home / ".codex/hooks.json"
    (ours,) = values(path)["hooks"]["Stop"]
    slow = {"hooks": [ours["hooks"][0] | {"timeout": 1}]}
    change(path, lambda document: document["hooks"].update(Stop=[slow, THEIR_GROUP, ours], Retired=[ours]))
    (machine.home / "Documents/Cline/Hooks/TaskStart").chmod(0o600)
    assert machine.faults() == {".codex/hooks.json": "drift", "Documents/Cline/Hooks/TaskStart": "drift"}
    machine.setup("codex", "cline")
    assert values(path)["hooks"]["Stop"] == [ours, THEIR_GROUP]
    assert "Retired" not in values(path)["hooks"]
    assert machine.faults() == {}


def test_moving_the_data_folder_replaces_our_entries_and_keeps_the_users_keys_in_them(machine):
    machine.setup("cursor", "codex")
    change(machine.home / ".cursor/mcp.json", lambda document: document["mcpServers"]["atlaso"].update(env={"A": "1"}))
    machine.data = machine.data.rename(machine.home / "memory")
    machine.setup("cursor", "codex")
    command = {"command": "/bin/sh", "args": ["-c", "exec ~/memory/bin/atlaso mcp --tool cursor"]}
    assert (
        values(machine.home / ".cursor/mcp.json")["mcpServers"]["atlaso"].items()
        >= (command | {"env": {"A": "1"}}).items()
    )
    assert values(machine.home / ".codex/config.toml")["mcp_servers"]["atlaso"]["args"][1].startswith("exec ~/memory/")
    assert ".atlaso" not in (machine.home / ".cursor/hooks.json").read_text()


def test_uninstall_works_after_the_data_folder_was_deleted(machine):
    path = machine.write(".claude/settings.json", THEIRS[".claude/settings.json"])
    machine.setup(*TOOLS)
    shutil.rmtree(machine.data)
    machine.uninstall()
    assert "holds no memories" in next(leftovers.elsewhere(str(machine.data)))
    assert [file for file in machine.snapshot() if file.is_file()] == [path]
    assert path.read_text() == THEIRS[".claude/settings.json"]


def test_uninstalling_one_tool_leaves_the_others_and_a_skills_folder_that_they_share(machine):
    for name in (".claude", ".codex", "skills"):
        (machine.home / name).mkdir()
    for name in (".claude", ".codex"):
        (machine.home / name / "skills").symlink_to("../skills")
    before = machine.snapshot()
    machine.setup("claude-code", "codex")
    machine.uninstall("codex")
    assert [install.tool for install in tools.installed(machine.plan())] == ["claude-code"]
    assert machine.faults() == {}
    machine.uninstall()
    assert machine.snapshot() == before


def test_two_tools_cannot_share_one_mcp_file_since_each_has_its_own_credential(machine):
    shared = machine.write(".cursor/mcp.json", "{}")
    (machine.home / ".claude.json").symlink_to(shared)
    plan = machine.setup("cursor", "claude-code")
    assert ["same file" in change.blocked for change in plan.changes if change.blocked] == [True]
    machine.uninstall("claude-code")
    assert values(shared)["mcpServers"]["atlaso"]["args"][-1].endswith("--tool cursor")


def test_another_mcp_server_of_our_name_is_left_alone(machine):
    path = machine.write(".cursor/mcp.json", '{"mcpServers": {"atlaso": {"command": "/usr/bin/atlaso"}}}')
    before = path.read_bytes()
    assert any("another MCP server named atlaso" in change.blocked for change in machine.setup("cursor").changes)
    machine.uninstall()
    assert path.read_bytes() == before


def test_a_users_own_cline_hook_is_kept_and_can_call_ours(machine):
    path = machine.write("Documents/Cline/Hooks/TaskComplete", "#!/bin/sh\necho mine\n")
    (reason,) = [change.blocked for change in machine.setup("cline").changes if change.blocked]
    assert str(path) in reason
    assert machine.faults() == {"Documents/Cline/Hooks/TaskComplete": "missing"}
    shared = f"#!/bin/sh\ntee log | {reason.rpartition(': ')[2]}\n"
    path.write_text(shared)
    assert machine.faults() == {}
    machine.uninstall()
    assert path.read_text() == shared


def test_clines_hooks_also_go_where_the_extension_looks_on_wsl(machine):
    machine.write("bin/xdg-user-dir", '#!/bin/sh\necho "$HOME"\n').chmod(0o755)
    machine.setup("cline")
    assert (machine.home / "Cline/Hooks/TaskStart").exists()
    assert (machine.home / "Documents/Cline/Hooks/TaskStart").exists()


def test_cursors_plugin_bundle_takes_all_but_the_hooks(machine):
    path = machine.write(".cursor/hooks.json", THEIRS[".cursor/hooks.json"])
    bundle, before = machine.home / ".cursor/plugins/local/atlaso", machine.snapshot()
    machine.setup("cursor")
    with_hooks_json, hooks = machine.snapshot(), path.read_bytes()
    machine.setup("cursor", plugin=True)
    assert path.read_bytes() == hooks
    assert {str(file.relative_to(bundle)) for file in machine.snapshot() if file.is_file() and file != path} == {
        *(".cursor-plugin/plugin.json", "mcp.json"),
        *("rules/atlaso-recall.mdc", "skills/atlaso-memory/SKILL.md"),
    }
    assert values(bundle / ".cursor-plugin/plugin.json")["name"] == "atlaso"
    assert machine.faults() == {}
    machine.setup("cursor")
    assert machine.snapshot() == with_hooks_json
    machine.uninstall()
    assert machine.snapshot() == before


def test_a_project_install_touches_only_the_project(machine, tmp_path):
    (project := tmp_path / "shop").mkdir()
    machine.setup(*TOOLS, project=project)
    assert machine.snapshot() == {}
    for name in (".cursor/hooks.json", ".claude/settings.json", ".mcp.json", ".clinerules/hooks/TaskCancel"):
        assert "/.atlaso/bin/" in (project / name).read_text()
    machine.uninstall()
    assert list(project.iterdir()) == []


def test_a_link_in_a_project_cannot_steer_a_write_outside_it(machine, tmp_path):
    (project := tmp_path / "shop").mkdir()
    (project / ".mcp.json").symlink_to(outside := machine.write("other.json", "{}"))
    with pytest.raises(BadInput, match="leaves the project"):
        machine.setup("claude-code", project=project)
    assert outside.read_text() == "{}"


def test_the_hosts_own_variables_choose_their_folders_and_uninstall_remembers_them(machine):
    machine.env |= {"CLAUDE_CONFIG_DIR": f"{machine.home}/work", "CODEX_HOME": f"{machine.home}/work"}
    machine.setup("claude-code", "codex")
    assert {path.name for path in machine.home.iterdir()} == {".atlaso", "work"}
    del machine.env["CLAUDE_CONFIG_DIR"], machine.env["CODEX_HOME"]
    machine.uninstall()
    assert machine.snapshot() == {}


def test_backups_and_the_manifest_are_owner_only_and_a_newer_manifest_is_refused(machine):
    machine.write(".claude.json", '{"private": true}').chmod(0o644)
    machine.setup("claude-code")
    assert [path.read_text() for path in (machine.data / "install/backups").iterdir()] == ['{"private": true}']
    assert [path for path in (machine.data, *machine.data.rglob("*")) if path.stat().st_mode & 0o077] == []
    change(machine.data / "install/manifest.json", lambda document: document.update(version=2))
    with pytest.raises(StorageError, match="newer atlaso"):
        machine.uninstall()


def test_tools_are_detected_by_folder_program_or_extension(machine):
    assert tools.detected(machine.plan()) == []
    machine.write(".claude/history.jsonl", "")
    machine.write("bin/codex", "").chmod(0o755)
    machine.write(".vscode/extensions/saoudrizwan.claude-dev-4.1.13/package.json", "")
    assert tools.detected(machine.plan()) == ["claude-code", "cline", "codex"]


def test_tool_names_are_read_as_people_type_them():
    assert tools_named(["Claude Code", "CURSOR, claude", "gemini_cli"]) == ["claude-code", "cursor", "gemini"]
