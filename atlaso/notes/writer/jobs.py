"""What a reading and a tidying have in common: one call to make, and one answer to check and store."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from atlaso.language.prompts import key_words
from atlaso.notes.writer.calls import ModelCall
from atlaso.recall import eligibility
from atlaso.records import TRANSCRIPT, Details, Record
from atlaso.records.visibility import View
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


class Job(Protocol):
    origin: Origin
    call: ModelCall

    def apply(self, reply: str) -> JobOutcome:
        """Checks the model's answer, and queues what stands. Raises `BadAnswer` if it is of no use."""

    def fail(self, *, was_asked: bool) -> None:
        """Puts the work off. `was_asked` says that the model saw it, so the work itself may be the cause."""


class Chats(Protocol):
    """What the writer needs of capture."""

    def episodes(self, origin: Origin) -> list[Record]:
        """Gives a chat's episodes, oldest first, as whole as this device has them."""

    def summarise(self, origin: Origin, parts: Mapping[str, str]) -> None:
        """Puts what the model made of a chat in its summary, which also shows that all of it has been read."""


class Notes:
    """The notes of one project and the personal ones, as this device knows them."""

    def __init__(self, store: Store, account: Account, view: View, patterns: Sequence[str]) -> None:
        self._copy, self._outbox = store.local_copy(account), store.outbox(account)
        self._view, self._patterns = view, patterns

    def in_force(self, words: Sequence[str] = ()) -> list[Record]:
        """Gives the user's own latest notes and rules, and older ones that hold one of `words`."""
        found = [
            *self._copy.newest(self._view, "rule", _LATEST_NOTES),
            *self._copy.newest(self._view, "note", _LATEST_NOTES),
            *(self._copy.matching(self._view, words, _LATEST_NOTES) if words else []),
            *filter(self._view.shows, self._outbox.unsent_notes(held=())),
        ]
        return list({note["id"]: note for note in found if self._is_in_force(note)}.values())

    def are_unchanged(self, shown: Iterable[Record]) -> bool:
        """Says whether nobody has forgotten, edited, kept, pinned or replaced one of these since it was read."""
        before = {note["id"]: _state(note) for note in shown}
        now = {r["id"]: _state(r) for r in (*self._outbox.unsent_notes(held=()), *self._copy.get(list(before)))}
        return all(now.get(id_) == state and not self._outbox.was_forgotten(id_) for id_, state in before.items())

    def scrubbed(self, record: Record) -> Record:
        """A record may be older than a pattern."""
        return {**record, **self.scrubbed_details(record), "text": self.scrub(record["text"])}

    def scrubbed_details(self, details: Details) -> Details:
        return Details(
            subject=self.scrub(details.get("subject", "")),
            triggers=list(map(self.scrub, details.get("triggers", []))),
            commands=list(map(self.scrub, details.get("commands", []))),
        )

    def scrub(self, text: str) -> str:
        return scrub(text, self._patterns) if text else ""

    def _is_in_force(self, note: Record) -> bool:
        if note["kind"] not in ("note", "rule") or "team" in note or TRANSCRIPT in note["tags"]:
            return False
        is_over = note["replaced_by"] or eligibility.has_ended(note) or eligibility.is_guess(note)
        return not (is_over or note.get("mentions") or self._outbox.was_forgotten(note["id"]))


def closest_first(notes: Iterable[Record], text: str) -> list[Record]:
    """Orders notes by the share of their words that the text has too."""
    words = key_words(text)
    return sorted(notes, key=lambda note: -len(key_words(note["text"]) & words) / (len(key_words(note["text"])) + 2))


def _state(note: Record) -> tuple[object, ...]:
    return note["text"], note["kind"], note["replaced_by"], note.get("kept_at")
