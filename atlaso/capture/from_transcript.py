"""Finding in a host's transcript the prompts and replies that no hook reported."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from atlaso import hosts
from atlaso.domain.records import digest
from atlaso.errors import BadInput
from atlaso.hosts.base.events import PastTurn
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.scrubbing.echoes import Echoes
from atlaso.store import Store
from atlaso.store.sessions import Session
from atlaso.store.turns import text_digest, turn_key

_TAIL_BYTES = 2 << 20
_NEVER_SAID_TWICE = 200  # characters of a reply
_STILL_RUNNING = 30  # a turn that is due later than this has had no stop yet


def keyed(
    store: Store, tool: str, past: Iterable[PastTurn], patterns: Sequence[str], echoes: Echoes
) -> Iterator[tuple[str, PastTurn]]:
    """Each turn, scrubbed, with the key that its hooks would have given it. Those copied by a fork are left out."""
    times_said: Counter[tuple[str, str]] = Counter()
    for turn in past:
        prompt = clean(turn.prompt, MAX_TURN_TEXT, patterns)
        echoes.learn(turn.prompt, prompt, patterns)
        said = text_digest(prompt)
        key = turn_key(prompt, turn.turn, times_said[turn.session, said])
        times_said[turn.session, said] += 1
        moment = turn.at or (len(turn.reply) > _NEVER_SAID_TWICE and text_digest(turn.reply))
        kept_by_a_fork = turn.turn or (moment and (moment, turn.workspace))
        if not kept_by_a_fork or store.turns.claim(digest(tool, kept_by_a_fork, said), turn.session):
            yield key, turn._replace(prompt=prompt, reply=clean(turn.reply, MAX_TURN_TEXT, patterns))


def catch_up(store: Store, session: Session) -> None:
    path = session.transcript
    if not path or not os.path.isfile(path) or store.sessions.is_off_the_record(session.tool, session.id):
        return
    try:
        start = max(0, os.path.getsize(path) - _TAIL_BYTES)
        past = list(hosts.load(session.tool).read_transcript(path, start, session.id))
    except (OSError, BadInput):
        return
    unsure = [turn for turn in past if not _reported_whole(store, session, turn)]
    found = list(keyed(store, session.tool, unsure, session.settings.patterns, session.echoes))
    with store.db.transaction():
        store.sessions.save_echoes(session)
        for place, (key, turn) in enumerate(found, 1):
            _merge(store, session, key, turn, is_last=place == len(found) and unsure[-1] is past[-1])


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
    if not turn and past.reply and (answered := turns.find(session, "reply_digest", text_digest(past.reply))):
        turn = answered if answered.prompt_digest == text_digest("") else None
    turn = turn or turns.add(session, key, past.turn, past.prompt, past.at)
    if past.prompt and turn.prompt_digest == text_digest(""):
        turns.set_prompt(session, turn, past.prompt, key)
    if past.reply and turn.reply_source != "hook":
        turns.set_reply(session, turn, past.reply, "transcript")
    elif not is_last:
        turns.set_due(turn, time.time())
