"""Closing turns: each is gated, and what it leaves goes to the outbox with its session's summary."""

import time

from atlaso.capture import items, summary
from atlaso.capture.from_transcript import catch_up
from atlaso.domain.records import MAX_TEXT, Item, digest, record_id, summary_client_id
from atlaso.extractors import Episode, Statement
from atlaso.extractors.rules.gate import distill
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.store import Store
from atlaso.store.outbox import Outbox
from atlaso.store.sessions import Origin, Session
from atlaso.store.turns import TEXT_KEPT_SECONDS, Turn

POLISH_LAG = 120  # a model rewrites a summary only once its session has gone quiet
_TIDY_EVERY = 3600


def close_due(store: Store, *, everything: bool = False) -> bool:
    """Does all that is due, or with `everything` closes open turns too. Returns whether there was anything."""
    now = float("inf") if everything else time.time()
    unread = store.sessions.due("read_due", now)
    for session in unread:
        store.sessions.schedule(session, "read_due", None)
        catch_up(store, session)
    closed = False
    while turns := store.turns.due(max(now, time.time()), 50):
        closed = True
        for turn in turns:
            _close(store, turn)
    unsummarised = store.sessions.due("summary_due", max(now, time.time()))
    for session in unsummarised:
        with store.db.transaction():
            store.sessions.schedule(session, "summary_due", None)
            if text := summary.write(store.sessions.story(session) or {}):
                queue_summary(store, session, text)
                store.sessions.schedule(session, "polish_due", time.time() + POLISH_LAG)
    if closed and store.journal.claim("tidied", _TIDY_EVERY):
        store.turns.erase_closed(before=time.time() - TEXT_KEPT_SECONDS)
        store.sessions.prune()
    return bool(closed or unsummarised)


def next_due(store: Store) -> float | None:
    times = (store.turns.next_due(), store.sessions.next_due("read_due"), store.sessions.next_due("summary_due"))
    return min(filter(None, times), default=None)


def notes_of(origin: Origin, key: str, episode: Episode) -> list[Item]:
    """What a scrubbed turn leaves. The ids do not depend on how the turn was found, so it is stored once."""
    if origin.settings.full:
        sides = [(name, text) for name, text in (("User", episode.prompt), ("Agent", episode.reply)) if text]
        whole = "\n".join(f"{name}: {scrub_to(text, MAX_TEXT // len(sides) - 10)}" for name, text in sides)
        client_id = digest(origin.tool, origin.session, key, "transcript")
        return (
            [items.item(origin, client_id, "note", whole, episode.at, tags=["manual", "transcript"])] if whole else []
        )
    statements = [Statement(*statement) for statement in distill(episode.prompt, episode.reply)]
    return list(items.notes(origin, "gate", key, episode.at, statements))


def queue_summary(store: Store, session: Session, text: str) -> None:
    made = items.item(session.origin, summary_client_id(session.tool, session.id), "summary", text, session.seen_at)
    made["revision"] = store.sessions.next_story_revision(session)
    Outbox(store.db, session.account).add(made, session.tool)


def _close(store: Store, turn: Turn) -> None:
    session = store.sessions.get(turn.session_pk)
    origin = session.origin._replace(settings=turn.settings)
    notes = notes_of(origin, turn.filed_as or turn.key, Episode("", turn.prompt, turn.reply, turn.at, {}))
    with store.db.transaction():
        if not store.turns.close(turn):
            return
        for note in notes:
            Outbox(store.db, session.account).add({**note, "revision": turn.revision}, session.tool)
        if notes:
            store.journal.stamp(f"capture:{session.tool}")
            # The model heard this turn itself.
            store.sessions.add_given(session, [record_id(note["client_id"]) for note in notes])
        if (story := store.sessions.story(session)) is not None:
            summary.add_turn(story, turn.prompt, turn.reply)
            store.sessions.save_story(session, story)
            store.sessions.schedule(session, "summary_due", time.time())
