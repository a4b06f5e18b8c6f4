"""`atlaso review`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from atlaso.cli.common import Json, at_terminal, client, count, describe, emit_json, prompt, say, settings
from atlaso.client.daemon_calls import daemon_in
from atlaso.records import one_line

if TYPE_CHECKING:
    from atlaso.sync.api import Reviewed

_CHOICES = ("keep", "mend", "drop", "skip", "quit")


def review(
    new: Annotated[bool, Option("--new", help="Also the notes that you have not looked at yet.")] = False,
    keep: Annotated[list[str] | None, Option(metavar="ID", help="Keep this note as it is. Repeat it.")] = None,
    as_json: Json = False,
) -> None:
    """Go through the notes that may be outdated or are long unused, and keep, mend or drop each."""
    memory = client()
    operations = daemon_in(settings().folder, project=memory.project)
    if keep:
        operations.keep(keep)
        say(f"Kept {count(len(set(keep)), 'note')}.")
        return
    entries = operations.review(new)
    if as_json:
        emit_json([{**entry["record"], "reason": entry["reason"]} for entry in entries])
        return
    asking = at_terminal() and sys.stdout.isatty()
    for number, entry in enumerate(entries, 1):
        say(f"\n{number} of {len(entries)}" * asking + "\n" * asking + _shown(entry))
        choice, note = _ask() if asking else "skip", entry["record"]
        if choice == "quit":
            break
        if choice == "drop":
            memory.forget([note["id"]])
        elif choice == "mend" and (text := prompt("New text (empty to skip)", "", show_default=False).strip()):
            memory.edit(note["id"], text=text)
        elif choice == "keep":
            operations.keep([note["id"]])
    if not entries:
        say("Nothing to review." + " `--new` adds the notes that you have not looked at yet." * (not new))
    elif not asking:
        say("Keep one with `atlaso review --keep ID`, mend it with `atlaso edit`, or drop it with `atlaso forget`.")


def _shown(entry: "Reviewed") -> str:
    return f"{describe(entry['record'])}\n    {one_line(entry['reason'])}"


def _ask() -> str:
    while True:
        typed = prompt("[k]eep, [m]end, [d]rop for good, [s]kip or [q]uit", "s").strip().lower() or "s"
        if choice := next((choice for choice in _CHOICES if choice.startswith(typed)), None):
            return choice
