"""What each event adds to the store. Any event may come twice, out of order, or not at all."""

import time

from atlaso.hosts import load
from atlaso.hosts.base.events import Event
from atlaso.records import FAILED, SAVED_HERE, digest
from atlaso.store import Store
from atlaso.store.backlog import AFTER_THE_END
from atlaso.store.sessions import Session
from atlaso.store.turns import OPEN_SECONDS, Turn, text_digest, turn_key

_TRANSCRIPT_LAG = 1  # hosts may fire a hook before they write the turn
_REPLY_LAG = 3  # Cursor's stop may overtake the event that carries the reply
_SUMMARY_LAG = 30


def record(store: Store, session: Session, event: Event) -> None:
    """Stores an event whose prompt and reply are already scrubbed."""
    now = time.time()
    if event.kind == "prompt":
        _begin(store, session, event)
    elif event.kind == "reply":
        _answer(store, session, event)
    elif event.kind == "end":
        store.turns.close_open(session, now + _REPLY_LAG)
        store.sessions.end(session)
        store.backlog(session.account).read_soon(session.origin, AFTER_THE_END)
    elif event.is_the_writers:
        _leave_out_writers_turn(store, session, event)
    if event.remembered and not (event.may_be_subagent and event.agent):  # or its chat is only the likeliest one
        _claim_notes(store, session, event)
    has_work = session.settings.observations and (event.actions or event.todos is not None or event.plan)
    if has_work:
        _add_work(store, session, event)
    if has_work or event.kind in ("prompt", "end"):  # a turn may be cut off, and never report its end
        store.sessions.schedule(session, "summary_due", now if event.kind == "end" else now + _SUMMARY_LAG)
    if event.transcript and event.kind in ("prompt", "reply", "end"):
        store.sessions.set_transcript(session, event.transcript)
        store.sessions.schedule(session, "read_due", now if event.kind == "end" else now + _TRANSCRIPT_LAG)


def add_placeholder(store: Store, session: Session, event: Event) -> Turn:
    """Adds a turn whose prompt no hook reported, so that it can be sealed before its reply comes."""
    return store.turns.add(session, turn_key("", event.turn or str(time.time()), 0), event.turn, "")


def _begin(store: Store, session: Session, event: Event) -> Turn:
    turns, said = store.turns, text_digest(event.prompt)
    same_id, last = turns.find(session, "host_id", event.turn), turns.last(session)
    if same_id and same_id.prompt_digest == said:
        return same_id
    if same_id and same_id.prompt_digest == text_digest(""):  # its reply overtook it
        turns.set_prompt(session, same_id, event.prompt, _key(store, session, event))
        return same_id
    if last and last.prompt_digest == said and not last.reply_source and not last.sealed:
        turns.set_host_id(last, event.turn)
        return last
    turns.close_open(session, time.time())
    key = _key(store, session, event)
    if event.turn:
        turns.claim(digest(session.tool, event.turn, said), session.id)
    return turns.add(session, key, event.turn, event.prompt)


def _key(store: Store, session: Session, event: Event) -> str:
    if not event.prompt:  # counting would give this key again, once a late prompt has renamed the turn
        return turn_key("", event.turn or text_digest(event.reply), 0)
    transcript_id = event.turn if load(event.tool).TURN_IDS_IN_TRANSCRIPT else None
    return turn_key(event.prompt, transcript_id, store.turns.occurrences(session, event.prompt))


def _answer(store: Store, session: Session, event: Event) -> None:
    turns = store.turns
    turn = turns.find(session, "host_id", event.turn)
    last = turns.last(session)
    if not turn and last and _continues(last, event):
        turn = last
        if event.reply and not last.host_id and load(event.tool).REPLY_ID_MAY_DIFFER:  # more replies may follow
            turns.set_host_id(last, event.turn)
    if not event.reply:
        if turn:
            turns.close_open(session, time.time() + _REPLY_LAG)
        return
    prompt_is_missing = not turn and not event.prompt
    turn = turn or _begin(store, session, event)
    turns.set_reply(session, turn, event.reply, "hook")
    if prompt_is_missing and event.transcript:
        turns.set_due(turn, time.time() + _REPLY_LAG)


def _continues(last: Turn, event: Event) -> bool:
    """Says whether a reply that names no known turn belongs to the last one."""
    if event.prompt and text_digest(event.prompt) != last.prompt_digest:
        return False
    if not last.reply_source and load(event.tool).REPLY_ID_MAY_DIFFER:
        return True
    if event.turn and last.host_id and not event.prompt:  # it answers a prompt that no hook reported
        return last.reply_digest == text_digest(event.reply)
    return last.reply_source != "hook" or last.reply_digest == text_digest(event.reply)


def _add_work(store: Store, session: Session, event: Event) -> None:
    from atlaso.capture import work  # most hooks that run without the daemon have no use for it

    turn, now = store.turns.last(session), time.time()
    done = turn.work if turn and turn.work else work.after(store.turns.last_work(session))
    log = work.WorkLog(done, session.settings, session.echoes)
    for action in event.actions:
        if seen := log.add_action(action, event.cwd or event.workspace):
            client_id = digest(session.tool, session.id, event.action_id or (turn and turn.key), seen.text)
            label = "action:delete" if action.deletes else f"action:{action.kind}"
            tags = [label, FAILED] if seen.failed else [label]
            made = session.origin.item(client_id, "observation", seen.text, now, tags=tags)
            store.outbox(session.account).add(made, session.tool)
    if not event.agent:
        log.add_plan(event.plan, None if event.todos is None else event.todo_list(work.todos(done)))
    if turn and not turn.is_erased:
        done["branch"] = session.settings.branch
        store.turns.set_work(turn, done, now + (_SUMMARY_LAG if turn.reply_source else OPEN_SECONDS))


def _claim_notes(store: Store, session: Session, event: Event) -> None:
    """Tells the brain that the agent saved these notes in this chat."""
    for id_ in event.remembered:
        client_id = digest(session.tool, session.id, "saved", id_)
        claim = session.origin.item(client_id, "note", "Saved in this chat.", time.time(), tags=[SAVED_HERE])
        store.outbox(session.account).add({**claim, "writer": "agent", "confirms": id_}, session.tool)


def _leave_out_writers_turn(store: Store, session: Session, event: Event) -> None:
    """Leaves out the turn in which the agent works as the session writer, since its reply repeats other chats."""
    from atlaso.capture import episodes

    last = store.turns.last(session)
    unanswered = last if last and not last.reply_source else None
    turn = store.turns.find(session, "host_id", event.turn) or unanswered or add_placeholder(store, session, event)
    if turn.filed_as and not turn.sealed:  # the agent said something before the call, which closed the turn
        outbox, ids = store.outbox(session.account), [episodes.id_of(session.origin, turn.filed_as)]
        outbox.discard(ids)
        outbox.request_forget({"ids": ids})
    store.turns.mark_as_the_writers(session, turn)
    store.sessions.schedule(session, "summary_due", time.time())
