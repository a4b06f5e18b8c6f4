"""The characters of `search`'s index beside those of `get`'s full records, through a real MCP client.

Usage: python -m benchmarks.mcp_index
"""

import asyncio
import tempfile

from benchmarks.hook_rig import HISTORY
from tests.support.mcp import agent, ids_in, twenty_actions
from tests.support.sandbox import Sandbox


async def main():
    with tempfile.TemporaryDirectory() as root, Sandbox(root) as box:
        box.setup("claude-code")
        chats = {}
        for turn in HISTORY:
            chats.setdefault(turn["session"], box.chat()).turn(turn["user"], turn["assistant"])
        twenty_actions(box.chat())
        print(f"{'':14}{'records':>8}{'index':>8}{'full':>8}{'ratio':>8}")
        async with agent(box, "claude-code", box.project()) as mcp:
            for name, search in {
                **{kind: {"kind": kind} for kind in ("observation", "note", "summary")},
                "a query": {"query": "tests that fail"},
            }.items():
                index = await mcp.call("search", **search)
                full = await mcp.call("get", ids=ids_in(index))
                print(f"{name:14}{len(ids_in(index)):8}{len(index):8}{len(full):8}{len(index) / len(full):8.3f}")


if __name__ == "__main__":
    asyncio.run(main())
