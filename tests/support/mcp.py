"""The official MCP client, on the server as `setup` registered it, and a session of work to look for."""

import json
import re
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

CONFIGS = {"cursor": ".cursor/mcp.json", "claude-code": ".claude.json"}
MODULES = ["cart", "invoice", "refund", "coupon", "shipping", "ledger", "currency", "checkout", "catalog", "receipt"]


class Agent:
    def __init__(self, session, greeting):
        self.session, self.greeting = session, greeting

    async def call(self, name, *, fails=False, **arguments):
        result = await self.session.call_tool(name, arguments)
        assert result.is_error == fails, result.content
        return result.content[0].text


def registered(box, tool, cwd):
    server = json.loads((box.home / CONFIGS[tool]).read_text())["mcpServers"]["atlaso"]
    return StdioServerParameters(command=server["command"], args=server["args"], env=box.env, cwd=cwd)


@asynccontextmanager
async def agent(box, tool, cwd, **options):
    async with stdio_client(registered(box, tool, cwd)) as streams, ClientSession(*streams, **options) as session:
        yield Agent(session, await session.initialize())


def ids_in(answer):
    return re.findall(r"(?m)^(?:\* )?([0-9a-z]{12}) ", answer)


def twenty_actions(chat):
    chat.ask("Add VAT to every total that the shop shows")
    for module in MODULES:
        chat.send("PostToolUse.edit", tool_input={"file_path": f"{chat.project}/src/shop/{module}.py"})
        command = {"command": f"uv run pytest tests/test_{module}.py -x -q"}
        if module == "refund":
            chat.send("PostToolUseFailure", tool_input=command, error="Exit code 1\nAssertionError: 119 != 100")
        else:
            chat.send("PostToolUse.shell", tool_input=command)
    chat.reply("VAT is in every total now, but the refund test still expects the net price.")
    chat.box.run("sync")
