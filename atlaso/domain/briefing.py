"""What a session starts with: every rule, the notes that matter most, and where the last sessions left off."""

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
MOST_SUMMARIES = 3
STANDING_TYPES = ("constraint", "preference", "convention")

_BY_TYPE = {**dict.fromkeys(STANDING_TYPES, 3), "command": 2.5, "decision": 1.5, "environment": 1.5}
_BY_WRITER = {"user": 3, "session": 0.5, "gate": 0, "agent": -2}
_FADES_AFTER_DAYS = 90  # with no confirmation and no use
_STANDING_LASTS = 4  # times as long
_REPEATS = 0.6  # the share of a note's words at which a line of a summary only says that note


class Use(NamedTuple):
    days: int = 0  # on which a note matched a prompt
    last_day: str = ""


def choose(
    records: Sequence[Record], situation: Situation, max_tokens: int | None, uses: Mapping[str, Use]
) -> list[Record]:
    """`records` are rules, notes and summaries, with the summaries' replaced notes. Rules are all given back."""
    newest_first = sorted(records, key=lambda record: record["stated_at"], reverse=True)
    allowed = [record for record in newest_first if not withheld(record, situation)]
    rules, notes, summaries = ([r for r in allowed if r["kind"] == kind] for kind in ("rule", "note", "summary"))
    untrue = [record for record in records if record["kind"] == "note" and withheld(record, situation)]
    summaries = [summary for summary in (without(untrue, each) for each in summaries) if summary["text"]]
    summaries = summaries[:MOST_SUMMARIES]
    room = render.room_for_lines(max_tokens, with_rules=bool(rules)) - sum(map(render.size, rules))
    last_session = render.fitting(summaries[:1], room // 2)
    # Time is counted to the latest record, so that nothing fades while the user is away.
    ranked = _best_first(notes, situation, uses, newest_first[0]["stated_at"]) if notes else []
    chosen = render.fitting(ranked, room - sum(map(render.size, last_session)))
    summaries = [summary for summary in (without(chosen, each) for each in summaries) if summary["text"]]
    return [*rules, *chosen, *render.fitting(summaries, room - sum(map(render.size, chosen)))]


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
