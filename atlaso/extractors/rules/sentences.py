"""Finds the sentences of a message among its Markdown, code, block quotes and pasted logs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

RUN_ON = 200  # characters without a comma; such a sentence is judged clause by clause
LONGEST = 360  # any sentence is cut into pieces of at most this length
SHORT_CODE = 120

_MARKER = r"(?:[-*+•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?"
_LOG = r"""(?x)
    \[?\d{4}-\d\d-\d\d[T\ ]\d | \[?\d\d:\d\d:\d\d | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAILED|FAIL|PASS)\b
  | Traceback\ \( | File\ " | at\ \S+\ ?\( | at\ \S+:\d | npm\ (?:ERR|WARN|error|warn) | \$\ | @@\ | diff\ --git
  | (?:error|fatal|panic|hint)(?:\[\w+\]|\ [A-Z]+\d+)?: | [\w.:]{0,80}(?:Error|Exception|Warning): | \S{1,200}:\d+:
  | [\u2500-\u259f] | \S{1,200}\.\w{1,4}(?:\?\S*)?:\d+\  | \S{1,80}\ @\ \S+$ | node:\S | remote:
  | \[[^\]]{1,30}\]\ ?\[ | \[\d\d/\d\d/\d\d | \d\d?:\d\d\ ?[AP]M\  | \d+\ ?\| | [·ℹ⎿] | \[[a-z][\w:.=\ -]{1,30}\]\ \S
  | \#!/ | ={2,}\s | (?:CONTEXT|DETAIL|HINT): | Caused\ by:\ \S+\. | > | // | /\* | \| | </?[A-Za-z]+[\ >].*>$
"""
_LATEX = r"\\(?:emph|ref|eqref|cite|text|frac|begin)\{"
# Code and quotations come first, so that a full stop inside them ends nothing.
_END = r"""(?x)
    `[^`]{1,200}` | "[^"]{1,400}" | “[^“”]{1,400}” | \b(?:e\.g|i\.e|vs|etc|approx|z\.B|Dr|Mr|Ms)\.
  | (?P<end> (?<![\s.])[.!?।؟][)*]{0,2}(?=\s) | [。！？]
           | ,(?=\ (?:so\ |and\ )?(?:can|could|would)\ you\ ) | ,(?=\ (?:and\ )?(?:btw|by\ the\ way)\ )
           | ,(?=\ (?:so\ )?(?:why|what|how)\ [^.?]{1,120}\?) )
"""
# People often leave out the question mark; the order of words still gives a question away.
_BARE_QUESTION = r"""(?ix) (?:(?:ok|so|and|but|hey|wait|btw),?\ )? (?:
    (?:what|which|where|who|how|why)(?:['’]?s\ |\ (?:(?!(?:we|i|you|it|this|that|the)\ )\w+\ ){0,3}
                                          (?:is|are|was|were|do|does|did|can|should|would|will|has|have)\ )
  | (?:is|are|does|did|should|can|could)\ (?!you\ )(?:we|i|you|it|this|that|the|there)\s
  | (?:when\ )?do\ (?:we|i|you)\ | ¿ | what\ if\s
) [^,.;:]* $
"""


class Sentence(NamedTuple):
    text: str
    paragraph: int
    line: int
    lead: str  # the heading above it, or the line that opens its list

    @property
    def asks(self) -> bool:
        return self.text.rstrip("!！ ").endswith(("?", "？", "؟")) or bool(re.match(_BARE_QUESTION, self.text))


def split(message: str) -> list[Sentence]:
    sentences: list[Sentence] = []
    paragraph, heading, opener = 0, "", ""
    for number, line in enumerate(_prose_lines(message)):
        if not line:
            paragraph += 1
            continue
        if title := re.fullmatch(r"#{1,6} +(.*)|\*\*([^*.]{1,40})\*\*:?", line):
            heading = title[1] or title[2] or ""
            continue
        line = re.sub(r"(?<![\w/*])\*\*([^*/]{1,300})\*\*", r"\1", line)
        item = re.match(_MARKER, line)
        if not item:
            opener = ""
        for text in _sentences_of(line[item.end() :] if item else line):
            sentences.append(Sentence(text, paragraph, number, heading or opener))
            heading = ""
        if not item and sentences and line.endswith((":", "：")):
            opener = sentences[-1].text
    return sentences


def error_line(message: str) -> str:
    """The line of a pasted log that names the error, or ""."""
    pattern = r"[\w:](?:Error|Exception)\b|\b(?:[Ee]rror|ERROR|ERR|[Ff]atal|FATAL|panic|FAILED)\b[^:]{0,12}:"
    lines = [line.strip() for line in message.splitlines() if re.search(pattern, line[:300])]
    if not lines:
        return ""
    return lines[-1] if "Traceback (" in message else lines[0]  # Python names the error last, others first


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = text[: max(limit - 1, 0)]
    whole_words = head.rpartition(" ")[0]
    return ((whole_words if len(whole_words) > limit // 2 else head).rstrip(" ,;:") + "…")[:limit]


def join(texts: list[str]) -> str:
    """One line, in which list items stay apart."""
    line = ""
    for text in texts:
        if line and line[-1] not in "。！？：，、":
            line += " " if line[-1] in ".!?:;,…।" else "; "
        line += text
    return line.rstrip(",;，、")


def _prose_lines(message: str) -> list[str]:
    """The lines that a person or an agent wrote as language, unwrapped; "" parts paragraphs."""
    lines: list[str] = []
    block: list[str] | None = None
    wrapped = in_log = False
    for raw in message.replace("\ufeff", "").splitlines():
        line = " ".join(raw.split())
        if line.startswith(("```", "~~~")) and line.count("```") < 2:
            if block is not None:
                _attach(block, lines)
            block = [] if block is None else None
        elif block is not None:
            block.append(line)
        elif not line or (in_log := (in_log and raw[0].isspace()) or is_machine_line(line)):
            if lines and lines[-1]:
                lines.append("")
        elif wrapped and lines[-1] and line[0].islower():
            lines[-1] += " " + line
        else:
            lines.append(line)
        wrapped = bool(lines) and 60 <= len(line) <= 120 and line[-1] not in ".!?:"
    return lines


def _attach(block: list[str], lines: list[str]) -> None:
    """A short command completes the sentence that announces it ("run the tests with:")."""
    code = "; ".join(filter(None, block)).removeprefix("$ ")
    last = len(lines) - (1 if lines and lines[-1] else 2)
    if last >= 0 and lines[last].endswith((":", "：")) and 0 < len(code) <= SHORT_CODE and not error_line(code):
        lines[last] += f" `{code}`"


def is_machine_line(line: str) -> bool:
    if re.match(_LOG, line[:300]) or re.search(_LATEX, line[:2000]) or not any(map(str.isalpha, line)):
        return True
    bare = re.sub(r"`[^`]{1,200}`|\\(?=[\w.-]{2})", "", line[:400])  # a Windows path is no code
    symbols = sum(map(bare.count, "{}[]()=;<>\\"))
    return (bare.endswith(("{", "}", ");")) and symbols > bare.count(" ") / 2) or symbols > 3 + bare.count(" ")


def _sentences_of(line: str) -> Iterator[str]:
    start = 0
    for end in [*(match.end() for match in re.finditer(_END, line) if match["end"]), len(line)]:
        if end - start > RUN_ON and "," not in line[start:end]:
            for turn in re.compile(r" (?=(?:so|but|and also|and if|oh and) )").finditer(line, start, end):
                if RUN_ON // 4 < turn.end() - start <= LONGEST:
                    yield from _worded(line[start : turn.end()])
                    start = turn.end()
        while end - start > LONGEST:
            cut = _clause_end(line, start)
            yield from _worded(line[start:cut])
            start = cut
        yield from _worded(line[start:end])
        start = end


def _clause_end(line: str, start: int) -> int:
    for mark in ("; ", ", ", "，", "、", " but ", " and ", " "):
        if (place := line.rfind(mark, start + LONGEST // 3, start + LONGEST)) >= 0:
            return place + 1
    return start + LONGEST


def _worded(text: str) -> Iterator[str]:
    if any(map(str.isalpha, text)):
        yield text.strip()
