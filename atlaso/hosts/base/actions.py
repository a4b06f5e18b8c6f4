"""What is worth recording of a tool call: never a file's contents, and never a call to atlaso itself."""

import re

from atlaso.hosts.base.events import Action

MCP_SERVER = "atlaso"

Actions = tuple[Action, ...]

_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*+['"\\]?([A-Za-z_][\w.-]*+)"""
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"


def command(line: str, failed: bool = False, output: str = "") -> Actions:
    line = _without_here_documents(line).strip()
    if not line or line.startswith("atlaso "):
        return ()
    return (Action("command", line, failed, output if failed else ""),)


def edit(path: str, failed: bool = False) -> Actions:
    """A failed edit keeps no error, because hosts quote the file in it."""
    return (Action("edit", path, failed),) if path else ()


def patch(body: str, failed: bool = False) -> Actions:
    """One edit for each file in an `apply_patch` envelope."""
    return tuple(Action("edit", path.strip(), failed) for path in dict.fromkeys(re.findall(_PATCHED_FILE, body)))


def mcp(server: str, tool: str, failed: bool = False, error: str = "") -> Actions:
    # Cursor puts the source of a server before its name, as in `user-atlaso` and `plugin-atlaso-atlaso`.
    if not server or not tool or server.rpartition("-")[2] == MCP_SERVER:
        return ()
    return (Action("mcp", f"{server}.{tool}", failed, error if failed else ""),)


def _without_here_documents(script: str) -> str:
    """Agents write whole files with `cat > name <<EOF`."""
    if "<<" not in script:
        return script
    kept: list[str] = []
    awaited: list[str] = []
    for line in script.split("\n"):
        if not awaited:
            kept.append(line)
            awaited = re.findall(_HERE_DOCUMENT, line)
        elif line.strip() == awaited[0]:
            awaited.pop(0)
    return "\n".join(kept)
