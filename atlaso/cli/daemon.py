"""The commands that start, stop or open what runs in the background."""

import sys
from typing import Annotated

from typer import Option

from atlaso.cli.common import TOOL_NAMES, daemon, open_browser, say, settings, tool_named
from atlaso.mcp.server import McpServer
from atlaso.store.account import account_for
from atlaso.system import processes


def start() -> None:
    """Start the daemon. Hooks and commands do this by themselves."""
    account_for(settings())  # refuses settings that name another brain than this device uses
    daemon().warm_up()
    say("The daemon is running.")


def stop() -> None:
    """Stop the daemon until the next hook or command."""
    say("The daemon has stopped." if processes.stop_daemon(settings().folder) else "The daemon was not running.")


def restart() -> None:
    """Restart the daemon."""
    processes.stop_daemon(settings().folder)
    start()


def ui() -> None:
    """Open the memory in your browser."""
    account = account_for(settings())
    address = daemon().viewer_link() if account.embedded else f"{account.server}/"
    say(address)
    if account.embedded:
        say("This link works once.")
    open_browser(address)


def mcp(tool: Annotated[str, Option(help=f"One of {TOOL_NAMES}.")]) -> None:
    """Serve MCP on stdin and stdout, with one tool's credential."""
    McpServer(tool_named(tool), sys.stdout.buffer).serve(sys.stdin.buffer)
