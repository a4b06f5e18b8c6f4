"""What a session starts with: rules, the last session, the notes that always apply, and the others' subjects."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from atlaso.domain import render, terms
from atlaso.domain.eligibility import Situation, nearness, withheld
from atlaso.domain.records import Record, writer_of
from atlaso.domain.tags import TRANSCRIPT

MOST_RULES = 200  # more than any block holds, so that it can say which did not fit
SUMMARIES_CONSIDERED = 2  # the latest may be the chat's own
STANDING_TYPES = ("constraint", "preference", "convention")

_BY_TYPE = {**dict.fromkeys(STANDING_TYPES, 3), "command": 2.5, "decision": 1.5, "environment": 1.5}
_BY_WRITER = {"user": 3, "session": 0.5, "gate": 0, "agent": -2}
_FADES_AFTER_DAYS = 90  # with no confirmation and no use
_STANDING_LASTS = 4  # times as long
_MOST_LISTED = 40
_FOR_ADVICE = 220  # bytes that a hook adds
_REPEATS = 0.6  # the share of a note's words at which a line of a summary only says that note


class Use(NamedTuple):
    days: int = 0  # on which a note matched a prompt
    last_day: str = ""


def choose(
    records: Sequence[Record], situation: Situation, max_tokens: int | None, uses: Mapping[str, Use]
) -> list[Record]:
    """`records` are rules, notes and summaries, with the summaries' replaced notes. Rules are all given back.

    A note that is only to be listed comes back as one that applies `when`.
    """
    newest_first = sorted(records, key=lambda record: record["stated_at"], reverse=True)
    allowed = [record for record in newest_first if not withheld(record, situation)]
    rules, notes, summaries = ([r for r in allowed if r["kind"] == kind] for kind in ("rule", "note", "summary"))
    untrue = [record for record in records if record["kind"] == "note" and withheld(record, situation)]
    summaries = [summary for summary in (without(untrue, each) for each in summaries) if summary["text"]]
    room = render.room_for_lines(max_tokens, with_rules=bool(rules)) - sum(map(render.size, rules)) - _FOR_ADVICE
    last_session = render.fitting(summaries[:1], room // 2)
    room -= sum(map(render.size, last_session))
    # Time is counted to the latest record, so that nothing fades while the user is away.
    ranked = _best_first(notes, situation, uses, newest_first[0]["stated_at"]) if notes else []
    always, on_a_trigger = apart(ranked)
    whole = render.fitting(always, room - min(render.room_for_subjects(on_a_trigger), room // 4))
    listed: list[Record] = [{**note, "applies": "when"} for note in ranked if note not in whole]
    last_session = [summary for summary in (without(whole, each) for each in last_session) if summary["text"]]
    return [*rules, *whole, *last_session, *listed[:_MOST_LISTED]]


def apart(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Gives those that a briefing holds whole, and the notes of which it lists only the subject."""
    listed = [record for record in records if record["kind"] == "note" and record.get("applies") == "when"]
    return [record for record in records if record not in listed], listed


def without(notes: Iterable[Record], summary: Record) -> Record:
    """The summary less the sentences that say one of its own session's notes."""
    said = [set(terms.query_terms(note["text"])) for note in notes if note["session"] == summary["session"]]
    if not said:
        return summary

    def is_new(sentence: str) -> bool:
        words = set(terms.query_terms(sentence))
        return not any(len(note & words) >= max(_REPEATS * len(note), 1) for note in said)

    lines = []
    for line in summary["text"].splitlines():
        label = found[0] if (found := re.match(r"[\w ]{1,20}: ", line)) else ""
        if kept := list(filter(is_new, re.split(r"(?<=[.!?]) ", line[len(label) :]))):
            lines.append(label + " ".join(kept))
    return {**summary, "text": "\n".join(lines)}


def _best_first(notes: Sequence[Record], situation: Situation, uses: Mapping[str, Use], now: str) -> list[Record]:
    weights = {}
    for note in notes:
        use, confirmations = uses.get(note["id"], Use()), note.get("confirmations", 0)
        last_at = max(use.last_day, note["stated_at"], note.get("confirmed_at", ""), note.get("edited_at", ""))
        writer, tags = writer_of(note), note["tags"]
        idle_days = (date.fromisoformat(now[:10]) - date.fromisoformat(last_at[:10])).days
        life = _FADES_AFTER_DAYS * (_STANDING_LASTS if note.get("type") in STANDING_TYPES else 1) * (1 + confirmations)
        if TRANSCRIPT in tags or note.get("missing") or (idle_days > life and writer != "user"):
            continue
        weights[note["id"]] = (
            _BY_TYPE.get(note.get("type", ""), 1)
            + _BY_WRITER[writer]
            + 2 * nearness(note, situation)
            + (render.origin(note) == "user")
            + min(math.log2(1 + confirmations), 2)
            + min(math.log2(1 + use.days) / 2, 1)
            - min(max(idle_days, 0) / life, 1)
        )
    return sorted((note for note in notes if note["id"] in weights), key=lambda note: -weights[note["id"]])
