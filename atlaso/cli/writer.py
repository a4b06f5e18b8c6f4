"""The commands that have the session writer work now: `atlaso sync` and `tidy`."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Option

from atlaso.cli import common
from atlaso.cli.common import Json, count, daemon, emit_json, say, say_list, settings, warn
from atlaso.errors import BadInput
from atlaso.records import Record, one_line
from atlaso.store.account import account_for

if TYPE_CHECKING:
    from atlaso.daemon.operations.writer import TidiedNow, Undone
    from atlaso.notes.writer.tidying import TidyingReport

TOKENS_A_TURN = 1_200
IN_CHAT_REQUEST = '"update my atlaso notes"'
_MOST_FAILURES = 3  # in a row


def about_tokens(turns: int) -> str:
    """Rounds to two figures, as it is only an estimate."""
    tokens = turns * TOKENS_A_TURN
    return f"about {round(tokens, 2 - len(str(tokens))):,} tokens"


def turn_on_command() -> str:
    return f"atlaso setup --writer {'llm' if settings().llm_url and settings().llm_model else 'own'}"


class WriterRun:
    """Has the session writer read what waits, and counts what comes of it."""

    def __init__(self) -> None:
        self.exchanges = self.notes = self.tidied = self.waiting = 0
        self.cap: str | None = None  # says so, if the day's cap ended the run
        self._refusals: Counter[str] = Counter()
        self._failure: str | None = None

    @property
    def has_worked(self) -> bool:
        return bool(self.exchanges or self.notes or self.tidied)

    def read(self, since: float = 0) -> None:
        """Goes on until nothing later than `since` waits, the day's cap is reached, or the model keeps failing."""
        self.waiting, failures = daemon().make_chats_due(since), 0
        if not self.waiting:
            return
        with common.progress_bar() as bar:
            task = bar.add_task("")
            while failures < _MOST_FAILURES:
                total = self.exchanges + self.waiting
                title = f"Reading {count(total, 'exchange')}, {count(self.notes, 'note')} so far"
                bar.update(task, description=title, completed=self.exchanges, total=total, refresh=True)
                step = daemon().write_notes(False, since)
                self.exchanges += step["episodes"]
                self.notes += step["notes"]
                self.tidied += step["removed"]
                self._refusals.update(step["refusals"])
                self.waiting = step["waiting"]
                if not step["more"]:
                    self.cap = step["problem"] if self.waiting else None
                    return
                self._failure = step["problem"] or self._failure
                failures = failures + 1 if step["problem"] else 0

    def report(self) -> None:
        if self.has_worked:
            done = f"read {count(self.exchanges, 'exchange')} and wrote {count(self.notes, 'note')}"
            tidied = f" In tidying it merged or dropped {self.tidied:,}." if self.tidied else ""
            say(f"The session writer {done}.{tidied}")
        if self._refusals:
            say(f"The checks refused {count(self._refusals.total(), 'operation')} of the model's:")
        for reason, times in self._refusals.most_common():
            say(f"  {times:>3,}  {one_line(reason)}")
        if self._failure and self.waiting:
            warn(self._failure)


def sync(retry: Annotated[bool, Option("--retry", help="Also send items that the brain refused.")] = False) -> None:
    """Send what waits, run the session writer and update the local copy."""
    synced = daemon().sync(retry=retry)
    run = WriterRun()  # the writer's trouble is no failure of the sync, since it will try again
    try:
        run.read()
    finally:
        run.report()
    if run.cap:
        warn(run.cap)
    if run.waiting:
        say(f"Waiting to be read: {count(run.waiting, 'exchange')}.")
    if run.has_worked:
        synced = daemon().sync()
    say(f"In sync with {account_for(settings()).place}: {count(synced['memories'], 'memory')}.")
    if synced["refused"]:
        warn(f"the brain refused {count(synced['refused'], 'item')}; `atlaso status` says why")


def tidy(
    last: Annotated[bool, Option("--last", help="Only show the latest tidying.")] = False,
    undo: Annotated[bool, Option("--undo", help="Undo the latest tidying that still stands.")] = False,
    as_json: Json = False,
) -> None:
    """Have the session writer merge this project's notes, and drop finished ones."""
    if last and undo:
        raise BadInput("give --last or --undo, not both")
    operations = daemon(common.current_project())
    if undo:
        _show_undone(operations.undo_tidying(), as_json)
        return
    tidied: TidiedNow = {"tidying": operations.last_tidying(), "refusals": []} if last else operations.tidy()
    if as_json:
        emit_json(tidied)
        return
    if tidied["tidying"]:
        _show_tidying(tidied["tidying"])
    else:
        say("This device has no tidying of this project to show." if last else "Nothing was changed.")
    for refusal in tidied["refusals"]:
        warn(f"an operation was refused: {refusal}")


def _show_tidying(report: "TidyingReport") -> None:
    say(f"Tidied on {_day_and_time(report['at'])}.")
    for merge in report["merged"]:
        verb = "Merged into" if len(merge["originals"]) > 1 else "Rewritten as"
        say(f"\n{verb} " + "\n  was ".join(_lines([merge["note"], *merge["originals"]])))
    say_list("Dropped", _lines(report["dropped"]))
    if report["forgotten"]:
        say(f"\nForgotten since: {', '.join(report['forgotten'])}")
    say("\n`atlaso tidy --undo` undoes it.")


def _show_undone(undone: "Undone", as_json: bool) -> None:
    if as_json:
        emit_json(undone)
        return
    say(f"Undid the tidying of {_day_and_time(undone['at'])}: {count(len(undone['restored']), 'note')} brought back.")
    say_list("In force again, and left alone by later tidyings", _lines(undone["restored"]))
    say_list("Retired", _lines(undone["retired"]))
    say_list("Not undone", (f"{left['id']}: {left['reason']}" for left in undone["left"]))
    if undone["earlier"]:
        say("\nRun it again to undo the tidying before.")


def _lines(notes: Iterable[Record]) -> list[str]:
    return [one_line(f"{note['id']} {note['text']}") for note in notes]


def _day_and_time(at: str) -> str:
    return f"{at[:10]} at {at[11:16]} UTC"
