"""One hook call, from the host's payload to the host's output. The daemon and the fallback both run this."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from atlaso import __version__, hosts
from atlaso.capture import paused_turns, roots
from atlaso.errors import AtlasoError, BadInput, StorageError, ToolRevoked
from atlaso.hooks import activity, live_test, subagents, unread
from atlaso.hooks.capturing import capture
from atlaso.hooks.context import Brain, Injector
from atlaso.hooks.place import ChatPlace, for_recall, place_of
from atlaso.hosts.base.events import Event
from atlaso.hosts.base.host import PROJECT_COPY
from atlaso.records import MAX_NAME, TOOLS, Record
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean, valid_unicode
from atlaso.settings import Settings
from atlaso.store import Store, revocations
from atlaso.store.account import Account, account_for
from atlaso.store.database import Busy
from atlaso.store.sessions import CaptureSettings, Session

_SIGN_IN_EVERY = 86_400


class Call(NamedTuple):
    tool: str
    event_name: str
    env: dict[str, str]
    payload: dict[str, Any]
    # Asked just before a note or notice is marked as given. False if the hook has given up on this call.
    is_heard: Callable[[], bool] = lambda: True


class Outcome(NamedTuple):
    output: str = ""
    active: bool = False  # the memory is on for this session, so a daemon is worth having
    sign_in: bool = False


def handle(call: Call, store: Store, brain: Brain | None) -> Outcome:
    """Without `brain`, recall comes from the local copy. Raises only `Busy`, after which it may be called again."""
    began = time.monotonic()
    if call.tool not in TOOLS:
        return Outcome()
    host, event_name = hosts.sender(call.tool, call.payload), call.event_name.removesuffix(PROJECT_COPY)
    event = host.parse(event_name, call.payload, call.env)
    if call.env.get("ATLASO_PROBE"):
        kind = event.kind if event else None
        return Outcome(json.dumps({"atlaso": __version__, "event": kind, "daemon": brain is not None}))
    if not event:
        return Outcome()
    event = event._replace(
        session=valid_unicode(event.session)[:MAX_NAME], turn=valid_unicode(event.turn or "") or None
    )
    shows_notice = host.shows_notice(event_name)
    hook = _Hook(event, Settings(call.env, event.tool, store.folder), store, shows_notice, call)
    try:
        hook.run(f"{call.tool} {call.event_name}", brain)
    except Busy:
        raise
    except AtlasoError as error:  # the journal may be what is broken, so it cannot count this notice
        hook.notices += {"start": [str(error)], "prompt": [f"this turn is not saved: {error}"]}.get(event.kind, [])
    if event.kind == "start" and not hook.is_echo:
        with suppress(OSError, AtlasoError):
            host.leave_notes(event, hook.context, hook.settings)
    if hook.settings.debug:
        from atlaso.hooks.debug_log import log

        log(store.folder, event, hook.context, hook.notices, time.monotonic() - began, by_daemon=brain is not None)
    notice, line = ("\n".join(f"atlaso: {message}" for message in said) for said in (hook.notices, hook.activity))
    context = f"{hook.context}\n\n{hook.test_word}".strip() if hook.test_word else hook.context
    return Outcome(host.respond(event_name, context, notice, line), hook.active, hook.sign_in)


class _Hook:
    def __init__(self, event: Event, settings: Settings, store: Store, shows_notice: bool, call: Call) -> None:
        self.event, self.settings, self.store, self.shows_notice = event, settings, store, shows_notice
        self.is_heard = call.is_heard
        self.context = self.test_word = ""
        self.notices: list[str] = []
        self.activity: list[str] = []
        self.active = self.sign_in = self.is_echo = False

    def run(self, via: str, brain: Brain | None) -> None:
        """`via` names the installed hook. A host may run two for one event."""
        event, settings, store = self.event, self.settings, self.store
        if settings.privacy_fault and not settings.disabled:
            self._tell_once(settings.privacy_fault, every=0 if event.kind == "start" else 86_400)
        account = None if settings.disabled or settings.privacy_fault else self._account()
        prompt = clean(event.prompt, MAX_TURN_TEXT, settings.scrub_patterns) if account else ""
        place = self._place() if account else None
        reply = clean(event.reply, MAX_TURN_TEXT, settings.scrub_patterns) if account else ""
        if account and (not place or place.has_paused_root):
            paused_turns.note_unrecorded(store, event._replace(prompt=prompt, reply=reply))
        if account and not place:
            store.journal.stamp(f"paused:{event.tool}")
        if not account or not place:
            store.sessions.keep_off_the_record(event.tool, event.session)
            return
        if place.has_paused_root or live_test.is_its_chat(store.journal, event):
            settings.values["auto_capture"] = False
        self.active, began = True, time.time()
        event = self.event = subagents.with_parent(store, account.key, place.settings, event)
        injector = Injector(store, account, settings, brain, self.is_heard)
        with store.db.transaction():
            store.journal.stamp(f"seen:{event.tool}")
            capture_settings = place.settings._replace(
                scripted=self._is_scripted(account), attended_is_set=settings.attended != "auto"
            )
            session = store.sessions.touch(
                account.key, event.tool, event.session, self._of_chat(account, capture_settings)
            )
            if place.has_paused_root:
                store.journal.stamp(f"paused:{event.tool}")
            if event.kind == "start" and not store.sessions.start(session, via):
                self.is_echo = True
                return
            if event.kind == "compact" or event.fresh_context:
                store.sessions.reset_context(session)
            from_tool = session.echoes.learn_from_tools([event.shown], capture_settings.patterns)
            if session.echoes.learn(event.prompt, prompt, capture_settings.patterns) or from_tool:
                store.sessions.save_echoes(session)
            if settings.auto_capture:
                scrubbed = event._replace(prompt=prompt, reply=reply)
                if not capture(store, session, scrubbed, place._replace(settings=capture_settings)):
                    settings.values["auto_capture"] = False  # so that its prompt is not kept for `why` either
                if capture_settings.window:  # the turn may have moved it
                    session = store.sessions.get(session.pk)
            else:
                store.sessions.keep_off_the_record(event.tool, event.session)
        if settings.auto_recall and event.delivery != "none":
            try:
                seen = for_recall(store, account, session)
                self.context = injector.context(seen, event._replace(prompt=session.echoes.hide(prompt)))
            except ToolRevoked as verdict:
                from atlaso.store.erasing import discard_captures

                discard_captures(store, account, event.tool, since=began)
                self._tell_once(str(verdict), every=float("inf"))
                return
        self.test_word = live_test.take_part(store.journal, event)
        if not brain and event.kind in ("reply", "end"):  # the daemon does this after it has answered
            from atlaso.capture.close import close_due

            close_due(store)
        if event.shows_line and settings.show_activity:
            self._gather_activity(session, injector.given)
        self._gather_notices(account)
        if event.kind == "start" and self.shows_notice and self.is_heard():
            self.notices += unread.notices(store, session, settings)

    def _of_chat(self, account: Account, capture_settings: CaptureSettings) -> CaptureSettings:
        """In a window of several projects, a chat stays under the root that it last worked in."""
        known = (
            self.store.sessions.find(account.key, self.event.tool, self.event.session)
            if capture_settings.window
            else None
        )
        root = next((each for each in capture_settings.window if known and each.root == known.settings.root), None)
        return roots.under(capture_settings, root) if root else capture_settings

    def _is_scripted(self, account: Account) -> bool:
        event = self.event
        known = self.store.sessions.find(account.key, event.tool, event.session) if event.scripted is None else None
        return self.settings.is_scripted(known.settings.scripted if known else event.scripted)

    def _place(self) -> ChatPlace | None:
        try:
            return place_of(self.event, self.settings, self.store)
        except Busy:
            raise
        except StorageError:
            self.store.sessions.keep_off_the_record(self.event.tool, self.event.session)
            raise

    def _account(self) -> Account | None:
        """None if this session may not use the memory."""
        try:
            account = account_for(self.settings)
        except BadInput as mismatch:
            self._tell_once(str(mismatch))
            return None
        if revocations.is_revoked(self.store.folder, self.event.tool):
            self.store.journal.stamp(f"seen:{self.event.tool}")
            self._tell_once(str(revocations.error(self.event.tool)), every=float("inf"))
            return None
        return None if account.ended == "disconnected" else account

    def _gather_activity(self, session: Session, given: list[Record]) -> None:
        self.activity = activity.recalled(given)
        if self.event.kind == "action":
            return
        if self.event.kind == "reply" and (turn := self.store.turns.last(session)) and turn.reply and turn.due:
            from atlaso.capture.close import close_turn

            if turn.due <= time.time():  # now, so that its notes are named while the user still reads the reply
                close_turn(self.store, turn)
        with suppress(StorageError):
            if self.is_heard():
                self.activity[:0] = activity.saved(self.store, session, at_start=self.event.kind == "start")

    def _gather_notices(self, account: Account) -> None:
        if not (self.shows_notice and self.is_heard()):
            return
        if not (account.user_id or account.embedded or self.settings.token):
            self.sign_in = self.settings.may_start_sign_in and self.store.journal.claim("sign-in", _SIGN_IN_EVERY)
            remedy = "approve it in your browser, or run" if self.sign_in else "run"
            self.store.journal.report("signed-out", f"not signed in to {account.server}; {remedy} `atlaso connect`")
        self.notices += self.store.journal.take_notices(early=self.event.kind == "start")
        for warning in self.settings.warnings:
            self._tell_once(warning)

    def _tell_once(self, message: str, every: float = 86_400) -> None:
        if self.shows_notice and self.is_heard() and self.store.journal.claim(f"told:{message}", every):
            self.notices.append(message)
