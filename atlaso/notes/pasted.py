"""Tells what the user typed from what they pasted or piped into the same prompt."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from atlaso.language import sentences

_BULK = 4  # machine lines; from this many on, the prose among them is part of the log
_GAP = 8  # lines of such prose in a row, at most
_SHORT_CODE = 120  # characters; a shorter block is a command that the user gives
_LONGEST_REQUEST = 200
_LONGEST_PLAIN = 1_500  # typed characters; a longer prompt is a brief for one task, a template or a paste
_LEAST_ECHO = 25  # characters of a line that repeats the agent

_FENCE = ("```", "~~~")
_TAG = r"<([A-Za-z][\w-]{0,40})(?: [^<>]{0,200})?>$"
_LOG = r"""(?x)
    \[?\d{4}-\d\d-\d\d[T\ ]\d | \[?\d\d:\d\d:\d\d | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAILED|FAIL|PASS)\b
  | Traceback\ \( | File\ " | at\ \S+\ ?\( | at\ \S+:\d | npm\ (?:ERR|WARN|error|warn) | \$\ | @@\ | diff\ --git
  | (?:error|fatal|panic|hint)(?:\[\w+\]|\ [A-Z]+\d+)?: | [\w.:]{0,80}(?:Error|Exception|Warning): | \S{1,200}:\d+:
  | [\u2500-\u259f] | \S{1,200}\.\w{1,4}(?:\?\S*)?:\d+\  | \S{1,80}\ @\ \S+$ | node:\S | remote:
  | \[[^\]]{1,30}\]\ ?\[ | \[\d\d/\d\d/\d\d | \d\d?:\d\d\ ?[AP]M\  | \d+\ ?\| | [·ℹ⎿✓✕] | \[[a-z][\w:.=\ -]{1,30}\]\ \S
  | \#!/ | ={2,}\s | (?:CONTEXT|DETAIL|HINT): | Caused\ by:\ \S+\. | // | /\* | </?[A-Za-z]+[\ >].*>$ | "[\w$-]+":\ \S
"""
_A_TEXT = (
    r"(?:comment|review|feedback|e-?mail|message|advice|article|post|thread|text|page|paragraph|document|snippet|quote"
    r"|comentario|comentário|commentaire|texto|texte|mensaje|kommentar|текст|комментари\w+|письмо|сообщение)s?"
)
# A request that says: the text beside me is somebody else's.
_ABOUT_A_TEXT = rf"""(?ix)
    ^\W*(?:(?:can|could)\ you\ |please\ )*
    (?:summari[sz]e|translate|proofread|tl;?dr|resume\ est|traduce|traduz|traduis|résume|übersetze|переведи|перескажи)
  | \b(?:this|these|that|following|above|est[ea]|ce|diese[nrs]?|этот|это)\ (?:\w+\ )?{_A_TEXT}\b
  | \b{_A_TEXT}\ (?:above|below)\b | 总结|翻译|以下内容|这段话|要約|翻訳
"""
_SOMEBODY_SAID = r"""(?ix)
    (?<!\bi\ )(?<!\bwe\ )\b(?:wrote|writes|said|says|posted|commented|replied|suggests|suggested|escribió|dijo|escreveu
    |a\ écrit|schrieb|написала?|пишет)\b[^:]{0,40}$
"""
_POINTER = r"(?i)\b(?:this|that|these|above|below|following|thoughts|agree|think|esto|isso|ça|das|это)\b|这|これ"
_DOCUMENT = r"(?m)^(?:#{1,6} \S|-{3,}$|\W{0,3}\*\*[^*]{1,60}\*\*|(?:Hi|Hello|Dear) \w+,$|You are an? )"


class Part(NamedTuple):
    text: str
    typed: bool


def parts(prompt: str, last_reply: str = "") -> list[Part]:
    """Gives the whole prompt in order. A part that is not `typed` is surely somebody else's, or a machine's."""
    lines = _with_announcement_apart(prompt.replace("\ufeff", "").splitlines())
    pasted = [line.lstrip().startswith(">") or _repeats(line, last_reply) for line in lines]
    for start, end in (*_enclosed(lines), *_logs(lines)):
        pasted[start:end] = [True] * (end - start)
    for start, end in list(_announced(lines, pasted)):
        pasted[start:end] = [True] * (end - start)
    runs = groupby(zip(lines, pasted, strict=True), key=lambda pair: pair[1])
    found = [Part("\n".join(line for line, _ in run).strip("\n"), not is_pasted) for is_pasted, run in runs]
    return [part for part in found if part.text.strip()]


def own_words(prompt: str, last_reply: str = "") -> str:
    """Gives the typed parts. A slash command's arguments are the user's words, and its name is not."""
    arguments = re.sub(r"\A\s*/[A-Za-z][\w:-]*(?:\s+|$)", "", prompt)
    return "\n\n".join(part.text for part in parts(arguments, last_reply) if part.typed)


def may_hold_a_paste(typed: str) -> bool:
    """Says whether prose with no mark of a paste may still be one: it has a document's form, or is asked about."""
    if len(typed) > _LONGEST_PLAIN or re.search(_DOCUMENT, typed):
        return True
    said = [sentence for line in typed.splitlines() for sentence in sentences.split(line)]
    for sentence in said if len(said) > 1 else ():
        is_request = sentence.endswith(("?", "？", ":", "：")) and len(sentence) <= _LONGEST_REQUEST // 2
        if is_request and re.search(_POINTER, re.sub(r"(?i)this (?:repo|project|codebase)|remember \w+", "", sentence)):
            return True
    return False


def is_machine_line(line: str) -> bool:
    if re.match(_LOG, line[:300]):
        return True
    bare = re.sub(r"`[^`]{1,200}`|\\(?=[\w.-]{2})", "", line[:400])  # a Windows path is no code
    symbols = sum(map(bare.count, "{}[]()=;<>\\"))
    return (bare.endswith(("{", "}", ");")) and symbols > bare.count(" ") / 2) or symbols > 3 + bare.count(" ")


def _repeats(line: str, last_reply: str) -> bool:
    """People copy the agent's questions, and answer between them."""
    words = re.sub(f"^{sentences.LIST_MARK}", "", line).strip()
    return len(words) >= _LEAST_ECHO and words in last_reply


def _enclosed(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Finds code blocks, but for a short command, and whatever stands between tags or quotes of its own."""
    start, closing = 0, ""
    last = {line.strip(): place for place, line in enumerate(lines)}
    for place, line in enumerate(map(str.strip, lines)):
        if closing:
            if line.startswith(closing) or (closing == '"""' and line.endswith(closing)):
                if closing not in _FENCE or sum(map(len, lines[start + 1 : place])) > _SHORT_CODE:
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
        elif not fenced and any(map(str.isalpha, line)):
            is_continued = places[-1:] == [place - 1] and lines[place][0].isspace()
            if is_continued or is_machine_line(line):
                places.append(place)
    yield from ((place, place + 1) for place in places)
    if len(places) >= _BULK:
        yield from ((one, other) for one, other in pairwise(places) if other - one <= _GAP)
        ends = (place for place in range(places[-1], len(lines)) if not lines[place].strip())
        yield places[-1], next(ends, len(lines))


def _with_announcement_apart(lines: list[str]) -> list[str]:
    """Gives "Dana wrote: …" as two lines."""
    for place, line in enumerate(lines):
        colon = re.search(r"(?::\s+|：)(?=\S)", line[:_LONGEST_REQUEST])
        if colon and _announces(line[: colon.start() + 1]):
            return [*lines[:place], line[: colon.start() + 1], line[colon.end() :], *lines[place + 1 :]]
    return lines


def _announced(lines: list[str], pasted: list[bool]) -> Iterator[tuple[int, int]]:
    """Finds the prose that a request before or after it is about. Prose has no end that can be seen."""
    worded = [place for place, line in enumerate(lines) if line.strip()]
    for place, following in pairwise(worded):
        if not pasted[place] and _announces(lines[place], is_first=place == worded[0]):
            if not pasted[following] and not lines[following].startswith(_FENCE):
                yield following, _end_of_indented(lines, following)
            return
    if len(worded) > 1 and not any(pasted) and _asks_about_a_text(lines[worded[-1]]):
        yield 0, worded[-1]


def _announces(line: str, *, is_first: bool = False) -> bool:
    last = "".join(sentences.split(line)[-1:])
    if last.endswith((":", "：")):
        return bool(re.search(_SOMEBODY_SAID, last[:-1]) or re.search(_ABOUT_A_TEXT, last))
    return (is_first or "below" in last) and _asks_about_a_text(line)


def _asks_about_a_text(line: str) -> bool:
    """A "page" or a "message" is as often part of the product, so only a question or a reader's verb counts."""
    found = re.search(_ABOUT_A_TEXT, line.strip()) if len(line) <= _LONGEST_REQUEST // 2 else None
    if not found or re.search(r"(?i)\b(?:page|message|text|document)s?$", found[0]):
        return False
    return found.start() == 0 or line.rstrip().endswith(("?", "？")) or bool(re.search("above|below", found[0]))


def _end_of_indented(lines: list[str], start: int) -> int:
    """What is copied from a terminal keeps its margin, and the user's words resume at the edge."""
    if lines[start].startswith(("  ", "\t")):
        for place in range(start + 1, len(lines)):
            if lines[place][:1].strip() and not lines[place - 1].strip():
                return place
    return len(lines)
