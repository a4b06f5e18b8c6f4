"""Private keys written over several lines: whole, cut short at either end, or inside a string."""

from collections.abc import Iterator

from atlaso.scrubbing.detectors import Span, regex
from atlaso.scrubbing.detectors.values import naturalness

_KINDS = r"(?:[A-Z0-9]{1,12} ){0,3}(?:PRIVATE KEY|SECRET KEY|Static key)(?: BLOCK| V1)?"
_FENCE = rf"(?:--{{1,4}} ?)?(BEGIN|END) {_KINDS}(?: ?-{{2,5}})?"
# PuTTY's heading, and how keys start in base64: OpenSSH, PKCS #1, PKCS #8, SEC 1, Ed25519, and whole PEM files.
_UNFENCED = (
    r"Private-Lines: \d+|b3BlbnNzaC1rZXktdjE|MII[\w+/]{3}IBA(?:AK|DAN)|MHcCAQEEI|MIGHAgEAMB|MC4CAQAwBQYDK2V"
    r"|LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NI)"
)
_UNFENCED_LITERALS = ("Private-Lines:", "b3BlbnNz", "MII", "MHcCAQ", "MIGHAg", "MC4CAQ", "LS0tLS1CRUdJTiB")
_LINE = r"[A-Za-z0-9+/=]{16,}+"
_LONGEST_HEADERS = 300  # Proc-Type, Version, Comment
_LONGEST_MARGIN = 40  # indentation, quotes, line numbers
_LONGEST_KEY = 16_000


def find(text: str) -> Iterator[Span]:
    if " KEY" in text or "Static key" in text:
        yield from _fenced(text)
    if any(literal in text for literal in _UNFENCED_LITERALS):
        position = 0
        while opening := regex(rf"(?:{_UNFENCED})[A-Za-z0-9+/=]*+").search(text, position):
            position = _end_of_lines(text, opening.end(), len(text), _LONGEST_MARGIN)
            if position - opening.start() >= 40:
                yield opening.start(), position


def open_fence(text: str, position: int) -> str:
    """The first line of the key that `position` may be inside of, or "" if there is none."""
    begin = text.rfind("BEGIN ", 0, position)
    fence = regex(_FENCE).match(text, begin) if begin >= 0 else None
    return fence[0] if fence and text.find("END ", begin, position) < 0 else ""


def _fenced(text: str) -> Iterator[Span]:
    fences = list(regex(_FENCE).finditer(text))
    for place, fence in enumerate(fences):
        if fence[1] == "END":
            if not place or fences[place - 1][1] == "END":
                yield from _headless(text, fences[place - 1].end() if place else 0, *fence.span())
            continue
        following = fences[place + 1] if place + 1 < len(fences) else None
        limit = following.start() if following else len(text)
        end = _end_of_lines(text, fence.end(), limit, _LONGEST_HEADERS)
        has_lines = end > fence.end()
        if following and following[1] == "END" and has_lines and limit - end < _LONGEST_KEY:
            yield fence.start(), following.end()
        elif has_lines:
            yield fence.start(), end


def _end_of_lines(text: str, position: int, limit: int, first_gap: int) -> int:
    gap = first_gap
    while line := regex(_LINE).search(text, position, min(limit, position + gap + 16)):
        whole = regex(_LINE).match(text, line.start(), limit) or line
        if naturalness(whole[0]) > 0.75:
            break
        position, gap = whole.end(), _LONGEST_MARGIN
    last = regex(r"(?:\r?\n|\\r|\\n)++[ \t]*+[A-Za-z0-9+/=]{1,15}+(?![^\r\n\\\"'])").match(text, position, limit)
    return last.end() if last else position


def _headless(text: str, earliest: int, fence_start: int, fence_end: int) -> Iterator[Span]:
    start = fence_start
    for line in reversed(list(regex(_LINE).finditer(text, earliest, fence_start))):
        if start - line.end() > _LONGEST_MARGIN or naturalness(line[0]) > 0.75:
            break
        start = line.start()
    if start < fence_start:
        yield start, fence_end
