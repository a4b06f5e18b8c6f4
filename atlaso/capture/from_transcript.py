"""Finding in a host's transcript the prompts and replies that no hook reported."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base.events import PastTurn
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.store import Store
from atlaso.store.sessions import Session
from atlaso.store.turns import text_digest, turn_key

_TAIL_BYTES = 2 << 20
_STILL_RUNNING = 30  # a turn that is due later than this has had no stop yet


def keyed(past: Iterable[PastTurn], patterns: Sequence[str]) -> Iterator[tuple[str, PastTurn]]:
    """Each turn with its prompt scrubbed, and the key that its hooks would have given it."""
    times_said: Counter[tuple[str, str]] = Counter()
    for turn in past:
        prompt = clean(turn.prompt, MAX_TURN_TEXT, patterns)
        said = (turn.session, text_digest(prompt))
        yield turn_key(prompt, turn.turn, times_said[said]), turn._replace(prompt=prompt)
        times_said[said] += 1


def catch_up(store: Store, session: Session) -> None:
    path = session.transcript
    if not path or not os.path.isfile(path) or store.sessions.is_off_the_record(session.tool, session.id):
        return
    try:
        past = list(hosts.load(session.tool).read_transcript(path, max(0, os.path.getsize(path) - _TAIL_BYTES)))
    except (OSError, BadInput):
        return
    unsure = [turn for turn in past if not _reported_whole(store, session, turn)]
    for key, turn in keyed(unsure, session.settings.patterns):
        _merge(store, session, key, turn, is_last=turn.turn == past[-1].turn and turn.reply is past[-1].reply)


def _reported_whole(store: Store, session: Session, past: PastTurn) -> bool:
    known = store.turns.find(session, "host_id", past.turn)
    return bool(known and known.reply_source == "hook" and known.prompt_digest != text_digest(""))


def _merge(store: Store, session: Session, key: str, past: PastTurn, *, is_last: bool) -> None:
    turns = store.turns
    turn = turns.find(session, "host_id", past.turn) or turns.find(session, "key", key)
    if turn and turn.reply_source == "hook" and turn.prompt_digest != text_digest(""):
        return
    if turn and is_last and (turn.due or 0) > time.time() + _STILL_RUNNING and not turn.reply_source:
        return  # what the transcript holds so far is not its reply
    reply = clean(past.reply, MAX_TURN_TEXT, session.settings.patterns)
    with store.db.transaction():
        if not turn and reply and (answered := turns.find(session, "reply_digest", text_digest(reply))):
            turn = answered if answered.prompt_digest == text_digest("") else None
        turn = turn or turns.add(session, key, past.turn, past.prompt, past.at)
        if past.prompt and turn.prompt_digest == text_digest(""):
            turns.set_prompt(turn, past.prompt, key)
        if reply and turn.reply_source != "hook":
            turns.set_reply(turn, reply, "transcript")
        elif not is_last:
            turns.set_due(turn, time.time())
