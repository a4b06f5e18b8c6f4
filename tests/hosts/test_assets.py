"""The skill and the rule tell a model what to call, so they must name what the MCP server offers."""

import re
from importlib.resources import files

import anyio
import pytest

from atlaso.mcp.server import build


@pytest.fixture(scope="module")
def offered():
    return {tool.name: set(tool.input_schema["properties"]) for tool in anyio.run(build("cursor").list_tools)}


def named_in(asset):
    return set(re.findall(r"`(\w+)`", (files("atlaso.hosts") / "assets" / asset).read_text())) - {"atlaso"}


def test_the_skill_names_every_tool_and_no_other(offered):
    assert named_in("skill.md") - offered["remember"] == offered.keys()


def test_cursors_rule_names_a_tool(offered):
    assert named_in("cursor-rule.mdc") == {"recall"} <= offered.keys()
