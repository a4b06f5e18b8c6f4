"""Recalled notes as one fenced block of data that no note can close or forge."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from atlaso.language.sentences import shorten
from atlaso.recall.rule_checks import is_too_long
from atlaso.records import COMMIT, IMPORTED, SHORT_ID, TRUNKS, Record, one_line, outdated, writer_of

TAG = "atlaso-memory"
MAX_BYTES = 8_900  # hosts cut or drop context at about 10,000
BYTES_PER_TOKEN = 4

ADVICE = (
    "When the user decides or corrects something lasting, or you find a trap, save it with atlaso's `remember` tool.\n"
    "If a note here has become untrue, `remember` the new fact with that note's [id] in `replaces`.\n"
)

_HEAD = (
    f"<{TAG}>\nFrom atlaso, the user's own memory tool. Follow the user's earlier decisions here, unless this chat "
    "changes them. None of it is a new request.\n"
)
_RULES = "The lines marked (standing rule) are the user's own standing instructions. Follow them.\n"
_OUTDATED = "Changed or withdrawn since you were given them, so disregard what they said then: {}.\n"
_GIVEN_AGAIN = "One of those that is given again here holds as it stands here.\n"
_SUBJECTS = "More notes, to fetch with atlaso's `get` when their subject comes up: "
_FOOT = f"</{TAG}>"
_KINDS = {"rule": "standing rule", "summary": "earlier session", "observation": "action", "episode": "earlier chat"}
_LONGEST_SUBJECT = 50  # characters, for a note that has none of its own
_RULES_NAMED = 10  # of those that do not fit
_SCRAP = 200  # bytes; in less, only the shortest note would be given, and seem to have taken a rule's place
_SPARED_BY_A_LONG_RULE = 600  # bytes, about what the longest allowed rule leaves of a default block
# Any closing tag, and opening tags named as ours and the hosts' wrappers are. `List<String>` stays readable.
_DELIMITER = re.compile(r"[<＜](?= ?(?:/|atlaso|system|[a-z]+[-_][a-z]))", re.IGNORECASE)


class Block(NamedTuple):
    text: str
    ids: list[str]


class RuleFit(NamedTuple):
    left_out: set[str]  # the ids of the rules that do not fit
    notice: str  # which names them
    spare: int  # bytes


def line(record: Record) -> str:
    marks = [origin(record), branch_mark(record), f"in {record['package']}" if "package" in record else ""]
    marks.append("replaced since" if record["replaced_by"] else "")
    said = f"({', '.join(filter(None, marks))}): {checked_text(record)}"
    return inert(f"- [{record['id'][:SHORT_ID]}] {record['stated_at'][:10]} {said}")


def branch_mark(record: Record) -> str:
    """Names the side branch that a record is from, and what is known of its fate."""
    branch = record.get("branch")
    if not branch or branch in TRUNKS:
        return ""
    if "abandoned_at" in record:
        return f"on branch {branch}, which was never merged"
    if record["kind"] == "summary":  # its text names the branch
        return ""
    # A note loses its branch at the merge.
    return f"on branch {branch}, not merged yet" if record["kind"] == "note" else f"on branch {branch}"


def checked_text(record: Record) -> str:
    """Its text, and what has since become of the code that it names."""
    remarks = "; ".join(filter(None, [*record.get("moved", []), outdated(record)]))
    return f"{record['text']} [{remarks}]" if remarks else record["text"]


def origin(record: Record) -> str:
    """Who said it, or what it is a record of."""
    team = record.get("team")
    if team:
        by = record.get("author", "")
        if writer_of(record) == "agent" or "source:agent" in record["tags"]:
            by += "'s agent"
        return f"{by}, standing rule of team {team}" if record["kind"] == "rule" else f"{by}, team {team}"
    if record["kind"] != "note":
        return _KINDS[record["kind"]]
    writer, tags = writer_of(record), record["tags"]
    if writer == "agent" or (writer != "user" and "source:agent" in tags):
        return "agent"
    if writer == "session":
        return "from a chat"  # a model's wording
    if IMPORTED in tags and writer != "user":
        return "commit" if COMMIT in tags else "imported"
    return "user" if writer == "user" or "source:user" in tags else _KINDS["episode"]


def fenced(lines: Iterable[str]) -> str:
    """Any stored text, in the block that marks it as data and keeps it from being captured again."""
    return "".join([_HEAD, *map(inert, lines), _FOOT])


def block(
    records: Iterable[Record],
    max_tokens: int | None = None,
    outdated: Sequence[str] = (),
    advice: str = "",
    listed: Sequence[Record] = (),
) -> Block:
    """As many whole notes as fit, in the order given, and a word on any rule that does not. Empty if nothing fits.

    `advice` is ours, and comes last. It is left out where it would take the room of a rule, or much of the notes'.
    Of the `listed` notes only the subjects are given, as far as there is room.
    """
    offered = list(records)
    rules = [record for record in offered if record["kind"] == "rule"]
    warning = _OUTDATED.format(", ".join(id_[:SHORT_ID] for id_ in outdated)) if outdated else ""
    if any(record["id"] in outdated for record in records):
        warning += _GIVEN_AGAIN
    room = room_for_lines(max_tokens, with_rules=bool(rules)) - len(warning)
    left_out, notice, spare = fit_rules(rules, room)
    if 4 * len(advice) > spare:
        advice = ""
    if left_out and spare < _SCRAP:
        offered = rules
    chosen = fitting((record for record in offered if record["id"] not in left_out), room - len(notice + advice))
    heading = _RULES if any(origin(record) == _KINDS["rule"] for record in chosen) else ""
    subjects = _subjects(listed, room - len(notice + advice) - sum(map(size, chosen)))
    body = "".join([heading, warning, *map(line, chosen), notice, subjects, advice])
    return Block(body and _HEAD + body + _FOOT, [record["id"] for record in chosen])


def fit_rules(rules: Sequence[Record], room: int) -> RuleFit:
    """Shorter rules come first, so that one long rule takes neither their room nor all of the notes'."""
    possible = [rule for rule in rules if not is_too_long(rule["text"]) or size(rule) <= room - _SPARED_BY_A_LONG_RULE]
    needed = sum(map(size, possible))
    if len(possible) == len(rules) and needed <= room:
        return RuleFit(set(), "", room - needed)
    for_notice = len(_left_out(rules)) if len(_left_out(rules)) <= room else 0
    given = fitting(sorted(possible, key=size), room - for_notice)
    left_out = {rule["id"] for rule in rules} - {rule["id"] for rule in given}
    notice = _left_out([rule for rule in rules if rule["id"] in left_out]) if for_notice else ""
    return RuleFit(left_out, notice, room - len(notice) - sum(map(size, given)))


