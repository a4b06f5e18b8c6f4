"""Config that is shared between homes, worded by the user, or read-only."""

import json
import shutil
import subprocess

import pytest

from atlaso import hosts
from atlaso.hosts.base.config import Hook, OwnFile
from atlaso.install import leftovers, tools
from atlaso.install.manifest import Install
from atlaso.records import TOOLS
from tests.install.conftest import Machine

SETTINGS = ".claude/settings.json"


def stop_hooks(path):
    return [hook["command"] for group in json.loads(path.read_bytes())["hooks"]["Stop"] for hook in group["hooks"]]


def with_stop_hook(machine, command, name=SETTINGS):
    return machine.write(name, json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}))


def run(machine, command, shell="/bin/sh"):
    done = subprocess.run([shell, "-c", command], env=machine.env, input="", capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def echo_instead(machine, name="hook"):
    (machine.data / "bin" / name).write_text('#!/bin/sh\nread -r line\necho "$0 $* $line"\n')


@pytest.fixture
def other(tmp_path):
    return Machine(tmp_path / "container")


@pytest.mark.parametrize("folder", [".atlaso", ".local/share/Zoë's notes"])
def test_two_homes_get_the_same_files(machine, other, folder):
    contents = []
    for home in (machine, other):
        home.data = home.home / folder
        home.setup(*TOOLS)
        contents.append({path.relative_to(home.home): content for path, (_, content) in home.snapshot().items()})
        assert home.faults() == {}
    assert contents[0] == contents[1]
    echo_instead(machine)
    echo_instead(machine, "atlaso")
    (command,) = stop_hooks(other.home / SETTINGS)
    assert run(machine, f"{command} <<'END'\npayload\nEND") == (
        0,
        f"{machine.data}/bin/hook claude-code Stop payload\n",
    )
    server = json.loads((other.home / ".claude.json").read_bytes())["mcpServers"]["atlaso"]
    said = subprocess.check_output([server["command"], *server["args"]], env=machine.env, input="", text=True)
    assert said == f"{machine.data}/bin/atlaso mcp --tool claude-code \n"


def test_homes_whose_data_folders_differ_each_keep_their_own_hooks(machine, other, tmp_path):
    other.data = tmp_path / "a volume/atlaso"
    shared = machine.write(SETTINGS, "{}")
    (other.home / ".claude").symlink_to(shared.parent)
    machine.setup("claude-code")
    other.setup("claude-code")
    echo_instead(other)
    assert [run(other, command)[1] for command in stop_hooks(shared)] == [
        "",
        f"{other.data}/bin/hook claude-code Stop \n",
    ]
    shutil.rmtree(other.data)  # the first home cannot see it
    assert machine.setup("claude-code").pending == []
    assert set(machine.uninstall().left) == {f"{shared}: the hooks for another home's {other.data}/bin/hook"}
    assert len(stop_hooks(shared)) == 1


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_every_hook_is_silent_where_atlaso_is_absent(machine, shell):
    machine.setup(*TOOLS)
    shutil.rmtree(machine.data)
    pieces = [piece for host in hosts.every() for piece in host.config(machine.plan().site(Install(host.name)))]
    commands = [piece.handler["command"] for piece in pieces if isinstance(piece, Hook)]
    commands += [piece.text for piece in pieces if isinstance(piece, OwnFile) and piece.event]
    assert {run(machine, command, shell) for command in commands} == {(0, "")}


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("~/.atlaso/bin/hook claude-code Stop", True),
        ('"$HOME/.atlaso/bin/hook" claude-code Stop', True),
        ('"${HOME}"/.atlaso/bin/hook claude-code Stop 2>/dev/null || true', True),
        ('test -x "$HOME/.atlaso/bin/hook" && "$HOME/.atlaso/bin/hook" claude-code Stop; exit 0', True),
        ("bash -c '~/.atlaso/bin/hook claude-code Stop'", True),
        ("$HOME/.atlaso/bin/hook claude-code Stop", False),  # this home has a space
        ("'$HOME/.atlaso/bin/hook' claude-code Stop", False),
        ('"~/.atlaso/bin/hook" claude-code Stop', False),
        ("~/.atlaso/bin/hook codex Stop", False),
        ("'/Users/Zoë Dev/.atlaso/bin/hook' claude-code Stop", False),
        ("(/home/zoe/.atlaso/bin/hook claude-code Stop || true)", False),
    ],
)
def test_a_wording_that_works_stays_and_any_other_is_mended(machine, command, stays):
    path = with_stop_hook(machine, command)
    machine.setup("claude-code")
    assert stop_hooks(path) == [command if stays else machine.plan().site(Install("claude-code")).command("Stop")]
    assert machine.faults() == {}
    machine.uninstall()
    assert not path.exists() or "atlaso" not in path.read_text()


