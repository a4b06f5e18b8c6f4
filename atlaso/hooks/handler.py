"""One hook call, from the host's payload to the host's output. The daemon and the fallback both run this.

A `Hook` has two steps. `store_event` says what it wants of the brain, and `respond` takes the answers. The daemon asks
the brain between the two; with no answers, recall comes from the local copy.
"""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from atlaso import __version__, hosts
from atlaso.capture.event import Stored, known_chat, store_event
from atlaso.context.choosing import Chooser
from atlaso.context.giving import Context, Giver
from atlaso.context.questions import NO_ANSWERS, Answers, Wanted
from atlaso.errors import AtlasoError, BadInput, StorageError
from atlaso.hooks import live_test, notices
from atlaso.hosts.base.events import Event
from atlaso.hosts.base.host import PROJECT_COPY
from atlaso.records import EMBEDDED, MAX_NAME, TOOLS, digest
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings import Settings
from atlaso.store import Store, revocations
from atlaso.store.account import Account, account_for, saved_account
from atlaso.store.database import Busy
from atlaso.system import ipc

if TYPE_CHECKING:
    from atlaso.hooks.guard import Stop

_DAY = 86_400
_COUNTING_SECONDS = 0.01  # for which a denial waits for the write lock
UNCHECKED = "a call went ahead without a check against your binding rules"


class Call(NamedTuple):
    tool: str
    event_name: str
    env: dict[str, str]
    payload: dict[str, Any]
    by_daemon: bool = False

    def event(self) -> Event | None:
        """Gives None if there is nothing in this call for the memory."""
        if self.tool not in TOOLS:
            return None
        host = hosts.sender(self.tool, self.payload)
        event = host.parse(self.event_name.removesuffix(PROJECT_COPY), self.payload, self.env)
        if not event:
            return None
        turn = valid_unicode(event.turn or "") or None
        return event._replace(session=valid_unicode(event.session)[:MAX_NAME], turn=turn)

    def probe_answer(self) -> bytes:
        """`setup` and `doctor` try each hook with `ATLASO_PROBE` set. Such a call touches no memory."""
        event = self.event()
        return json.dumps({"atlaso": __version__, "event": event and event.kind, "daemon": self.by_daemon}).encode()


class Outcome(NamedTuple):
    output: str = ""
    active: bool = False  # the memory is on for this session, so a daemon is worth having
    status: bytes = ipc.DONE


def handle(call: Call, store: Store, deadline: float = math.inf) -> Outcome:
    """Does both steps with no brain. Raises only `Busy`, after which it may be called again."""
    event = call.event()
    if not event:
        return Outcome()
    hook = Hook(call, event, store)
    hook.store_event()
    return hook.respond(NO_ANSWERS, deadline)


