"""What a reading and a tidying have in common: one call about a project's notes, and one answer to check and store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from atlaso.language.prompts import key_words
from atlaso.notes.writer.calls import ModelCall
from atlaso.recall import eligibility
from atlaso.records import TRANSCRIPT, Details, Record
from atlaso.scrubbing.scrubber import scrub
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.sessions import Origin

_LATEST_NOTES = 500


class JobOutcome(NamedTuple):
    episodes: int = 0  # that were read
    notes: int = 0  # that were written
    removed: int = 0  # notes that a tidying merged or dropped
    refusals: Sequence[str] = ()


class Job(ABC):
    call: ModelCall

    def __init__(self, store: Store, account: Account, origin: Origin, patterns: Sequence[str]) -> None:
        self.origin, self._store, self._view = origin, store, origin.settings.view
        self._copy, self._outbox = store.local_copy(account), store.outbox(account)
        self._log, self._patterns = store.writer_log(account), [*patterns, *origin.settings.patterns]

    @abstractmethod
    def apply(self, reply: str) -> JobOutcome:
        """Checks the model's answer, and queues what stands. Raises `BadAnswer` if it is of no use."""

    @abstractmethod
    def fail(self, *, was_asked: bool) -> None:
        """Puts the work off. `was_asked` says that the model saw it, so the work itself may be the cause."""

    def notes_in_force(self, words: Sequence[str] = ()) -> list[Record]:
        """Gives the user's own latest notes and rules, and older ones that hold one of `words`."""
        found = [
            *self._copy.newest(self._view, "rule", _LATEST_NOTES),
            *self._copy.newest(self._view, "note", _LATEST_NOTES),
            *(self._copy.matching(self._view, words, _LATEST_NOTES) if words else []),
            *filter(self._view.shows, self._outbox.unsent_notes(held=())),
        ]
        return list({note["id"]: note for note in found if self._is_in_force(note)}.values())

    def _is_in_force(self, note: Record) -> bool:
        if note["kind"] not in ("note", "rule") or "team" in note or TRANSCRIPT in note["tags"]:
            return False
        is_over = note["replaced_by"] or eligibility.has_ended(note) or eligibility.is_guess(note)
        return not (is_over or note.get("mentions") or self._outbox.was_forgotten(note["id"]))

    def _are_unchanged(self, shown: Iterable[Record]) -> bool:
        """Says whether nobody has forgotten, edited, kept, pinned or replaced one of these since it was read."""
        before = {note["id"]: _state(note) for note in shown}
        now = {r["id"]: _state(r) for r in (*self._outbox.unsent_notes(held=()), *self._copy.get(list(before)))}
        return all(now.get(id_) == state and not self._outbox.was_forgotten(id_) for id_, state in before.items())

    def _scrubbed(self, record: Record) -> Record:
        """A record may be older than a pattern."""
        return {**record, **self._scrubbed_details(record), "text": self._scrub(record["text"])}

    def _scrubbed_details(self, details: Details) -> Details:
        return Details(
            subject=self._scrub(details.get("subject", "")),
            triggers=list(map(self._scrub, details.get("triggers", []))),
            commands=list(map(self._scrub, details.get("commands", []))),
        )

    def _scrub(self, text: str) -> str:
        return scrub(text, self._patterns)


def closest_first(notes: Iterable[Record], text: str) -> list[Record]:
    """Orders notes by the share of their words that the text has too."""
    words = key_words(text)
    return sorted(notes, key=lambda note: -len(key_words(note["text"]) & words) / (len(key_words(note["text"])) + 2))


def _state(note: Record) -> tuple[object, ...]:
    return note["text"], note["kind"], note["replaced_by"], note.get("kept_at"), note.get("proposed")
