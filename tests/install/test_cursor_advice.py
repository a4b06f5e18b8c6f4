"""What `setup` and `doctor` say of the settings in Cursor that they cannot change."""

import json

from atlaso import hosts
from atlaso.hosts.base.config import InstallTarget
from atlaso.install.manifest import Install

CURSOR = hosts.load("cursor")


def steps(machine, plugin=False):
    return " ".join(CURSOR.optional_steps(machine.plan().site(Install("cursor", plugin=plugin))))


def test_setup_starts_no_allowlist_and_says_where_the_tools_go(machine):
    machine.setup("cursor")
    assert not (machine.home / ".cursor/permissions.json").exists()
    assert "Cursor Settings" in steps(machine) and "atlaso:recall, " in steps(machine)
    assert "forget" not in steps(machine) and "other_project" not in steps(machine)
    assert "plugin-atlaso-atlaso:recall, " in steps(machine, plugin=True)


def test_an_allowlist_that_the_user_has_is_named_with_what_it_lacks(machine):
    path = machine.write(".cursor/permissions.json", '{"mcpAllowlist": ["theirs:*", "atlaso:search"]} // mine')
    assert str(path) in steps(machine) and "atlaso:get" in steps(machine) and "atlaso:search" not in steps(machine)
    path.write_text(json.dumps({"mcpAllowlist": [f"atlaso:{tool}" for tool in InstallTarget.HARMLESS_TOOLS]}))
    assert steps(machine) == ""


def test_only_an_install_with_a_plugin_is_told_why_one_may_not_load(machine, tmp_path):
    [doubt] = CURSOR.doubts(machine.plan().site(Install("cursor")))
    assert "Allow Local Plugin Imports" in doubt and "Include third-party Plugins" in doubt
    assert not list(CURSOR.doubts(machine.plan().site(Install("cursor", str(tmp_path)))))
