"""Which message tells of a change that reaches further than the memory itself. Each gives a message's key."""

from collections.abc import Collection, Sequence

from atlaso.brain.web.visit import Visit
from atlaso.records import shares
from atlaso.records.shares import Share


def of_saving(visit: Visit, before: Sequence[Share], done: str) -> str:
    """`before` are the shares of the notes that were reworded or moved, as they were until then."""
    ids = [share["id"] for share in before]
    effects = shares.effects(before, visit.memories.team_reports.shares_of(visit.user_id, ids), set(ids))
    return f"saved-{effects[0][0]}" if effects else done


def of_moving(visit: Visit, before: Sequence[Share], done: str) -> str:
    after = visit.memories.team_reports.shares_of(visit.user_id)
    effects = shares.effects(before, after, {share["id"] for share in before})
    return "moved-withdrawn" if any(effect == "withdrawn" for effect, _ in effects) else done


def of_replacing(before: Sequence[Share], done: str) -> str:
    """`before` are the shares of the note that a new rule has replaced."""
    return "added-retired" if any(share["state"] in ("shared", "waiting") for share in before) else done


def of_forgetting(visit: Visit, ids: Collection[str], done: str) -> str:
    if any(share["state"] == "kept" for share in visit.memories.team_reports.shares_of(visit.user_id, list(ids))):
        return "forgotten-kept"
    return "traces-left" if visit.memories.has_traces() else done


def of_a_rule(visit: Visit, id_: str, left_out_before: set[str], done: str) -> str:
    """Warns if a briefing has no room for the rule, or if it has taken the room of others."""
    left_out = visit.find_rules_left_out()
    if id_ in left_out:
        return "rule-no-room"
    return "rules-no-room" if left_out - left_out_before else done
