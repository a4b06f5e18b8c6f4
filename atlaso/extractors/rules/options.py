"""The option that the user picks from those that the agent has just listed."""

import re

from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.sentences import split

LONGEST_PICK = 80  # characters

_ORDINALS = ("first", "second", "third", "fourth")
_PICK = (
    r"(?i)\bthe (first|second|third|fourth|last)(?: one| option| approach|\W*$)"
    r"|\b(?:option|approach) #?([1-4a-d])\b|^\W*([1-4])\W*$"
)
_OPTION = r"(?i)(?:#+ )?\W{0,4}(?:(?:option|approach) ([1-4a-d])\b\W*|([1-4])[.)] +)(.{8,})"


def chosen(prompt: str, offered: str) -> str:
    """Its text, or "" unless the prompt picks just one and the reply is plainly one list of alternatives."""
    picks = re.findall(_PICK, prompt.strip()) if len(prompt) <= LONGEST_PICK else []
    if len(picks) != 1 or "?" in prompt or read(prompt).has("not", "forbid", "hedge", "once", "teach", "but"):
        return ""
    found = [match for line in offered.splitlines() if (match := re.match(_OPTION, line.replace("**", "")))]
    listed = [match for match in found if match[1]] or found
    if [_number(match[1] or match[2]) for match in listed] != list(range(1, len(listed) + 1)) or len(listed) < 2:
        return ""
    if not listed[0][1] and not any(read(sentence.text).has("alternatives") for sentence in split(offered)):
        return ""  # steps, or findings
    number = _number("".join(picks[0])) or len(listed)
    return listed[number - 1][3].strip() if number <= len(listed) else ""


def asks_for_design(question: Reading) -> bool:
    """ "How should we cache sessions?" The pick among ways to mend a fault, or among next steps, does not last."""
    return (question.has("should", "we", "teach") or "should" in question.words) and not question.has(
        "this", "trouble", "error", "why", "again"
    )


def _number(name: str) -> int:
    """From 1; 0 for "last"."""
    name = name.lower()
    return next((names.index(name) + 1 for names in (_ORDINALS, tuple("1234"), tuple("abcd")) if name in names), 0)
