"""Runs the session writer over the backlog: one call at a time, under a daily cap, and never for a hook."""

import threading
import time
from typing import TypedDict

from atlaso.daemon import llm
from atlaso.daemon.brains import BrainConnector
from atlaso.daemon.loop import Loop
from atlaso.daemon.session_reading import SessionReading, queue_old_notes, reword_summary
from atlaso.daemon.sync_loop import SyncLoop
from atlaso.errors import Unavailable
from atlaso.notes.writer import choice, endpoint, usage
from atlaso.notes.writer.calls import BadAnswer, Call, estimate_tokens
from atlaso.notes.writer.models import WriterModel
from atlaso.notes.writer.session.prompt import INSTRUCTIONS, SCHEMA
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.backlog import RECENT_SECONDS, Unread

_LOOK_EVERY = 60
_MODEL_PAUSE, _SESSION_PAUSE = 600, 3_600  # the second is longer, so that another session is tried next


class Progress(TypedDict):
    episodes: int  # read by this call
    notes: int
    waiting: int
    problem: str | None
    more: bool  # whether to call again


class WritingQueue:
    def __init__(self, store: Store, brains: BrainConnector, uploader: SyncLoop) -> None:
        self._store, self._brains, self._uploader = store, brains, uploader
        self.loop = Loop("session writer", store.folder, self.step)
        self._one_call = threading.Lock()
        self._paused_until: dict[str, float] = {}

    @property
    def busy(self) -> bool:
        return self._one_call.locked()

    def step(self) -> float:
        settings = self._brains.settings()
        with self._one_call:
            self._reword_summaries(settings)
        # Older chats, as from an import, spend the user's quota only when `atlaso sync` asks for it.
        return 0 if self.read_next(settings, since=time.time() - RECENT_SECONDS)["more"] else _LOOK_EVERY

    def make_all_due(self, settings: Settings) -> None:
        """For `sync`, which does not wait for a chat to go quiet or for a pause to pass."""
        if tools := list(choice.by_tool(settings)):
            with self._one_call:
                queue_old_notes(self._store, self._brains.account())
                self._store.backlog(self._brains.account()).hurry(tools)
                self._paused_until.clear()

    def read_next(self, settings: Settings, since: float = 0) -> Progress:
        """At most one call, on a chat later than `since`."""
        progress = Progress(episodes=0, notes=0, waiting=0, problem=None, more=False)
        with self._one_call:
            chosen, account = choice.by_tool(settings), self._brains.account()
            if not chosen or not account.signed_in:
                return progress
            backlog = self._store.backlog(account)
            ready = [tool for tool, model in chosen.items() if self._paused_until.get(model, 0) < time.monotonic()]
            if unread := backlog.next(ready, since):
                if usage.use_today(self._store).calls >= settings.writer_daily_calls:
                    progress["problem"] = (
                        f"today's {settings.writer_daily_calls} calls are used; see writer_daily_calls"
                    )
                else:
                    progress["more"] = True
                    self._read(settings, chosen[unread.origin.tool], unread, progress)
            progress["waiting"] = sum(count for tool, count in backlog.counts().items() if tool in chosen)
        return progress

    def _read(self, settings: Settings, name: str, unread: Unread, progress: Progress) -> None:
        store, account = self._store, self._brains.account()
        backlog, fault = store.backlog(account), f"writer:{name}"
        if pauses.read(store.folder).cover(unread.origin.settings.project):
            backlog.postpone(unread, _SESSION_PAUSE)
            return
        own = Settings(settings.env, unread.origin.tool, store.folder)
        model = WriterModel(name, own, self._brains.vault)

        def complete(data: str) -> str:
            try:
                reply = model.ask(Call(INSTRUCTIONS, data, SCHEMA))
            except BadAnswer:
                usage.count_call(store, estimate_tokens(INSTRUCTIONS, data))
                raise
            usage.count_call(store, reply.tokens)
            return reply.text

        self._uploader.flush()  # so that the local copy has the notes of the last call
        try:
            reading = SessionReading(store, account, unread, own.scrub_patterns)
            progress["episodes"], progress["notes"] = reading.run(complete, model.context)
        except Unavailable as failure:
            if isinstance(failure, BadAnswer):
                backlog.count_failure(unread)
            else:
                backlog.postpone(unread, _SESSION_PAUSE)
                self._paused_until[name] = time.monotonic() + _MODEL_PAUSE
            progress["problem"] = problem = f"the session writer ({model.title}) will try again later: {failure}"
            store.journal.report(fault, problem, tell_after=86_400)
            return
        except Exception:
            backlog.count_failure(unread)  # a chat that trips a bug must not hold up the others
            raise
        if progress["episodes"]:
            store.journal.resolve(fault)
        self._uploader.loop.wake()

    def _reword_summaries(self, settings: Settings) -> None:
        """All that `llm_url` does for a tool that has no writer. It leaves the backlog for the day that it has one."""
        store, account, chosen = self._store, self._brains.account(), choice.by_tool(settings)
        if not endpoint.is_configured(settings) or not account.signed_in:
            return
        since = store.journal.marks().get("summaries", time.time() - _MODEL_PAUSE)
        store.journal.stamp("summaries")
        tools = [tool for tool in choice.allowed_tools(settings) if tool not in chosen]
        for origin in store.backlog(account).gone_quiet(tools, since, store.journal.marks()["summaries"]):
            if pauses.read(store.folder).cover(origin.settings.project):
                continue
            try:
                reword_summary(store, account, origin, lambda facts: llm.summarise(settings, self._brains.vault, facts))
            except Unavailable as failure:
                store.journal.report("llm", str(failure))
                return
            store.journal.resolve("llm")
            self._uploader.loop.wake()
