"""What commands say when a change does more or less than was asked."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from atlaso.cli.common import client, count, daemon, say, settings, warn
from atlaso.errors import AtlasoError
from atlaso.recall import briefing
from atlaso.records import shares
from atlaso.records.shares import Share

_MOST_RULES = 100
_EFFECTS = {
    "withdrawn": "That withdrew {notes} from {team}, until a maintainer approves the change.",
    "unshared": "That took {notes} out of {team}.",
    "retired": "That retired the copy of {notes} in {team}, whose agents no longer get it.",
    "kept": "You have left {team}, so it keeps its copy of {notes} unchanged. A maintainer there can unshare it.",
}


def say_erased(verb: str, what: str, remaining: Sequence[str]) -> None:
    if remaining:
        say("\n- ".join([f"Took {what} out of use here, but the text is not gone yet:", *remaining]))
    else:
        say(f"{verb} {what}.")


def say_effects_on_teams(before: Sequence[Share], ids: Collection[str], tell: Callable[[str], None] = say) -> None:
    """`before` are the user's shares as they were until these notes were changed."""
    if before:
        for (effect, team), number in Counter(shares.effects(before, daemon().shares(), ids)).items():
            tell(_EFFECTS[effect].format(notes=count(number, "note"), team=team))


def say_effects_on_shared_notes(before: Sequence[Share]) -> None:
    say_effects_on_teams(before, {share["id"] for share in before if share["state"] == "shared"})


def warn_of_rules_left_out() -> None:
    with suppress(AtlasoError):  # the change itself is made
        rules = client().recent(limit=_MOST_RULES, kinds=["rule"]).records
        left_out = sorted(briefing.rules_left_out(rules, settings().recall_max_tokens))
        if left_out:
            warn(
                f"a briefing has no room for {count(len(left_out), 'rule')} ({', '.join(left_out)}); "
                "shorten or unpin some, or raise recall_max_tokens"
            )
