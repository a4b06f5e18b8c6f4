"""Runs the session writer's jobs: one call at a time, under the day's caps, and never for a hook."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TypedDict

from atlaso.credentials.vault import Vault
from atlaso.errors import Unavailable
from atlaso.notes.writer import choice, operations, request
from atlaso.notes.writer.calls import BadAnswer, ModelCall
from atlaso.notes.writer.choice import WriterModel
from atlaso.notes.writer.jobs import Job, JobOutcome
from atlaso.notes.writer.reading import Chats, NothingToRead, Reading, offer_old_notes
from atlaso.notes.writer.tidying import Tidying
from atlaso.records import NO_PROJECT, Record, timestamp
from atlaso.records.episodes import Episode
from atlaso.records.visibility import View
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.backlog import RECENT_SECONDS
from atlaso.store.sessions import Origin

_MODEL_PAUSE, _WHILE_PAUSED = 600, 3_600  # seconds
_FOR_HISTORY = 0.75  # of the day's caps, so that old chats leave room for today's
_SAYS_IT_AGAIN = 0.6  # the share of a new note's words that a dropped note has too


_PROOF = (
    "No, not floats. Prices in this shop are always stored as whole cents, because rounding broke the invoices.",
    "Understood. The price column now holds whole cents.",
)


class Progress(TypedDict):
    """What one call did."""

    episodes: int
    notes: int
    removed: int
    refusals: list[str]
    waiting: int
    problem: str | None
    more: bool  # whether to call again


class WriterQueue:
    """`flush` brings the local copy up to date, so that each job sees the notes of the one before."""

    def __init__(
        self, store: Store, account: Account, chats: Chats, vault: Callable[[], Vault], flush: Callable[[], object]
    ) -> None:
        self._store, self._account, self._chats, self._vault, self._flush = store, account, chats, vault, flush
        self._backlog, self._log = store.backlog(account), store.writer_log(account)
        self._one_call = threading.Lock()
        self._paused_until: dict[str, float] = {}
        self._just_read: dict[View, Origin] = {}  # the projects that may now want tidying

    @property
    def busy(self) -> bool:
        return self._one_call.locked()

    def make_all_due(self, tools: Sequence[str]) -> None:
        """A user who asks will not wait for a chat to go quiet or for a pause to pass."""
        if tools:
            with self._one_call:
                offer_old_notes(self._store, self._account)
                self._backlog.hurry(tools)
                self._paused_until.clear()

    def run_next(self, settings: Settings, since: float = 0) -> Progress:
        """Makes at most one call: to tidy a project, or to read a chat that is later than `since`."""
        with self._one_call:
            chosen = choice.by_tool(settings) if self._account.signed_in else {}
            models = {
                tool: self._model(name, tool, settings)
                for tool, name in chosen.items()
                if self._paused_until.get(name, 0) < time.monotonic()
            }
            if self.cap_reached(settings, _FOR_HISTORY):
                since = max(since, time.time() - RECENT_SECONDS)
            job = self.next_job({tool: model.context for tool, model in models.items()}, settings, since)
            if job:
                return self._run(job, models[job.origin.tool], settings)
            waiting = self._waiting(settings)
            return _progress(JobOutcome(), waiting, self.cap_reached(settings, _FOR_HISTORY) if waiting else None)

    def tidy_now(self, settings: Settings, origin: Origin) -> Progress:
        """Tidies the project of `origin` through its tool's model, however little has changed."""
        with self._one_call:
            model = self._model(choice.by_tool(settings)[origin.tool], origin.tool, settings)
            self._flush()
            job = self.tidying(origin, settings, model.context)
            return self._run(job, model, settings) if job.changeable else _progress(JobOutcome(), 0, None)

    def prove(self, name: str, settings: Settings) -> None:
        """Has a model read an invented chat. Raises `Unavailable`, with the cause, unless a note of it stands."""
        with self._one_call:
            model = WriterModel(name, settings, self._vault())
            asked = request.build([Episode("proof", *_PROOF, time.time(), {})], [], [], model.context)
            if problem := self.cap_reached(settings, 1, asked.call.tokens()):
                raise Unavailable(problem)
            if fault := _fault_of_proof(self._ask(model, asked.call), asked):
                raise BadAnswer(f"{fault}; choose a larger model with writer_model, or llm_model for a server")
            self._paused_until.pop(name, None)
            self._store.journal.resolve(f"writer:{name}")

    def next_job(
        self, contexts: dict[str, int], settings: Settings, since: float = 0, view: View | None = None
    ) -> Job | None:
        """`contexts` has the tools whose chats may be read, each with its model's context. `view` picks a project."""
        for origin in list(self._just_read.values()):
            if origin.tool in contexts and view in (None, origin.settings.view):
                del self._just_read[origin.settings.view]
                self._flush()
                tidying = self.tidying(origin, settings, contexts[origin.tool])
                if tidying.is_due and not self._is_paused(origin):
                    return tidying
        while unread := self._backlog.next(list(contexts), since, view):
            if self._is_paused(unread.origin):
                self._backlog.postpone(unread, _WHILE_PAUSED)
                continue
            self._flush()
            patterns = choice.settings_of(unread.origin.tool, settings).scrub_patterns
            try:
                return Reading(self._store, self._account, self._chats, unread, patterns, contexts[unread.origin.tool])
            except NothingToRead:
                continue
            except Exception:
                self._backlog.count_failure(unread)  # a chat that trips a bug must not hold up the others
                raise
        return None

    def tidying(self, origin: Origin, settings: Settings, context: int) -> Tidying:
        patterns = choice.settings_of(origin.tool, settings).scrub_patterns
        return Tidying(self._store, self._account, origin, patterns, context)

    def apply(self, job: Job, reply: str) -> JobOutcome:
        """Takes an answer to a job, from whichever model. Raises `BadAnswer` if it is of no use."""
        outbox = self._store.outbox(self._account)
        with self._store.db.transaction():
            before = {note["id"] for note in outbox.unsent_notes(held=())}
            outcome = job.apply(reply)
            made = [note for note in outbox.unsent_notes(held=()) if note["id"] not in before]
            repeats = self._repeats_of_dropped(made)
            outbox.discard(repeats)
        outcome = outcome._replace(notes=outcome.notes - len(repeats))
        if outcome.episodes:
            self._just_read[job.origin.settings.view] = job.origin
        if outcome.removed:
            project = job.origin.settings.project
            self._store.journal.tell_news(f"the notes of {project} were tidied; `atlaso tidy --last` shows how")
        return outcome

    def _repeats_of_dropped(self, made: Sequence[Record]) -> list[str]:
        """Gives the ids of the notes that bring back what the user dropped, from a chat that is older than the drop."""
        times = self._log.dropped()
        dropped = self._store.local_copy(self._account).get(list(times))
        return [
            note["id"]
            for note in made
            if note["kind"] == "note" and "merged" not in note
            if any(
                old["project"] in (None, note["project"])
                and note["stated_at"] < timestamp(times[old["id"]])
                and operations.share_found(note["text"], old["text"]) >= _SAYS_IT_AGAIN
                for old in dropped
            )
        ]

    def _run(self, job: Job, model: WriterModel, settings: Settings) -> Progress:
        fault = f"writer:{model.name}"
        if problem := self.cap_reached(settings, 1, job.call.tokens()):
            return _progress(JobOutcome(), self._waiting(settings), problem)
        try:
            outcome = self.apply(job, self._ask(model, job.call))
        except Unavailable as failure:
            job.fail(was_asked=isinstance(failure, BadAnswer))
            if not isinstance(failure, BadAnswer):
                self._paused_until[model.name] = time.monotonic() + _MODEL_PAUSE
            problem = f"the session writer ({model.title}) will try again later: {failure}"
            self._store.journal.report(fault, problem, tell_after=86_400)
            return _progress(JobOutcome(), self._waiting(settings), problem, more=True)
        except Exception:
            job.fail(was_asked=True)
            raise
        self._store.journal.resolve(fault)
        return _progress(outcome, self._waiting(settings), None, more=True)

    def _ask(self, model: WriterModel, call: ModelCall) -> str:
        try:
            reply = model.ask(call)
        except BadAnswer:
            self._log.count_call(call.tokens())
            raise
        self._log.count_call(reply.tokens)
        return reply.text

    def cap_reached(self, settings: Settings, share: float, coming: int = 0) -> str | None:
        """Gives the cap that stands in the way, if this share of the day's calls or tokens is used."""
        used = self._log.use_today()
        caps = {
            "calls": (used.calls, settings.writer_daily_calls),
            "tokens": (used.tokens + coming, settings.writer_daily_tokens),
        }
        for name, (spent, cap) in caps.items():
            if spent >= share * cap:
                how = "are used" if spent >= cap else "are used, but for those kept for new chats"
                return f"today's {cap:,} {name} {how}; see writer_daily_{name}"
        return None

    def _model(self, name: str, tool: str, settings: Settings) -> WriterModel:
        return WriterModel(name, choice.settings_of(tool, settings), self._vault())

    def _is_paused(self, origin: Origin) -> bool:
        return self._store.projects.paused().cover(origin.settings.project)

    def _waiting(self, settings: Settings) -> int:
        chosen = choice.by_tool(settings)
        return sum(count for tool, count in self._backlog.counts().items() if tool in chosen)


def _fault_of_proof(reply: str, asked: request.ReadingRequest) -> str:
    try:
        answer = operations.check(reply, asked, NO_PROJECT)
    except BadAnswer as failure:
        return str(failure)
    if answer.operations:
        return ""
    if answer.refusals:
        return f"its note was refused ({answer.refusals[0].reason})"
    return "it wrote no note of a chat that plainly holds one"


def _progress(outcome: JobOutcome, waiting: int, problem: str | None, *, more: bool = False) -> Progress:
    episodes, notes, removed, refusals = outcome
    return Progress(
        episodes=episodes,
        notes=notes,
        removed=removed,
        refusals=list(refusals),
        waiting=waiting,
        problem=problem,
        more=more,
    )
