"""Where a note came from, in the words that the viewer, the commands and the MCP tools share."""

import re
from collections.abc import Callable

from atlaso.recall.eligibility import is_guess
from atlaso.records import CLAUDE_MEM, COMMIT, IMPORTED, TRANSCRIPT, Record, writer_of


def in_brief(note: Record, user: str = "you", tool_name: Callable[[str], str] = str) -> str:
    """Gives a few words for a list, or nothing for a record that is no note. `user` is what to call the user."""
    if note["kind"] not in ("note", "rule"):
        return ""
    writer, tags = writer_of(note), note["tags"]
    if "team" in note:
        whose = "'s agent" if writer == "agent" or "source:agent" in tags else ""
        return f"by {note.get('author')}{whose} in team {note['team']}"
    if IMPORTED in tags:
        return f"from {_imported_from(note, tool_name)}"
    if TRANSCRIPT in tags:
        return "a whole turn of a chat"
    if writer != "gate":
        return {"user": f"by {user}", "session": "by the session writer", "agent": "by the agent"}[writer]
    if is_guess(note) or "source:agent" in tags:
        return "picked from a chat"
    return f"said by {user}" if "source:user" in tags else "from an import or another program"


def in_full(note: Record, user: str = "you") -> str:
    """Adds the tool and the chat, or all of the files, and says so if a file has dropped the note."""
    said = in_brief(note, user)
    if not said or "team" in note:
        return said
    if IMPORTED in note["tags"]:
        files = ", ".join(note.get("imported_from", ()))
        if files:
            return f"{said}: {files}" if _is_a_tools_memory(note) else f"from {files}"
        if "unsaid_at" in note:
            return (
                f"{said}; retired on {note['unsaid_at'][:10]}, as {note.get('unsaid_by', 'its file')} no longer says it"
            )
        return f"{said}, which no longer says it" if "unsaid_by" in note else said
    tool = note["tool"]
    if note["session"]:
        return f"{said}, in {tool + ' ' if tool else ''}chat {note['session']}"
    if lacks_its_chat(note):
        return f"{said}, in {tool or 'a tool'}; which chat is not known"
    return f"{said}, in {tool}" if tool else said


def lacks_its_chat(note: Record) -> bool:
    """Says whether an agent saved the note in a chat that no hook has named."""
    is_saved = note["kind"] == "note" and writer_of(note) == "agent" and IMPORTED not in note["tags"]
    return is_saved and not note["session"] and "team" not in note


def _imported_from(note: Record, tool_name: Callable[[str], str]) -> str:
    if COMMIT in note["tags"]:
        # A note of an earlier release has the hash only at the end of its text.
        hashes = note.get("commits") or re.findall(r"\(([\da-f]{8})\)$", note["text"])
        return f"commit {hashes[0]}" if hashes else "a commit"
    if CLAUDE_MEM in note["tags"]:
        return "claude-mem"
    if _is_a_tools_memory(note):
        owners = [note["tool"]] if note["tool"] else note.get("loaded_by", [])
        return f"{tool_name(owners[0])}'s memory" if len(owners) == 1 else "another tool's memory"
    first, *others = note.get("imported_from") or [note.get("unsaid_by", "an imported file")]
    return f"{first} and {len(others)} more" if others else first


def _is_a_tools_memory(note: Record) -> bool:
    return bool(note["tool"]) or note.get("writer") == "agent"
