"""`atlaso mcp`."""

import sys
from typing import Annotated

from typer import Option

from atlaso.install.tools import named
from atlaso.records import TOOLS


def mcp(tool: Annotated[str, Option(help=f"Whose credential to use: {', '.join(TOOLS)}.")]) -> None:
    """Serve MCP on stdin and stdout. `atlaso setup` registers this with each tool."""
    from atlaso.mcp.server import McpServer

    McpServer(named([tool])[0], sys.stdout.buffer).serve(sys.stdin.buffer)
