"""Proposed rules in `atlaso review`: their evidence, and the one key that decides on each."""

import time

import typer

from atlaso.binding import accepting, rules
from atlaso.binding.accepting import Proposal
from atlaso.cli import outcomes
from atlaso.cli.common import client, confirm, count, daemon, say, say_if_unsent, short_time, warn
from atlaso.cli.rules import refuse_an_agent, say_changed
from atlaso.errors import BadInput, NotFound
from atlaso.records import Record, one_line

_QUESTION = "Press a to accept, p for a plain rule that stops nothing, n to decline, d to drop, s to skip or q to quit."
_HELD_KEY_SECONDS = 0.7


def evidence(record: Record, proposal: Proposal) -> list[str]:
    """What would bind is read from the record, as accepting reads it."""
    binding = rules.proposed(record)
    lines = [f"You said, {short_time(said['at'])} UTC: {said['text']}" for said in proposal["said"]]
    lines += [f"Would block: {command}" for command in binding.blocks]
    lines += [f"Would protect: {glob}" for glob in binding.protects]
    if not any(binding):
        return [*map(one_line, lines), "It would stop nothing, and be given to every chat."]
    lines.append(f"Would have stopped {proposal['stopped']:,} of {count(proposal['checked'], 'recorded call')}")
    latest = [one_line(f"{short_time(call['at'])} UTC: {call['text']}") for call in proposal["latest_stopped"]]
    return [*map(one_line, lines), *(f"  {line}" for line in latest)]


def decide(record: Record, last_key: str) -> str:
    """Does what the user's key asks for, and gives that key."""
    say(_QUESTION)
    key, operations = _read_key(last_key), daemon(client().project)
    if key in ("a", "p"):
        refuse_an_agent()
        try:
            reply = operations.accept_rule(record["id"], seen=accepting.version(record), plain=key == "p")
        except (BadInput, NotFound) as error:
            warn(str(error))
        else:
            say_changed("Accepted", reply)
    elif key == "n":
        try:
            sent = operations.keep([record["id"]])
        except NotFound:
            say("Nothing changed: that was forgotten already.")
        else:
            say(f"Declined. It stays a {record['kind']}.")
            say_if_unsent(sent)
    elif key == "d" and confirm("Forget it for good?", default=False):
        drop(record["id"])
    return key


def drop(id_: str) -> None:
    forgotten = client().forget([id_])
    if forgotten.ids:
        outcomes.say_erased("Forgot", "it", forgotten.remaining)
        say_if_unsent(forgotten.sent)
    else:
        say("That was forgotten already.")


def _read_key(last_key: str) -> str:
    """Whatever was typed ahead is discarded, and a key that is held down decides only once."""
    while True:
        asked_at = time.monotonic()
        key = (typer.getchar() or "q").strip().lower()  # nothing comes once the terminal has closed
        is_held = key == last_key != "s" and time.monotonic() - asked_at < _HELD_KEY_SECONDS
        if key in ("a", "p", "n", "d", "s", "q") and not is_held:
            return key
