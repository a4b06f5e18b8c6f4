"""Reading a command's output: whether it failed, the line that says why, and a signature by which to know it again."""

import re
from collections.abc import Iterable

from atlaso.language import commands

MAX_LINE = 160
_MOST_LINES = 8
_REPORT_CHARACTERS = 2_000  # a runner ends with its report

# Lines that explain a failure, the most telling first.
_EXPLANATIONS = (
    r"^(?:FAILED|ERROR) \S.* - \S.*(?<!\.\.\.)$",  # pytest, unless it cut the line to the terminal's width
    r"^panic: |^thread '.*' .*panicked at"
    r"|^error(?:\[\w+\])?: (?!could not compile|aborting|test failed|Command failed)",
    r"^(?:E +|Uncaught |Caused by: )?[\w.]*(?:Error|Exception)(?: \[\w+\])?: \S",
    r"(?i)(?<![^\s:\]])(?:fatal(?: error)?|error(?: [A-Z]+\d+)?): \S|^\d+:\d+ error \S|^ERR_\w+ ",
    r"^● (?!Console)|^--- FAIL: |^\* What went wrong|^E +\S|^[✕×✗] \S|^not ok \d",
    r"(?i)not found|no such file|permission denied|refused|already in use|timed out|missing script|cannot |can't |"
    r"could not |unable to |undefined|unrecognized|invalid |segmentation fault",
    r"^\S+:\d+(?::\d+)?:? \S",
)
# These name the test, and the next line says what went wrong.
_NEEDS_NEXT_LINE = r"● |--- FAIL: |\* What went wrong|thread '.*:$"
_BOILERPLATE = (
    r"(?i)(?:exit(?:ed)?(?: with)? (?:code|status)|ran all test suites|time:|snapshots:"
    r"|make(?:\[\d+\])?: (?:\*\*\* \[|leaving)"
    r"|npm (?:error|err!) (?:a complete log|code|path|command|errno)|elifecycle|info visit|at \S|warn|hint:|note:|>)"
)
_FAILURE_REPORT = (
    r"(?m)\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^(?:FAILED|FAIL|--- FAIL:)(?:\s|$)|^panic: "
    r"|^error(?:\[\w+\])?: |\berror TS\d+|^npm (?:ERR!|error) |BUILD FAIL|^make(?:\[\d+\])?: \*\*\*"
)
# Tests that pass may log these too.
_LOGGED_ERROR = r"(?m)^Traceback \(most|^\w*Error: |: No module named |: (?:command )?not found"
_SUCCESS_REPORT = r"(?m)\b\d+ pass(?:ed|ing)\b|^(?:OK|ok|PASS)\b|BUILD SUCCESS"
_COLOUR = r"\x1b\[[\d;?]*[A-Za-z]"
_WORD = r"[^\W\d][\w-]*"
_SEARCH = r"(?:[ef]?grep|rg|ag|git grep|pgrep|diff|cmp|git diff|test|\[|which|command -v|lsof)(?: |$)"
# The parts of a line that say where the failure happened.
_WHERE = (
    r"^(?:(?:FAILED|ERROR) \S+?(?:\[.*?\])? - |E +|(?:● |--- FAIL: |\* What|thread ').*?: |Uncaught |\S+[:(]\d+\S* )"
    r"| (?:imported )?from '?\S*/\S*"
)
# Words that any failure may have.
_COMMON = frozenset(
    """a an and assert assertionerror at be build but cannot code command deeply directory equal equality err error
    errno exception exit expect expected fail failed failure failures false fatal file find for found got in is line
    module no none not npm null object of or received s status such test tests the to tobe toequal true was
    with""".split()  # noqa: SIM905
)


def has_failed(command: str, reported: bool, exit_code: int | None, output: str) -> bool:
    """A pipe's status is that of its last program, and a search's says only whether it found anything."""
    steps = re.split(r"(&&|\|\|?|;)", re.sub(r""""[^"]*"|'[^']*'""", "''", command))
    if set(steps[1::2]) - {"&&"} and not commands.is_lookup(command):
        end = re.sub(_COLOUR, "", output[-_REPORT_CHARACTERS:])
        if re.search(_FAILURE_REPORT, end) or (re.search(_LOGGED_ERROR, end) and not re.search(_SUCCESS_REPORT, end)):
            return True
    last = commands.program(steps[-1].strip())
    if reported and exit_code in (1, None) and re.match(_SEARCH, last):
        return bool(explanations(output)) and not (exit_code and commands.is_lookup(command))
    return reported


