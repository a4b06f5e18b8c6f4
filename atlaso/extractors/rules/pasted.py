"""Tells what the user typed from what they pasted or piped into the same prompt."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.sentences import SHORT_CODE, is_machine_line

BULK = 4  # machine lines; from this many on, the prose among them is part of the log
GAP = 8  # lines of such prose in a row, at most
LONGEST_INTRODUCTION = 200  # characters

_FENCE = ("```", "~~~")
_HEADING = r"#{1,6} \S|\*\*[^*]{1,60}\*\*:?$"
_TAG = r"<([A-Za-z][\w-]{0,40})(?: [^<>]{0,200})?>$"
# Nobody types these: an emoji as a bullet, or a list item with a bold label.
_GENERATED = r"(?:(?:[-*•]|\d+\.) +)?[⚠✅❌✓✔✗✖🔴🟡🟢💡]|(?:[-*•]|\d+\.) +\*\*[^*]{1,80}(?::\*\*|\*\*:)"
_INLINE_COLON = r"(?::\s+|：)(?=\S)"
_SPEAKS_OF_USER = ("prefer", "everywhere", "remember", "onward", "self", "always", "never", "rule", "decided", "here")


class Part(NamedTuple):
    text: str
    typed: bool


def own_words(prompt: str) -> str:
    """The prompt without logs, code, quotations and documents. A blank line stands where they were."""
    return "\n\n".join(part.text for part in parts(without_command(prompt)) if part.typed)


def without_command(prompt: str) -> str:
    """A slash command's arguments are the user's words. Its name is not."""
    return re.sub(r"\A\s*/[A-Za-z][\w:-]*(?:\s+|$)", "", prompt)


def parts(prompt: str) -> list[Part]:
    """The whole prompt in order, as stretches that were typed and stretches that were not."""
    lines = prompt.replace("\ufeff", "").splitlines()
    pasted = [False] * len(lines)
    for start, end in (*_enclosed(lines), *_logs(lines)):
        pasted[start:end] = [True] * (end - start)
    _mark_documents(lines, pasted)
    runs = groupby(zip(lines, pasted, strict=True), key=lambda pair: pair[1])
    found = [Part("\n".join(line for line, _ in run).strip("\n"), not is_pasted) for is_pasted, run in runs]
    return [part for part in found if part.text.strip()]


def _enclosed(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Code blocks, but for a short command, and whatever stands between tags or quotes of its own."""
    start, closing = 0, ""
    last = {line.strip(): place for place, line in enumerate(lines)}
    for place, line in enumerate(map(str.strip, lines)):
        if closing:
            if line.startswith(closing) or (closing == '"""' and line.endswith(closing)):
                if closing not in _FENCE or sum(map(len, lines[start + 1 : place])) > SHORT_CODE:
                    yield start, place + 1
                closing = ""
        elif line.startswith((*_FENCE, '"""')) and line.count(line[:3]) == 1:
            start, closing = place, line[:3]
        elif (tag := re.match(_TAG, line)) and last.get(f"</{tag[1]}>", 0) > place:
            start, closing = place, f"</{tag[1]}>"
    if closing:
        yield start, len(lines)


def _logs(lines: list[str]) -> Iterator[tuple[int, int]]:
    places: list[int] = []
    fenced = False
    for place, line in enumerate(map(str.strip, lines)):
        if line.startswith(_FENCE) and line.count(line[:3]) == 1:
            fenced = not fenced
        elif line and not fenced and any(map(str.isalpha, line)):
            continued = places[-1:] == [place - 1] and lines[place][0].isspace()
            if continued or is_machine_line(line) or re.match(_GENERATED, line):
                places.append(place)
    yield from ((place, place + 1) for place in places)
    if len(places) >= BULK:
        yield from ((one, other) for one, other in pairwise(places) if other - one <= GAP)
        ends = (place for place in range(places[-1], len(lines)) if not lines[place].strip())
        yield places[-1], next(ends, len(lines))


def _mark_documents(lines: list[str], pasted: list[bool]) -> None:
    """Prose has no end that can be seen, so a document lasts to the end of the prompt."""
    worded = [place for place, line in enumerate(lines) if line.strip()]
    for place, following in zip(worded, [*worded[1:], None], strict=False):
        line = lines[place].strip()
        if pasted[place]:
            continue
        if re.match(_HEADING, line) and following is not None and not _is_in_fence(lines, place):
            start = place
        elif (cut := _inline_start(line)) is not None:
            lines[place : place + 1] = [line[:cut], line[cut:]]
            pasted.insert(place, False)
            start = place + 1
        elif following is None:
            if len(worded) > 1 and _asks_about_above(line):
                pasted[:place] = [True] * place
            return
        elif (
            not pasted[following] and not lines[following].startswith(_FENCE) and _introduces(line, place == worded[0])
        ):
            start = following
            if _last_sentence(line).has("below") and not line.endswith((":", "：")):  # the paragraph may go on
                start = next((at for at in worded if at > place and not lines[at - 1].strip()), start)
        else:
            continue
        end = _end_of_indented(lines, start) or len(lines)
        pasted[start:end] = [True] * (end - start)
        return


def _is_in_fence(lines: list[str], place: int) -> bool:
    return any(line.lstrip().startswith(_FENCE) for line in lines[max(place - 3, 0) : place])


def _end_of_indented(lines: list[str], start: int) -> int | None:
    """What is copied from a terminal keeps its margin, and the user's words resume at the edge."""
    if not lines[start].startswith(("  ", "\t")):
        return None
    edges = (
        place for place in range(start + 1, len(lines)) if lines[place][:1].strip() and not lines[place - 1].strip()
    )
    return next(edges, None)


def _inline_start(line: str) -> int | None:
    """Where the paste begins in "Dana wrote: ..." or "fix these:   1. ..."."""
    colon = re.search(_INLINE_COLON, line[:LONGEST_INTRODUCTION])
    if not colon:
        return None
    before = _last_sentence(line[: colon.start()])
    is_item = re.match(rf"{_GENERATED}|\d+\. +[A-Z]", line[colon.end() :]) and not before.has(*_SPEAKS_OF_USER)
    if is_item or before.has("said", "paste", "digest") or (before.has("text") and _points(before)):
        return colon.start() + 1
    return None


def _introduces(line: str, first: bool) -> bool:
    """Whether the lines below are what this one speaks of."""
    reading = _last_sentence(line.rstrip(":： "))
    announces = line.endswith((":", "："))
    if reading.has("paste", "digest") and (first or announces or _points(reading)):
        return True
    if announces and reading.has("said"):
        return True
    is_short = len(line) <= LONGEST_INTRODUCTION // 2
    is_request = line.endswith(("?", "？")) or reading.opens_with("task", "please", "teach")
    return (
        reading.has("text")
        and _points(reading)
        and (announces or reading.has("below") or (first and is_short and is_request))
    )


def _points(reading: Reading) -> bool:
    return reading.has("this", "below") and not reading.has(*_SPEAKS_OF_USER)


def _asks_about_above(line: str) -> bool:
    reading = read(line)
    is_about_text = reading.has("above") and reading.has("text", "digest", "teach")
    return len(line) <= LONGEST_INTRODUCTION and (
        is_about_text or (reading.has("digest") and len(reading.words) <= 4 and not line.endswith(("?", "？")))
    )


def _last_sentence(text: str) -> Reading:
    return read(re.split(r"[.!?] +(?=\S)|[。！？](?=\S)", text[-LONGEST_INTRODUCTION:])[-1])
