"""What an agent's reply has found out that plainly lasts: a trap, a choice that it made, or a new command."""

import re
from typing import NamedTuple

from atlaso.domain.records import NoteType
from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.message import Message, names_something
from atlaso.extractors.rules.sentences import error_line

TERSE = 4  # sentences

# A project's own script, which no one could guess. `npm run build` and `make test` need no note.
_SCRIPT = r"`((?:(?:npm|pnpm|yarn|bun) run|make|just|task|rake|mise run|deno task) \w+[:_-][\w:-]+)[^`]{0,60}`"
# What the repository does not show: a port, or a file in the home folder.
_OUTSIDE = r"`~/\.\w|(?:localhost|127\.0\.0\.1):\d{4}|\bport `?\d{4}"
# The agent thinking aloud or forecasting, and the state of things at this moment.
_IN_PASSING = (
    r"(?i)\b(?:let me|let['’]s|i(?:['’]ll| will| need| should| see| can see| want|['’]m going)|we(?:['’]d| just)? need"
    r"|the user|should (?:now|work)|will (?:now|help|just)|lines? \d|still|yet)\b|[✅❌]"
)
_CHOSE = r"(?i)(?:i |we )?(?:chose|went with|opted|settled on|decided)\b"
_ROUTINE = r"test|lint|build|check"


class Finding(NamedTuple):
    places: list[int | None]
    type: NoteType


def finding(asked: Message, prompt: str, reply: Message) -> Finding | None:
    troubled = bool(error_line(prompt)) or any(map(reports_trouble, asked.readings))
    if not troubled and any(reading.opens_with("teach") for reading in asked.readings):
        return None  # a textbook's answer
    told = [place for place in reply.places if _is_told(reply, place)]
    return (
        _trap(reply, told, troubled)
        or _cause(reply, told, troubled)
        or _choice(reply, told)
        or _command(reply, told, prompt)
        or _place(reply, told)
    )


def reports_trouble(reading: Reading) -> bool:
    return reading.has("trouble", "error", "why", "symptom")


def _is_told(reply: Message, place: int) -> bool:
    """Neither a question, an offer or a guess, nor the agent thinking aloud."""
    reading = reply.readings[place]
    if (
        not reply.sentences[place].text.endswith(tuple(".。!！`"))
        and len(reading.words) < 12
        and not reading.has("<code>")
    ):
        return False  # a label
    return not (
        reply.is_aside(place)
        or reading.has("hedge", "offer", "suggests", "slip")
        or len(reading.words) < 3
        or re.search(_IN_PASSING, reply.sentences[place].text)
    )


def _trap(reply: Message, told: list[int], troubled: bool) -> Finding | None:
    """How something has to be, or cannot be, said to explain a fault or as the reply's conclusion."""
    for place in told:
        reading = reply.readings[place]
        if not _is_limit(reading):
            continue
        near = [other for other in told if abs(other - place) <= 2]
        causes = [other for other in near if _gives_cause(reply, other)]
        reasons = causes or [other for other in near if reply.readings[other].has("because")]
        concludes = (
            reading.has("must", "never", "need")
            and place in reply.places[-3:]
            and not reply.sentences[place].lead
            and (troubled or len(reply.sentences) <= 2 * TERSE)
        )
        is_plain = len(reply.sentences) <= 2 * TERSE and reading.has("limit") and reading.has("<code>")
        if causes or (reasons and troubled) or concludes or is_plain:
            around = [_fix(reply, place), reply.beside(place, -1), reply.beside(place, 1)]
            return Finding([place, *reasons[:1], *around], "gotcha")
    return None


def _cause(reply: Message, told: list[int], troubled: bool) -> Finding | None:
    """Most faults are slips in the code, and gone once mended. A cause lasts if it lies outside the code."""
    is_terse = len(reply.sentences) <= TERSE
    for place in told:
        reading = reply.readings[place]
        if len(reading.words) < 8 or reading.has("i", "once"):
            continue
        is_conclusion = reading.has("root") and (is_terse or place == reply.places[-1])
        explains = _gives_cause(reply, place) or (is_terse and reading.has("because"))
        is_outside = reading.has("outside") and (
            reading.has("<code>", "<literal>") or (is_terse and names_something(reading))
        )
        if is_conclusion or (troubled and explains and is_outside):
            return Finding([place, _fix(reply, place), reply.beside(place, 1), reply.beside(place, -1)], "gotcha")
    return None


def _fix(reply: Message, cause: int) -> int | None:
    """The first sentence after the cause that says what was done about it."""
    for place in reply.places[cause + 1 : cause + 8]:
        reading, lead = reply.readings[place], read(reply.sentences[place].lead)
        says_fix = reading.opens_with("fix", "did") or (lead.has("fix") and len(lead.words) <= 3)
        if says_fix and len(reading.words) > 2 and not reply.is_aside(place):
            return place
    return None


def _gives_cause(reply: Message, place: int) -> bool:
    reading, lead = reply.readings[place], read(reply.sentences[place].lead)
    labelled = len(lead.words) <= 3 and lead.has("cause", "problem")
    return (reading.has("cause") or labelled or reading.opens_with("problem")) and not reading.opens_with("did")


def _is_limit(reading: Reading) -> bool:
    """It says how something is, and not what was done to it."""
    states = (
        (reading.has("limit", "must", "never") or (reading.opens_with("every") and reading.has("need", "requires")))
        and not reading.has("you", "once", "changed")
        and not reading.opens_with("did", "task")
        and reading.words[0] != "i"
    )
    return states and (names_something(reading) or reading.has("system", "env", "every", "unit", "<number>"))


def _choice(reply: Message, told: list[int]) -> Finding | None:
    for place in told:
        reading = reply.readings[place]
        if re.match(_CHOSE, reply.sentences[place].text) and reading.has("because", "versus", "<pause>"):
            return Finding([place, reply.beside(place, 1)], "decision")
    for place in told:
        reading = reply.readings[place]
        if (
            reading.has("default")
            and reading.has("changed")
            and names_something(reading)
            and not reading.has("i", "you")
        ):
            return Finding([place, reply.beside(place, 1)], "decision")
    return None


def _place(reply: Message, told: list[int]) -> Finding | None:
    for place in told:
        if reply.readings[place].has("kept") and re.search(_OUTSIDE, reply.sentences[place].text):
            return Finding([place, reply.beside(place, -1)], "environment")
    return None


def _command(reply: Message, told: list[int], prompt: str) -> Finding | None:
    for place in told:
        script = script_in(reply.sentences[place].text)
        if script not in prompt and not re.search(_ROUTINE, script) and not reply.readings[place].has("passed", "i"):
            return Finding([place, reply.beside(place, 1), reply.beside(place, -1)], "command")
    return None


def script_in(text: str) -> str:
    found = re.search(_SCRIPT, text)
    return found[1] if found else ""