def test_a_users_own_command_that_calls_ours_is_not_doubled_and_is_named_at_the_end(machine):
    path = with_stop_hook(machine, command := "tee -a ~/log | ~/.atlaso/bin/hook claude-code Stop")
    machine.setup("claude-code")
    assert (stop_hooks(path), machine.faults()) == ([command], {})
    assert machine.uninstall().left == [f"{path}: your own Stop hook, which calls atlaso"]
    assert stop_hooks(path) == [command]


@pytest.mark.parametrize(("home", "stays"), [("${userHome}", True), ("~", False)])
def test_a_server_stays_if_its_host_expands_the_users_wording(machine, home, stays):
    entry = {"command": f"{home}/.atlaso/bin/atlaso", "args": ["mcp", "--tool", "cursor"]}
    path = machine.write(".cursor/mcp.json", json.dumps({"mcpServers": {"atlaso": entry}}))
    machine.setup("cursor")
    assert (json.loads(path.read_bytes())["mcpServers"]["atlaso"] == entry, machine.faults()) == (stays, {})
    machine.uninstall()
    assert not path.exists() or "atlaso" not in path.read_text()


@pytest.mark.parametrize("trusted", [True, False])
def test_an_upgrade_rewords_no_hook_that_codex_trusts(other, trusted):
    path = with_stop_hook(other, released := f"{other.data}/bin/hook codex Stop", ".codex/hooks.json")
    other.write(".codex/config.toml", f'[hooks.state."{path}:stop:0:0"]\ntrusted_hash = "1"\n' if trusted else "")
    other.setup("codex")
    assert (stop_hooks(path) == [released], other.faults()) == (trusted, {})
    assert any("hooks.state" in line for line in leftovers.in_config(other.uninstall(), [Install("codex")])) == trusted


@pytest.mark.parametrize("read_only", ["file", "target", "folder"])
def test_a_read_only_config_stops_no_other_and_what_is_printed_is_enough(machine, read_only):
    path = locked = machine.write(SETTINGS, "{}")
    if read_only == "target":
        locked = path.rename(machine.home / "stored.json")
        path.symlink_to(locked)
    elif read_only == "folder":
        locked = path.parent
    locked.chmod(0o555)
    declared = {
        change.file: change.declare for change in machine.setup("claude-code", "codex").changes if change.declare
    }
    assert path.read_text() == "{}" and (machine.home / ".codex/hooks.json").exists()
    assert {f"{machine.home}/{name}" for name in machine.faults()} == set(declared) >= {str(path)}

    locked.chmod(0o755)
    for file, text in declared.items():
        machine.write(file, text)
    locked.chmod(0o555)
    assert machine.faults() == {}
    (left,) = leftovers.in_config(machine.uninstall(), [])
    assert "settings.json is read-only; take our entries out" in left
    assert [install.tool for install in tools.installed(machine.plan())] == ["claude-code"]
    locked.chmod(0o755)


def test_amp_is_set_up_in_its_file_with_comments_also_after_a_release_hid_that(machine):
    machine.setup("amp")
    theirs = machine.write(".config/amp/settings.jsonc", text := '{\n  // mine\n  "amp.showCosts": false,\n}\n')
    machine.setup("amp")
    assert not theirs.with_suffix(".json").exists() and "mcp --tool amp" in theirs.read_text()
    machine.uninstall()
    assert theirs.read_text() == text
