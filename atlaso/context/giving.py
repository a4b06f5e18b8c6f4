"""Turns a choice into the block for the model, and notes for `atlaso why` and for later events that it was given."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from atlaso.context.choosing import Choice
from atlaso.errors import StorageError
from atlaso.hosts.base.events import Event
from atlaso.recall import render
from atlaso.records import HeldBack, Record, digest, timestamp
from atlaso.scrubbing.cleaning import scrubbed
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.journal import Given, Injection
from atlaso.store.sessions import Session

_OCCASIONS = {
    "before": "(the agent ran a command)",
    "action": "(the agent used a tool)",
    "subagent": "(a subagent started)",
}


class Context(NamedTuple):
    text: str = ""
    records: Sequence[Record] = ()  # those that are new to the chat


class Giver(NamedTuple):
    store: Store
    settings: Settings
    session: Session
    event: Event
    is_captured: bool  # whether this turn may be stored

    def give(self, choice: Choice) -> Context:
        if choice.repeated is not None:
            return self._give_again(choice, choice.repeated)
        firsts: dict[str, Record] = {}
        for record in choice.records:
            firsts.setdefault(record["id"], record)
        records = list(firsts.values())
        advice = self._advice(choice, records)
        block = self._block(choice, records, advice)
        fitting = [record for record in records if record["id"] in block.ids]
        with suppress(StorageError), self.store.db.transaction():  # the notes matter more than the bookkeeping
            sessions, is_unsure = self.store.sessions, self.event.delivery == "unsure"
            is_repeat = self.event.replaces_start and not sessions.lacks_briefing(self.session, even_with_no_start=True)
            if not self._mark_briefed(choice):
                return Context()
            new = self._mark_given(fitting)
            if self.event.replaces_start:  # the block stays whole, and has what the host dropped
                if not is_unsure:
                    sessions.take_undelivered(self.session)
            elif fitting and not new:  # a second hook for the same event got there first
                return Context()
            elif new != fitting:
                block = self._block(choice, new, advice)
            if choice.outdated:
                sessions.mark_told(self.session, choice.outdated, unsure=is_unsure)
            if new or not is_repeat:
                self._note_for_why(choice, new, too_long=[record for record in records if record not in fitting])
            self._count(block.text, len(new))
            return Context(block.text, new)
        return Context(block.text)

    def _give_again(self, choice: Choice, repeated: Sequence[Record]) -> Context:
        sessions = self.store.sessions
        if not sessions.take_undelivered(self.session):  # tool hooks run in parallel, and another got there first
            return self.give(Choice(choice.records)) if choice.records else Context()
        records = [*repeated, *choice.records]
        block = self._block(choice, records, self._advice(choice, records))
        with self.store.db.transaction():
            new_ids = sessions.add_given(self.session, [record["id"] for record in choice.records])
            self._count(block.text, len(set(new_ids).intersection(block.ids)))
        return Context(block.text)

    def _count(self, text: str, given: int) -> None:
        tokens = len(text.encode(errors="replace")) // render.BYTES_PER_TOKEN
        self.store.counts(self.session.account).add(given=given, context_tokens=tokens)

    def _block(self, choice: Choice, records: list[Record], advice: str) -> render.Block:
        """A record may be older than a pattern, so each is scrubbed again."""
        patterns, max_tokens = self.settings.scrub_patterns, self.settings.recall_max_tokens
        listed = scrubbed(choice.listed, patterns)
        return render.block(scrubbed(records, patterns), max_tokens, choice.outdated, advice, listed)

    def _advice(self, choice: Choice, records: list[Record]) -> str:
        """A briefing says when to write a note. With no notes, that comes only at a context's first start."""
        event = self.event
        if not (choice.is_briefing and self.settings.agent_notes and self.is_captured) or event.agent:
            return ""
        if records or choice.listed or event.replaces_start:
            return render.ADVICE
        is_first = self.store.sessions.lacks_briefing(self.session, even_with_no_start=event.may_lack_a_start)
        return render.ADVICE if event.kind == "start" and is_first else ""

    def _mark_briefed(self, choice: Choice) -> bool:
        """Returns False if another hook, running in parallel, has just given this late briefing."""
        if not choice.is_briefing or self.event.agent:
            return True
        is_first = self.store.sessions.mark_briefed(self.session, self.event.delivery == "unsure")
        return is_first or self.event.kind == "start"

    def _mark_given(self, records: list[Record]) -> list[Record]:
        """Returns those that are new to the context. A summary is new again once it has changed."""
        sessions, agent = self.store.sessions, self.event.agent
        of_the_chat = [] if agent else [record["id"] for record in records]
        new_ids = sessions.add_given(self.session, of_the_chat, unsure=self.event.delivery == "unsure")
        versions = {
            digest(agent, record["id"], record["stated_at"]): record["id"]
            for record in records
            if agent or record["kind"] == "summary"
        }
        new_ids += [versions[key] for key in sessions.first_time(self.session, list(versions))]
        return [record for record in records if record["id"] in new_ids]

    def _note_for_why(self, choice: Choice, given: list[Record], too_long: list[Record]) -> None:
        occasion = self.event.prompt[:300] if self.event.kind == "prompt" else _OCCASIONS.get(self.event.kind)
        held_back = [HeldBack(id=record["id"], score=record.get("score", 0), reason="no room") for record in too_long]
        injection = Injection(
            at=timestamp(time.time()),
            tool=self.session.tool,
            project=self.session.settings.project,
            session=self.session.id,
            prompt=occasion if self.is_captured or occasion is None else "",
            source="brain" if choice.from_brain else "local copy",
            given=[Given(id=record["id"], score=record.get("score")) for record in given],
            held_back=[*held_back, *choice.held_back][:10],
        )
        self.store.journal.note_injection(self.session.account, injection)
