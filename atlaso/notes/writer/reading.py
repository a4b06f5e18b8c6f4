"""One reading of a chat: gathering what the model is shown, and queueing what it answers."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Protocol

from atlaso.binding.rules import PROPOSAL_FIELDS
from atlaso.forgetting import mentions, quotes
from atlaso.language import terms
from atlaso.notes import items
from atlaso.notes.writer import operations, proposing, request, said_before
from atlaso.notes.writer.jobs import Job, JobOutcome, closest_first
from atlaso.recall import eligibility
from atlaso.records import NO_PROJECT, SCRIPT, Details, Item, Record, details_of, digest, episodes, timestamp
from atlaso.records.episodes import Episode, Exchange
from atlaso.records.times import seconds_of
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.backlog import Unread
from atlaso.store.sessions import CaptureSettings, Origin

_MOST_NOTES, _EARLIER, _PAST_EPISODES = 30, 2, 500
_WHILE_THE_MODEL_IS_AWAY = 3_600  # seconds; longer than the model's own pause, so that another chat is tried next


class Chats(Protocol):
    """What the writer needs of capture."""

    def episodes(self, origin: Origin) -> list[Record]:
        """Gives a chat's episodes, oldest first, as whole as this device has them."""

    def summarise(self, origin: Origin, parts: Mapping[str, str]) -> None:
        """Puts what the model made of a chat in its summary, which also shows that all of it has been read."""


class NothingToRead(Exception):
    """The episodes were forgotten, or have expired."""


