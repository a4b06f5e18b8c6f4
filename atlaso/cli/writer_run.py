"""Having the session writer read what waits, for `sync` and `setup`, and saying what came of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from atlaso.cli.common import count, daemon, say, settings, warn
from atlaso.cli.progress_bar import progress_bar
from atlaso.records import one_line

if TYPE_CHECKING:
    from atlaso.notes.writer.queue import Progress

TOKENS_A_TURN = 1_200
IN_CHAT_REQUEST = '"update my atlaso notes"'
_MOST_FAILURES = 3  # in a row


@dataclass
class WriterRun:
    exchanges: int = 0
    notes: int = 0
    tidied: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    waiting: int = 0
    failure: str | None = None
    cap: str | None = None

    def read(self, since: float = 0) -> None:
        """Goes on until nothing later than `since` waits, the day's cap is reached, or the model keeps failing."""
        self.waiting, failures = daemon().make_chats_due(since), 0
        if not self.waiting:
            return
        with progress_bar() as bar:
            task = bar.add_task(self._title(), total=self.waiting)
            while failures < _MOST_FAILURES:
                step = daemon().write_notes(False, since)
                self._add(step)
                if not step["more"]:
                    return
                failures = failures + 1 if step["problem"] else 0
                total = self.exchanges + self.waiting
                bar.update(task, description=self._title(), completed=self.exchanges, total=total)

    def report(self) -> None:
        if self.exchanges or self.notes or self.tidied:
            done = f"read {count(self.exchanges, 'exchange')} and wrote {count(self.notes, 'note')}"
            tidied = f" In tidying it merged or dropped {self.tidied:,}." if self.tidied else ""
            say(f"The session writer {done}.{tidied}")
        if self.refusals:
            say(f"The checks refused {count(self.refusals.total(), 'operation')} of the model's:")
        for reason, times in self.refusals.most_common():
            say(f"  {times:>3,}  {one_line(reason)}")
        if self.failure and self.waiting:
            warn(self.failure)

    def _add(self, step: "Progress") -> None:
        self.exchanges += step["episodes"]
        self.notes += step["notes"]
        self.tidied += step["removed"]
        self.refusals.update(step["refusals"])
        self.waiting = step["waiting"]
        if step["more"]:
            self.failure = step["problem"] or self.failure
        elif self.waiting:
            self.cap = step["problem"]

    def _title(self) -> str:
        return f"Reading {count(self.exchanges + self.waiting, 'exchange')}, {count(self.notes, 'note')} so far"


def about_tokens(turns: int) -> str:
    """Rounded to two figures, as it is only an estimate."""
    tokens = turns * TOKENS_A_TURN
    return f"about {round(tokens, 2 - len(str(tokens))):,} tokens"


def turn_on_command() -> str:
    return f"atlaso setup --writer {'llm' if settings().llm_url and settings().llm_model else 'own'}"
