"""The skill and the rule tell a model what to call, so they must name what the MCP server offers."""

import re
from importlib.resources import files

import pytest

from atlaso.mcp.tools import TOOLS
from atlaso.records import NOTE_TYPES


@pytest.fixture(scope="module")
def offered():
    return {name: set(tool.description["inputSchema"]["properties"]) for name, tool in TOOLS.items()}


def named_in(asset):
    return set(re.findall(r"`(\w+)`", (files("atlaso.hosts") / asset).read_text())) - {"atlaso"}


def test_the_skill_names_every_tool_and_no_other(offered):
    assert named_in("assets/skill.md") - offered["remember"] - set(NOTE_TYPES) == offered.keys()


def test_cursors_rule_names_tools_that_exist(offered):
    assert named_in("cursor/rule.mdc") == {"recall", "unread_chats", "submit_notes"} <= offered.keys()