class Hook:
    def __init__(self, call: Call, event: Event, store: Store) -> None:
        self.call, self.event, self.store = call, event, store
        self.settings = Settings(call.env, event.tool, store.folder)
        self.host = hosts.sender(call.tool, call.payload)
        self.event_name = call.event_name.removesuffix(PROJECT_COPY)
        self.notices: list[str] = []
        self._began_at = time.time()
        self._account: Account | None = None
        self._stored: Stored | None = None
        self._chooser: Chooser | None = None
        self._context = Context()
        self._test_word = ""
        self._activity: list[str] = []
        self._rare_notices: dict[str, float] = {}  # each with the seconds before it may be shown again
        self._status = ipc.DONE
        self._stop: Stop | None = None
        self._unchecked: list[str] = []

    def store_event(self) -> Wanted | None:
        event, store, settings = self.event, self.store, self.settings
        if event.kind == "before":
            self._check_rules()
        if self._stop:
            return None
        with self.reporting_errors():
            self._account = self._allowed_account()
            if not self._account:
                store.sessions.keep_off_the_record(event.tool, event.session)
                return None
            if event.kind == "before":
                stored = known_chat(store, self._account.key, settings, event)
            else:
                capture = settings.auto_capture and not live_test.is_its_chat(store.journal, event)
                via = f"{self.call.tool} {self.call.event_name}"
                stored = store_event(store, self._account.key, settings, event, via, capture)
            self._stored = stored
            if stored and not stored.is_echo and settings.auto_recall and event.delivery != "none":
                asking = stored.event._replace(prompt=stored.session.echoes.hide(stored.event.prompt))
                self._chooser = Chooser(store, self._account, settings, stored.session, asking)
                return self._chooser.wanted()
        return None

    def respond(self, answers: Answers, deadline: float) -> Outcome:
        """After `deadline`, by the monotonic clock, the output may come too late. Nothing then counts as given."""
        if self._stop:
            return self._deny(self._stop, deadline)
        is_echo = bool(self._stored and self._stored.is_echo)
        with self.reporting_errors():
            if self._account and self._stored and not is_echo:
                self._attend_to(self._account, self._stored, answers, deadline)
            if self._may_notify(deadline):
                for message, every in self._rare_notices.items():
                    if self.store.journal.claim(f"told:{message}", every):
                        self.notices.append(message)
        if self.event.kind == "start" and not is_echo:
            with suppress(OSError, AtlasoError):
                self.host.leave_notes(self.event, self._context.text, self.settings)
        if self.settings.debug:
            from atlaso.hooks.debug_log import log

            seconds = time.time() - self._began_at
            log(self.store.folder, self.event, self._context.text, self.notices, seconds, self.call.by_daemon)
        context = f"{self._context.text}\n\n{self._test_word}".strip()
        line = _for_user([*self._unchecked, *self._activity])
        output = self.host.respond(self.event_name, context, _for_user(self.notices), line)
        return Outcome(output, bool(self._stored), self._status)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Busy:
            raise
        except AtlasoError as error:  # the journal may be what is broken, so it cannot count this notice
            if self.event.kind == "start":
                self.notices.append(str(error))
            elif self.event.kind == "prompt":
                self.notices.append(f"this turn is not saved: {error}")

    def _check_rules(self) -> None:
        """A rule holds in a paused project too. If the check itself fails, the call goes ahead and the user is told."""
        from atlaso.hooks.guard import Guard

        store, event = self.store, self.event
        if self.settings.disabled or revocations.is_revoked(store.folder, event.tool):
            return
        try:
            account = saved_account(store.folder) or Account(EMBEDDED)
            if account.ended != "disconnected":
                self._stop = Guard(store, account, self.settings, event).stop()
        except Busy:
            raise
        except Exception as error:
            if not ipc.has_binding_rules(store.folder):
                return
            cause = str(error) if isinstance(error, AtlasoError) else f"atlaso hit a bug ({type(error).__name__})"
            self._unchecked.append(f"{UNCHECKED}: {cause}")
            if not event.shows_line:
                with suppress(StorageError):
                    store.journal.tell_once(self._unchecked[0])

    def _deny(self, stop: "Stop", deadline: float) -> Outcome:
        reason = stop.for_agent(self.settings.scrub_patterns)
        output = self.host.deny(self.event_name, reason, _for_user([stop.for_user()]))
        return Outcome(output, active=True, status=self._count_stop(deadline))

    def _count_stop(self, deadline: float) -> bytes:
        """Gives the answer's status. With `UNSTORED`, the hook that gets it leaves the counting to `late`."""
        if self.call.by_daemon and time.monotonic() >= deadline:  # the hook may be denying the call by itself
            return ipc.UNSTORED
        event = self.event
        call = digest(event.tool, event.session, event.turn, event.action_id) if event.action_id else None
        try:
            counts = self.store.counts(saved_account(self.store.folder) or Account(EMBEDDED))
            counts.add(blocked=1, once_for=call, lock_timeout=_COUNTING_SECONDS)  # Cursor may run two hooks for a call
        except Busy:
            return ipc.UNSTORED
        except Exception:  # the denial matters more than its count
            return ipc.DONE
        return ipc.DONE

    def _allowed_account(self) -> Account | None:
        """Gives None if this session may not use the memory."""
        settings, tool = self.settings, self.event.tool
        if settings.disabled:
            return None
        if settings.privacy_fault:
            self._rare_notices[settings.privacy_fault] = 0 if self.event.kind == "start" else _DAY
            return None
        try:
            account = account_for(settings)
        except BadInput as mismatch:
            self._rare_notices[str(mismatch)] = _DAY
            return None
        if revocations.is_revoked(self.store.folder, tool):
            self.store.journal.stamp(f"seen:{tool}")
            self._rare_notices[str(revocations.error(tool))] = math.inf
            return None
        return None if account.ended == "disconnected" else account

    def _attend_to(self, account: Account, stored: Stored, answers: Answers, deadline: float) -> None:
        store, event = self.store, stored.event
        if answers.tool_is_revoked:
            from atlaso.store.erasing import discard_captures

            discard_captures(store, account, event.tool, since=self._began_at)
            self._rare_notices[str(revocations.error(event.tool))] = math.inf
            return
        choice = self._chooser.choose(answers) if self._chooser else None
        if self._chooser and choice and time.monotonic() < deadline:
            giver = Giver(store, self.settings, self._chooser.session, self._chooser.event, stored.is_captured)
            self._context = giver.give(choice)
        self._test_word = live_test.take_part(store.journal, self.event)
        if event.kind in ("reply", "end") and not self.call.by_daemon:  # the daemon does this after it has answered
            from atlaso.capture.close import close_due

            close_due(store)
        if event.shows_line and self.settings.show_activity:
            self._activity = notices.recalled(self._context.records)
            if event.kind not in ("before", "action") and time.monotonic() < deadline:
                with suppress(StorageError):
                    self._activity[:0] = notices.saved(store, stored.session, event)
                    if event.kind != "prompt":
                        self._activity += notices.proposals(store, stored.session)
        if self._may_notify(deadline):
            self._gather_notices(account, stored)

    def _may_notify(self, deadline: float) -> bool:
        return self.host.shows_notice(self.event_name) and time.monotonic() < deadline

    def _gather_notices(self, account: Account, stored: Stored) -> None:
        journal, settings = self.store.journal, self.settings
        if not (account.user_id or account.embedded or settings.token):
            remedy = "run"
            if settings.may_start_sign_in and journal.claim("sign-in", _DAY):
                self._status, remedy = ipc.DONE_NOW_SIGN_IN, "approve it in your browser, or run"
            journal.report("signed-out", f"not signed in to {account.server}; {remedy} `atlaso connect`")
        self.notices += journal.take_notices(early=self.event.kind == "start")
        self._rare_notices |= dict.fromkeys(settings.warnings, _DAY)
        if self.event.kind == "start" and stored.is_captured:
            self.notices += notices.unread_chats(self.store, stored.session, settings)
            if not (self.event.shows_line and settings.show_activity):
                self.notices += notices.proposals(self.store, stored.session, rarely=True)


def _for_user(messages: list[str]) -> str:
    return "\n".join(f"atlaso: {message}" for message in messages)
