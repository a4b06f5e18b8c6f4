"""`atlaso tidy`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from atlaso.cli.common import Json, count, current_project, daemon, emit_json, say, warn
from atlaso.errors import BadInput
from atlaso.records import Record, one_line

if TYPE_CHECKING:
    from atlaso.daemon.operations.writer import TidiedNow, Undone
    from atlaso.notes.writer.tidying import TidyingReport


def tidy(
    last: Annotated[bool, Option("--last", help="Only show the latest tidying.")] = False,
    undo: Annotated[bool, Option("--undo", help="Undo the latest tidying. Repeat it for the one before.")] = False,
    as_json: Json = False,
) -> None:
    """Have the session writer merge this project's notes by subject, and drop those that are over."""
    if last and undo:
        raise BadInput("give --last or --undo, not both")
    operations = daemon(current_project())
    if undo:
        undone = operations.undo_tidying()
        if as_json:
            emit_json(undone)
        else:
            _show_undone(undone)
        return
    tidied: TidiedNow = {"tidying": operations.last_tidying(), "refusals": []} if last else operations.tidy()
    if as_json:
        emit_json(tidied)
        return
    if tidied["tidying"]:
        _show(tidied["tidying"])
    else:
        say("This device has no tidying of this project to show." if last else "Nothing was changed.")
    for refusal in tidied["refusals"]:
        warn(f"an operation was refused: {refusal}")


def _show(report: "TidyingReport") -> None:
    say(f"Tidied on {_moment(report['at'])}.")
    for merge in report["merged"]:
        say(f"\n{'Merged into' if len(merge['originals']) > 1 else 'Rewritten as'} {_line(merge['note'])}")
        for original in merge["originals"]:
            say(f"  was {_line(original)}")
    _list("Dropped", report["dropped"])
    if report["forgotten"]:
        say(f"\nForgotten since: {', '.join(report['forgotten'])}")
    say("\n`atlaso tidy --undo` undoes it.")


def _show_undone(undone: "Undone") -> None:
    say(f"Undid the tidying of {_moment(undone['at'])}: {count(len(undone['restored']), 'note')} brought back.")
    _list("In force again, and left alone by later tidyings", undone["restored"])
    _list("Retired", undone["retired"])
    if undone["left"]:
        say("\nNot undone:")
    for left in undone["left"]:
        say(f"  {left['id']}: {left['reason']}")
    if undone["earlier"]:
        say("\nRun it again to undo the tidying before.")


def _list(heading: str, notes: list[Record]) -> None:
    if notes:
        say("\n".join([f"\n{heading}:", *(f"  {_line(note)}" for note in notes)]))


def _line(note: Record) -> str:
    return one_line(f"{note['id']} {note['text']}")


def _moment(at: str) -> str:
    return f"{at[:10]} at {at[11:16]} UTC"