def explanations(output: str) -> list[str]:
    """Gives the lines that say why something failed, of the most telling kind that the output has."""
    lines = _lines(output)
    return list(dict.fromkeys(_explained(lines, place) for place in _telling_places(lines)))


def explanation(output: str) -> str:
    """Gives the line that best says why something failed, or else the last."""
    lines = _lines(output)
    return _explained(lines, _best_place(lines)) if lines else ""


def around_explanation(output: str) -> str:
    """Gives the few lines that the scrubber needs to judge the explanation. Scrubbing all would hold up the agent."""
    lines = _lines(output)
    place = _best_place(lines)
    return "\n".join(lines[max(0, place - 4) : place + 5])


def signature(line: str) -> str:
    """Gives a failure's words without the paths, numbers and test names that vary, or "" if too few are left."""
    if missing := re.search(r"([\w.-]+): (?:command )?not found$|command not found: ([\w.-]+)", line):
        return f"{missing[1] or missing[2]} command not found".lower()
    line = re.sub(_WHERE, "", line)
    line = re.sub(r"\\[ux]\w+|\b0x\w+|\b(?=[a-f]*\d)[\da-f-]{6,}\b|\b[Tt]est(?:_|[A-Z])\w+|\S*…", " ", line)
    path = r"\S*[/\\]\S*|[\w.-]+\.\w{1,4}[:(]\d\S*|[\w.-]+(?::[\w.-]+){3}"
    for text in (re.sub(path, " ", line), re.sub(r"\S*[/\\]", " ", line)):  # a file's name may be all that it says
        words = re.findall(_WORD, text.lower())[:10]
        if len(set(words) - _COMMON) >= (1 if "module" in words else 2):
            return " ".join(words)
    return ""


def signatures(lines: Iterable[str]) -> list[str]:
    return [found for found in map(signature, lines) if found]


def is_explained_by(text: str, signature: str) -> bool:
    """Says whether a note speaks of an error, and was not merely written in a turn that met it."""
    words = telling_words(signature)
    return bool(words) and len(words & telling_words(text)) >= min(len(words), max(2, len(words) / 3))


def telling_words(text: str) -> set[str]:
    """Gives the words that set one failure apart from another."""
    return set(re.findall(_WORD, text.lower())) - _COMMON


def _lines(output: str) -> list[str]:
    lines = (" ".join(line.split()) for line in re.sub(_COLOUR, "", output).splitlines())
    return [line for line in lines if line]


def _telling_places(lines: list[str]) -> list[int]:
    text = "\n".join(line[:300] for line in lines)
    for pattern in _EXPLANATIONS:
        places = dict.fromkeys(text.count("\n", 0, found.start()) for found in re.finditer(pattern, text, re.M))
        if telling := [place for place in places if not re.match(_BOILERPLATE, lines[place])]:
            return telling[:_MOST_LINES]
    return []


def _best_place(lines: list[str]) -> int:
    if telling := _telling_places(lines):
        return telling[0]
    for place in reversed(range(len(lines))):
        if re.search(_WORD, lines[place]) and not re.match(_BOILERPLATE, lines[place]):
            return place
    return len(lines) - 1


def _explained(lines: list[str], place: int) -> str:
    line, following = lines[place][:600], lines[place + 1 : place + 5]
    if re.match(_NEEDS_NEXT_LINE, line):
        compared = [other for other in following if other.startswith(("Expected", "Received"))]
        line = f"{line.rstrip(':')}: {' '.join(compared or following[:1])[:600]}"
    elif line.startswith("E ") and (test := re.search(r"(?m)^FAILED \S+", "\n".join(lines[place:]))):
        line = f"{test[0]} - {line[2:]}"
    return "" if re.match(_BOILERPLATE, line) else _shortened(line)


def _shortened(line: str) -> str:
    """Folders go first, so that a deep path cannot push the message out."""
    if len(line) > MAX_LINE - 50:
        line = re.sub(r"(?<![^\s'\"(])[^\s'\"(]{12,}/", ".../", line)
    return line if len(line) <= MAX_LINE else line[: MAX_LINE - 1] + "…"