class Reading(Job):
    def __init__(
        self, store: Store, account: Account, chats: Chats, unread: Unread, patterns: Sequence[str], context: int
    ) -> None:
        super().__init__(store, account, unread.origin, patterns)
        self._chats, self._unread, self._backlog = chats, unread, store.backlog(account)
        chat = chats.episodes(self.origin)
        self._guesses = [note for note in self._copy.get(unread.ids) if eligibility.is_guess(note)]
        self._new = [record for record in (*chat, *self._guesses) if record["id"] in unread.ids]
        if not self._new:
            self._backlog.done(unread)
            raise NothingToRead
        self._earlier = [record for record in chat if record["stated_at"] < self._new[0]["stated_at"]][-_EARLIER:]
        self._related = self._related_notes()
        # Another tool's chats may be meant for another model, or for none.
        past = [r for r in self._copy.newest(self._view, "episode", _PAST_EPISODES) if r["tool"] == self.origin.tool]
        self._said_before = said_before.find(self._new, [r for r in past if not self._outbox.was_forgotten(r["id"])])
        self._request = request.build(
            list(map(self._episode, self._new)),
            list(map(self._episode, self._earlier)),
            list(map(self._scrubbed, self._related)),
            context,
            unread.refusals,
            {id_: [self._scrub(said.text) for said in found] for id_, found in self._said_before.items()},
        )
        self.call = self._request.call

    def hand_to_an_agent(self) -> None:
        self._request = self._request._replace(is_for_an_agent=True)

    def apply(self, reply: str) -> JobOutcome:
        answer = operations.check(reply, self._request, self.origin.settings.project)
        made = list(map(self._item, answer.operations))
        read = self._new[: len(self._request.episodes)]
        with self._store.db.transaction():
            chat = self._chats.episodes(self.origin)
            if not self._is_unchanged(chat):
                return JobOutcome()
            for item in made:
                self._outbox.add(item, self.origin.tool)
            again = self._second_chances(answer.refusals)
            left = {*again, *(record["id"] for record in self._new[len(read) :])}
            self._backlog.done(self._unread._replace(ids=[id_ for id_ in self._unread.ids if id_ not in left]))
            self._backlog.read_again(again)
            if chat and chat[-1]["id"] == read[-1]["id"] and not self._unread.refusals:
                self._chats.summarise(self.origin, {name: self._scrub(t) for name, t in answer.summary.items()})
        notes = sum(operation.op in ("add", "update") for operation in answer.operations)
        return JobOutcome(len(read) - len(again), notes, 0, [refusal.reason for refusal in answer.refusals])

    def fail(self, *, was_asked: bool) -> None:
        if was_asked:
            self._backlog.count_failure(self._unread)
        else:
            self._backlog.postpone(self._unread, _WHILE_THE_MODEL_IS_AWAY)

    def _second_chances(self, refusals: Sequence[operations.RefusedOperation]) -> dict[str, str]:
        """Gives the episodes that are read once more, with the reason. The user is told of any other refusal."""
        again = {}
        for episode, operation, reason, is_final in refusals:
            if episode and not is_final and episode.id not in self._unread.refusals:
                again[episode.id] = f"the {operation}: {reason}"
                continue
            self._log.add_refusal(self.origin.session, reason)
            if is_final:
                self._store.journal.tell_once(f"{reason}; `atlaso show {self.origin.session}` has that chat")
        return again

    def _related_notes(self) -> list[Record]:
        typed = {word for record in self._new for word in terms.query_terms(episodes.split(record["text"]).user)}
        notes = self.notes_in_force(sorted(typed, key=len)[-60:])
        return closest_first(notes, "\n".join(record["text"] for record in self._new))[:_MOST_NOTES]

    def _is_unchanged(self, chat: Sequence[Record]) -> bool:
        """What was forgotten or edited during the call must not come back, so the chat is then read again."""
        texts = {record["id"]: mentions.givable(record)["text"] for record in chat}
        shown = [record for record in (*self._earlier, *self._new) if record["kind"] == "episode"]
        is_same_chat = all(texts.get(record["id"]) == mentions.givable(record)["text"] for record in shown)
        quoted = [said.episode for found in self._said_before.values() for said in found]
        return is_same_chat and self._are_unchanged([*self._related, *self._guesses, *quoted])

    def _episode(self, record: Record) -> Episode:
        """A note of earlier rules whose episode is not stored stands in for the turn that it came from."""
        record = self._scrubbed(mentions.givable(record))
        said = Exchange(record["text"], "") if "source:user" in record["tags"] else episodes.split(record["text"])
        return Episode(record["id"], *said, seconds_of(record["stated_at"]), details_of(record))

    def _item(self, operation: operations.Operation) -> Item:
        op, episode, note, draft, says_it_again = operation
        details = details_of({**draft.details, **self._scrubbed_details(draft.details)})
        if says_it_again:
            details |= self._as_a_repeat(operation)
        replaces = [note["id"]] if note and op == "update" else []
        is_guess = any(guess["id"] == episode.id for guess in self._guesses)
        if is_guess:
            replaces.append(episode.id)
            details = details_of({**details, **dict.fromkeys(PROPOSAL_FIELDS)})  # it may have been pasted
        if is_guess or not self.origin.settings.episodes:
            details["sources"] = details["sources"][1:]
        draft = draft._replace(text=self._scrub(draft.text), details=details)
        client_id = digest(self.origin.tool, self.origin.session, episode.id, draft.text, op, note and note["id"])
        item = items.item_of_draft(draft, client_id, episode, self.origin)
        if note and op == "confirm":
            item["confirms"] = note["id"]
        elif note and op == "retire":
            item["retires"] = note["id"]
        elif replaces:
            item["replaces"] = replaces
        return item

    def _as_a_repeat(self, operation: operations.Operation) -> Details:
        """Gives nothing unless the user typed it in another chat too."""
        _, episode, note, draft, _ = operation
        if note:
            times = [(self.origin.session, timestamp(episode.at)), *proposing.times_said(note, self._copy)]
            return {"proposed": "repeated"} if proposing.are_two_chats(times) else {}
        before = [said for said in self._said_before[episode.id] if said.is_told_by(draft.text)]
        if not before:
            return {}
        sources = [*draft.details["sources"], *(said.episode["id"] for said in before)]
        quoted = [f"{said.episode['id']} {quotes.Sentence(said.text).key}" for said in before]
        return {"proposed": "repeated", "sources": sources, "quotes": [*draft.details["quotes"][:10], *quoted]}


def offer_old_notes(store: Store, account: Account) -> None:
    """Puts the chats behind the notes of earlier rules in the backlog, each once."""
    mark = f"guesses-offered:{account.key}"
    since, copy, backlog = timestamp(store.journal.mark(mark) or 0), store.local_copy(account), store.backlog(account)
    store.journal.stamp(mark)
    guesses = filter(eligibility.is_guess, copy.notes_of_chats(since))
    for (tool, session, bank), group in groupby(guesses, lambda note: (note["tool"], note["session"], note["bank"])):
        notes, chat = list(group), copy.of_session(str(tool), str(session), "episode")
        if chat and all(SCRIPT in episode["tags"] for episode in chat):
            continue
        sources = [record for note in notes for record in copy.get(note.get("sources", [])) or [note]]
        project = next((record["project"] for record in sources if record["project"]), NO_PROJECT)
        origin = Origin(str(tool), str(session), CaptureSettings(project, bank, (), False, ()))
        for record in sources:
            backlog.add_past(origin, record["id"], seconds_of(record["stated_at"]))