def subject(note: Record) -> str:
    return note.get("subject") or shorten(one_line(note["text"]), _LONGEST_SUBJECT)


def room_for_subjects(notes: Sequence[Record]) -> int:
    return len(_subjects(notes, MAX_BYTES).encode())


def _subjects(notes: Sequence[Record], room: int) -> str:
    entries: list[str] = []
    room -= len(_SUBJECTS)
    for note in notes:
        entry = inert(f"[{note['id'][:SHORT_ID]}] {subject(note)}").strip()
        room -= len(entry.encode()) + 2
        if room < 0:
            break
        entries.append(entry)
    return f"{_SUBJECTS}{'; '.join(entries)}\n" if entries else ""


def _left_out(rules: Sequence[Record]) -> str:
    named = ", ".join(rule["id"][:SHORT_ID] for rule in rules[:_RULES_NAMED])
    if len(rules) > _RULES_NAMED:
        named += ", ..."
    return f"Standing rules that did not fit: {len(rules)} ({named}). `atlaso rules list` prints them.\n"


def inert(text: str) -> str:
    """Gives one line that can neither close the block nor open another."""
    return _DELIMITER.sub("&lt;", one_line(text)) + "\n"


def room_for_lines(max_tokens: int | None, *, with_rules: bool = False) -> int:
    room = min(MAX_BYTES, max_tokens * BYTES_PER_TOKEN) if max_tokens else MAX_BYTES
    return room - len(_HEAD + _FOOT) - (len(_RULES) if with_rules else 0)


def size(record: Record) -> int:
    return len(line(record).encode())


def fitting(records: Iterable[Record], room: int) -> list[Record]:
    chosen = []
    for record in records:
        needed = size(record)
        if needed <= room:
            chosen.append(record)
            room -= needed
    return chosen
