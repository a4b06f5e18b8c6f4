"""What a chat starts with: rules, the handoff, the notes that always apply, and the other notes' subjects."""

import math
from collections.abc import Sequence

from atlaso.recall import handoff, render
from atlaso.recall.eligibility import Situation, is_a_bare_import, nearness, withheld
from atlaso.recall.rule_checks import wording
from atlaso.records import ALL_BANKS, TRANSCRIPT, Record, trusted_time, writer_of
from atlaso.records.authority import is_vouched_for
from atlaso.records.visibility import View

MOST_RULES = 200  # more than any block holds, so that it can say which did not fit
STANDING_TYPES = ("constraint", "preference", "convention")

_BY_TYPE = {**dict.fromkeys(STANDING_TYPES, 3), "command": 2.5, "decision": 1.5, "environment": 1.5}
_BY_WRITER = {"user": 3, "session": 0.5, "gate": 0, "agent": -2}
_MOST_LISTED = 40


def choose(records: Sequence[Record], situation: Situation, max_tokens: int | None) -> list[Record]:
    """`records` are rules, notes and summaries, with the summaries' replaced notes. Each rule is given back once.

    A note that is only to be listed comes back as one that applies `when`.
    """
    newest_first = sorted(records, key=lambda record: trusted_time(record["stated_at"]), reverse=True)
    allowed = [record for record in newest_first if not withheld(record, situation)]
    rules, notes = _distinct(_of_kind(allowed, "rule")), _of_kind(allowed, "note")
    untrue = [note for note in _of_kind(records, "note") if withheld(note, situation)]
    work = handoff.choose(_of_kind(allowed, "summary"), situation.branch, untrue)
    room = render.fit_rules(rules, render.room_for_lines(max_tokens, with_rules=bool(rules))).spare - len(render.ADVICE)
    last_work = render.fitting([work] if work else [], room // 2)
    room -= sum(map(render.size, last_work))
    ranked = sorted(filter(_has_a_place, notes), key=lambda note: -_weight(note, situation))
    always, on_a_trigger = apart(ranked)
    whole = render.fitting(always, room - min(render.room_for_subjects(on_a_trigger), room // 6))
    listed: list[Record] = [{**note, "applies": "when"} for note in ranked if note not in whole]
    return with_handoff([*rules, *whole, *listed[:_MOST_LISTED]], last_work[0] if last_work else None)


def rules_left_out(rules: Sequence[Record], max_tokens: int) -> set[str]:
    """Gives the ids of the rules for which the briefing of some project has no room."""
    in_force = [rule for rule in rules if not withheld(rule, Situation())]
    in_force.sort(key=lambda rule: trusted_time(rule["stated_at"]), reverse=True)
    room, found = render.room_for_lines(max_tokens, with_rules=True), set[str]()
    for bank in {None if rule["bank"] == ALL_BANKS else rule["bank"] for rule in in_force}:
        for project in {rule["project"] for rule in in_force}:
            found |= render.fit_rules(_distinct(list(filter(View(bank, project).shows, in_force))), room).left_out
    return found


def with_handoff(briefing: Sequence[Record], work: Record | None) -> list[Record]:
    """Puts it after the rules, in place of any other, less the sentences that a note of the briefing says too."""
    rules, notes = _of_kind(briefing, "rule"), _of_kind(briefing, "note")
    work = handoff.without(apart(notes)[0], work) if work else None
    return [*rules, *([work] if work and work["text"] else []), *notes]


def apart(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Gives those that a briefing holds whole, and the notes of which it lists only the subject."""
    listed = [note for note in _of_kind(records, "note") if note.get("applies") == "when"]
    return [record for record in records if record not in listed], listed


def _of_kind(records: Sequence[Record], kind: str) -> list[Record]:
    return [record for record in records if record["kind"] == kind]


def _distinct(rules: Sequence[Record]) -> list[Record]:
    """A project and its user may each have the same rule, and so may two projects that were merged."""
    first: dict[tuple[str, ...], Record] = {}
    for rule in rules:
        first.setdefault(wording(rule["text"]), rule)
    return list(first.values())


def _has_a_place(note: Record) -> bool:
    return not (TRANSCRIPT in note["tags"] or note.get("missing") or is_a_bare_import(note))


def _weight(note: Record, situation: Situation) -> float:
    """Time plays no part, so that a wrong clock changes nothing. Of equal notes, the later comes first."""
    standing = _BY_TYPE.get(note.get("type", ""), 1) + _BY_WRITER[writer_of(note)] + 2 * nearness(note, situation)
    is_the_users = is_vouched_for(note) or "source:user" in note["tags"]
    confirmed = min(math.log2(1 + note.get("confirmations", 0)), 2)
    fetched = min(math.log2(1 + note.get("fetches", 0)) / 2, 1)
    return standing + (1 if is_the_users else 0) + (1 if "kept_at" in note else 0) + confirmed + fetched
