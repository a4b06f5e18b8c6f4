"""Knowing the chats in which another program has a model summarise the user's chats, those of paused projects too."""

import os
import re

_OPENINGS = (
    # claude-mem
    "You are a Claude-Mem,",
    "Hello memory agent, you are continuing to observe",
    "--- MODE SWITCH: PROGRESS SUMMARY ---",
    # episodic-memory
    "Context: This summary will be shown in a list to help users and Claude",
    # claude-remember
    "You are summarizing a Claude Code session for a daily memory log.",
    "You are a memory consolidation agent. Your job is mechanical compression",
    "Apply maximum non-destructive compression. Rules:",
    # claude-memory-compiler
    "Review the conversation context below and respond with a concise summary\nof important items",
    "You are a knowledge compiler. Your job is to read a daily conversation log",
    "You are a knowledge base query engine. Answer the user's question by\nconsulting",
    "Review this knowledge base for contradictions, inconsistencies, or\nconflicting claims",
    # Entire
    "Analyze this development session transcript and generate a structured summary.",
)
_OBSERVED = "<observed_from_primary_session>"  # claude-mem's openings vary with its mode, and this does not


def is_helpers_prompt(prompt: str) -> bool:
    if prompt.startswith(_OPENINGS):
        return True
    return _OBSERVED in prompt and bool(re.search(rf"(?m)^{_OBSERVED}\s*<(?:user_request|what_happened)>", prompt))


def is_helpers_folder(workspace: str | None) -> bool:
    """Says whether claude-mem runs its chats there. Its data folder may be anywhere, but this one's name is fixed."""
    if not workspace or os.path.basename(os.path.normpath(workspace)) != "observer-sessions":
        return False
    return not os.path.exists(os.path.join(workspace, ".git"))
