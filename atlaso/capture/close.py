"""Closing turns. Each leaves an episode and perhaps notes in the outbox, and its session's summary is made again."""

import time

from atlaso.capture import episodes, handoff
from atlaso.capture.from_transcript import catch_up
from atlaso.notes import statements
from atlaso.records import MANUAL, MAX_TEXT, TRANSCRIPT, Item, record_id
from atlaso.records.episodes import Episode
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.store import Store
from atlaso.store.backlog import AFTER_A_CORRECTION, AFTER_THE_END
from atlaso.store.database import Damaged
from atlaso.store.sessions import Origin
from atlaso.store.turns import TEXT_KEPT_SECONDS, Turn

_TIDY_EVERY = 3600


def close_due(store: Store, *, everything: bool = False) -> bool:
    """Does all that is due, or with `everything` closes open turns too. Returns whether there was anything."""
    now = float("inf") if everything else time.time()
    for session in store.sessions.due("read_due", now):
        store.sessions.schedule(session, "read_due", None)
        catch_up(store, session)
    closed = False
    while turns := store.turns.due(max(now, time.time()), 50):
        closed = True
        for turn in turns:
            close_turn(store, turn)
    unsummarised = store.sessions.due("summary_due", max(now, time.time()))
    for session in unsummarised:
        try:
            handoff.rewrite_summary(store, session)
        except Damaged:  # the local copy, which the next sync rebuilds
            store.sessions.schedule(session, "summary_due", time.time() + 60)
    if closed and store.journal.claim("tidied", _TIDY_EVERY):
        store.turns.erase_closed(before=time.time() - TEXT_KEPT_SECONDS)
        store.sessions.prune()
    return bool(closed or unsummarised)


def next_due(store: Store) -> float | None:
    times = (store.turns.next_due(), store.sessions.next_due("read_due"), store.sessions.next_due("summary_due"))
    return min((due for due in times if due), default=None)


def items_of(store: Store, origin: Origin, key: str, episode: Episode, last_reply: str) -> list[Item]:
    """Gives what a turn leaves. The ids do not depend on how the turn was found, so it is stored once."""
    if origin.settings.full:
        return _whole_turn(origin, key, episode)
    made: list[Item] = []
    try:
        if origin.settings.episodes and (kept := episodes.as_item(origin, key, episode, last_reply)):
            made += [kept, *episodes.plan_items(origin, key, episode.plan, episode.at)]
        if not origin.settings.scripted:
            made += statements.notes_of(origin, key, episode, last_reply, cite=bool(made))
    except Exception as error:  # a turn that trips a bug must not hold up those behind it
        store.journal.tell_once(f"a turn left no notes because of a bug ({type(error).__name__}); please report it")
    return made


def close_turn(store: Store, turn: Turn) -> None:
    session = store.sessions.get(turn.session_pk)
    origin = session.origin._replace(settings=turn.settings._replace(filed_by=0))
    last_reply = episodes.reply_before(turn, store.turns.before(turn))
    episode = episodes.from_turn(origin, turn)
    made = items_of(store, origin, turn.filed_as or turn.key, episode, last_reply)
    if turn.is_erased:  # a late reply alone must not take the place of the whole episode
        made = [item for item in made if item["kind"] != "episode"]
    is_correction = statements.is_correction(turn.prompt)
    outbox, backlog = store.outbox(session.account), store.backlog(session.account)
    with store.db.transaction():
        if not store.turns.close(turn):
            return
        if origin.settings.scripted:
            store.turns.mark_as_scripted(session, turn)
        store.sessions.schedule(session, "summary_due", time.time())
        made = [item for item in made if outbox.add({**item, "revision": turn.revision}, session.tool)]
        if made:
            store.journal.stamp(f"capture:{session.tool}")
            # The model heard this turn itself.
            store.sessions.add_given(session, [record_id(i["client_id"]) for i in made if i["kind"] == "note"])
        if not origin.settings.full and (made or not origin.settings.episodes):
            backlog.add(origin, episode.id, turn.at)
            has_ended = store.sessions.get(session.pk).ended  # read anew, as the end may have come meanwhile
            if has_ended or is_correction:
                backlog.read_soon(origin, AFTER_THE_END if has_ended else AFTER_A_CORRECTION)


def _whole_turn(origin: Origin, key: str, turn: Episode) -> list[Item]:
    """With `capture = "full"`, a turn is one note."""
    sides = [(name, text) for name, text in (("User", turn.prompt), ("Agent", turn.reply)) if text]
    text = "\n".join(f"{name}: {scrub_to(text, MAX_TEXT // len(sides) - 10)}" for name, text in sides)
    client_id = episodes.client_id(origin, key, "transcript")
    return [origin.item(client_id, "note", text, turn.at, tags=[MANUAL, TRANSCRIPT])] if text else []
