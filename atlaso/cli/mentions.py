"""`atlaso mentions`, and the same questions after a forget or an edit."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from atlaso.cli.common import Json, at_terminal, count, emit_json, prompt, say, settings
from atlaso.client.daemon_calls import daemon_in
from atlaso.records import one_line

if TYPE_CHECKING:
    from atlaso.forgetting.mentions import Mention

_CHOICES = ("erase", "keep", "skip", "quit")


def mentions(
    erase: Annotated[list[str] | None, Option(metavar="ID", help="Erase this sentence for good. Repeat it.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="ID", help="Let agents be given it again. Repeat it.")] = None,
    as_json: Json = False,
) -> None:
    """Erase or keep the sentences of chats that resemble what you forgot or edited."""
    if erase or keep:
        _settle(erase or [], keep or [], as_json)
    elif as_json:
        emit_json(of_notes([]))
    elif found := of_notes([]):
        offer(found)
    else:
        say("No likely mentions wait.")


def of_notes(ids: list[str]) -> "list[Mention]":
    return daemon_in(settings().folder).likely_mentions(ids)


def offer(found: "Sequence[Mention]", *, ask: bool = True) -> None:
    """Lists them, and at a terminal asks about each."""
    if not found:
        return
    say(f"\nPast chats still hold {count(len(found), 'likely mention')}, which no agent is given unasked:")
    asking = ask and at_terminal() and sys.stdout.isatty()
    chosen: dict[str, list[str]] = {choice: [] for choice in _CHOICES}
    for mention in found:
        say(f"[{mention['id']}] {mention['stated_at'][:10]} {one_line(mention['text'])}")
        choice = _ask() if asking else "skip"
        if choice == "quit":
            break
        chosen[choice].append(mention["id"])
    if chosen["erase"] or chosen["keep"]:
        _settle(chosen["erase"], chosen["keep"])
    if len(chosen["erase"]) + len(chosen["keep"]) < len(found):
        say("Decide with `atlaso mentions`, or with `atlaso mentions --erase ID` and `--keep ID`.")


def say_outcome(done: str, what: str, remaining: Sequence[str]) -> None:
    """Says that it is done only if it is."""
    if not remaining:
        say(f"{done} {what}.")
        return
    say(f"Took {what} out of use here, but the text is not gone yet:")
    for reason in remaining:
        say(f"- {reason}")


def _settle(erase: list[str], keep: list[str], as_json: bool = False) -> None:
    remaining = daemon_in(settings().folder).settle_mentions(erase, keep)
    if as_json:
        emit_json({"erased": erase, "kept": keep, "remaining": remaining})
        return
    if erase:
        say_outcome("Erased", count(len(set(erase)), "sentence"), remaining)
    if keep:
        say(f"Kept {count(len(set(keep)), 'sentence')}.")


def _ask() -> str:
    while True:
        typed = prompt("[e]rase for good, [k]eep, [s]kip or [q]uit", "s").strip().lower() or "s"
        if choice := next((choice for choice in _CHOICES if choice.startswith(typed)), None):
            return choice
