"""Keeping out the turns that touch a paused project, and the copies that a fork makes of a paused chat's turns."""

import time

from atlaso.capture.record import add_placeholder
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.records import EMBEDDED, MAX_FORGET, digest, record_id, summary_client_id, timestamp
from atlaso.store import Store
from atlaso.store.account import Account, saved_account
from atlaso.store.sessions import Session
from atlaso.store.turns import OPEN_SECONDS, Turn, text_digest

_UNIQUE_ID = 16  # characters; a shorter id may be a count that every chat has
_SAID_ONCE = 24  # characters; a shorter text, such as "go on", does not tell one turn from another


def note_unrecorded(store: Store, event: Event) -> None:
    """Keeps digests of what a paused chat says, by which a fork's copy is known. The event's texts are scrubbed."""
    if event.kind not in ("prompt", "reply"):
        return
    with store.db.transaction():
        _mark(store, event.tool, event.session, event.turn, text_digest(event.prompt))
        if event.reply:
            store.sessions.mark_paused(event.tool, event.session, "reply", text_digest(event.reply))


def keep_out(store: Store, session: Session, key: str, host_id: str | None, prompt_digest: str) -> None:
    """Keeps a turn from being read from any transcript, after the pause too."""
    store.sessions.mark_paused(session.tool, session.id, "turn", digest(session.id, key))
    _mark(store, session.tool, session.id, host_id, prompt_digest)


def _mark(store: Store, tool: str, session_id: str, host_id: str | None, prompt_digest: str) -> None:
    if host_id and len(host_id) >= _UNIQUE_ID:
        store.sessions.mark_paused(tool, session_id, "id", host_id)
    if prompt_digest != text_digest(""):
        store.sessions.mark_paused(tool, session_id, "prompt", prompt_digest)


def was_paused(store: Store, tool: str, key: str, turn: PastTurn) -> bool:
    """Says whether a scrubbed turn of a transcript was kept out when it was said, in this chat or in its original."""

    def is_marked(kind: str, value: str | None) -> bool:
        return bool(value and store.sessions.is_marked_paused(tool, kind, value))

    if is_marked("turn", digest(turn.session, key)) or is_marked("id", turn.turn):
        return True
    same_prompt = is_marked("prompt", text_digest(turn.prompt))
    same_reply = is_marked("reply", text_digest(turn.reply))
    shared = (turn.prompt if same_prompt else "", turn.reply if same_reply else "")
    is_copy = (same_prompt and same_reply) or max(map(len, shared)) >= _SAID_ONCE
    # The user may say it again once the pause is over, and a hook then reports it.
    return is_copy and not store.sessions.has_turn(tool, turn.session, key)


def turn_of(store: Store, session: Session, event: Event) -> Turn | None:
    """Gives the stored turn that an event belongs to. A turn lasts until the user next says something."""
    if same_id := store.turns.find(session, "host_id", event.turn):  # a message typed within a turn has its id
        return same_id
    last = store.turns.last(session)
    if last and event.prompt and (event.kind == "prompt" or text_digest(event.prompt) != last.prompt_digest):
        return None
    return last


def is_withheld(store: Store, session: Session, turn: Turn | None) -> bool:
    if not turn or not turn.sealed:
        return False
    return store.sessions.is_marked_paused(session.tool, "turn", digest(session.id, turn.key))


def withhold_current(store: Store, session: Session, event: Event) -> None:
    """Withholds the turn that the event belongs to, which is the last one if the event has been recorded."""
    turn = store.turns.find(session, "host_id", event.turn) or store.turns.last(session)
    is_over = turn and turn.reply_source and event.turn and turn.host_id and event.turn != turn.host_id
    if not turn or is_over:
        turn = add_placeholder(store, session, event)
    withhold(store, session, turn)
    before = store.turns.before(turn)
    while before and before.host_id and before.host_id == turn.host_id:  # messages typed within the same turn
        withhold(store, session, before)
        before = store.turns.before(before)


def withhold(store: Store, session: Session, turn: Turn) -> None:
    """Erases all that the turn has left, here and in the brain, and keeps a transcript from bringing it back."""
    from atlaso.capture import episodes, rewinds  # most hooks have no use for these
    from atlaso.store.erasing import schedule_erasure

    if is_withheld(store, session, turn):
        return
    outbox, copy = store.outbox(session.account), store.local_copy(session.account)
    chat, since = (session.tool, session.id), timestamp(turn.at)
    with store.db.transaction():
        next_at = store.sessions.next_turn_at(turn.session_pk, turn.pk)
        until = timestamp(next_at) if next_at else "9999"
        keep_out(store, session, turn.key, turn.host_id, turn.prompt_digest)
        rewinds.withdraw(store, session.account, session.origin, rewinds.Tally({turn.key: turn.host_id}))
        observed = [*outbox.of_session(*chat, "observation"), *copy.of_session(*chat, "observation")]
        ids = list({record["id"] for record in observed if since <= record["stated_at"] < until})
        outbox.discard(ids)
        copy.remove(ids)
        if not episodes.of_session(store, session.account, session.origin):  # no new summary will replace the old one
            ids.append(record_id(summary_client_id(*chat)))
        for first in range(0, len(ids), MAX_FORGET):
            outbox.request_forget({"ids": ids[first : first + MAX_FORGET], "rewound": []})
        store.journal.erase_prompts(lambda asked: asked["session"] == session.id and since <= asked["at"] < until)
        for account in (saved_account(store.folder), Account(EMBEDDED)):
            if account and account.key == session.account:
                schedule_erasure(store, account)


def note_progress(store: Store, session: Session, *, is_at_work: bool) -> None:
    """Records whether a withheld turn is under way, for the MCP server, which does not know which chat calls it."""
    for project in (session.settings.project, *session.settings.other_projects):
        name = f"withholding:{session.tool}:{project}"
        if is_at_work:
            store.journal.stamp(name)
        elif store.journal.mark(name):
            store.journal.stamp(name, 0)


def is_under_way(store: Store, tool: str, project: str) -> bool:
    return time.time() - (store.journal.mark(f"withholding:{tool}:{project}") or 0) < OPEN_SECONDS
