"""Withdrawing the turns that the user took back, with the notes that rest on them alone."""

import time

from atlaso import hosts
from atlaso.capture import episodes
from atlaso.forgetting.merges import rests_only_on
from atlaso.hosts.base.events import PastTurn
from atlaso.notes import statements
from atlaso.records import record_id, summary_client_id
from atlaso.store import Store
from atlaso.store.sessions import Origin, Session
from atlaso.store.turns import Turn

_TURNS_AT_ONCE = 15  # so that their ids fit in one request, however long their plans


class Tally:
    """Counts which of a chat's turns stand and which were taken back. It holds no text."""

    def __init__(self, rewound: dict[str, str | None] | None = None) -> None:
        self.rewound = rewound or {}  # by key, with the host's id
        self.standing: set[str] = set()  # keys and the host's ids

    def add(self, key: str, turn: PastTurn) -> None:
        if turn.rewound:
            self.rewound[key] = turn.turn
        else:
            self.standing |= {key, turn.turn or key}


def withdraw(store: Store, account: str, origin: Origin, tally: Tally) -> bool:
    """Returns whether anything of them was stored. It is safe to repeat."""
    session, outbox = store.sessions.find(account, origin.tool, origin.session), store.outbox(account)
    rewound = dict(tally.rewound)
    if session and hosts.load(origin.tool).DELETES_REWOUND_TURNS:
        rewound |= _deleted(store, session, tally)
    keys: list[str] = []
    was_stored = False
    with store.db.transaction():
        for key, host_id in rewound.items():
            own_id = None if host_id in tally.standing else host_id
            turn = stored_turn(store, session, key, own_id) if session else None
            # A prompt that is cancelled and sent again unchanged carries on as the same turn, under its new id.
            if key in tally.standing or (turn and turn.host_id != host_id and turn.host_id in tally.standing):
                continue
            if turn and not turn.sealed:
                store.turns.erase(turn)
                was_stored = True
            keys += {key, turn.filed_as or turn.key} if turn else {key}
        keys = [key for key in keys if not outbox.was_forgotten(episodes.id_of(origin, key))]
        for first in range(0, len(keys), _TURNS_AT_ONCE):
            some = keys[first : first + _TURNS_AT_ONCE]
            was_stored = _remove(store, account, origin, some, was_captured=was_stored) or was_stored
        if was_stored:
            summary = [record_id(summary_client_id(origin.tool, origin.session))]
            outbox.drop(summary)
            store.local_copy(account).remove(summary)
            if session:
                store.sessions.summary_changed(session, "")
                store.sessions.schedule(session, "summary_due", time.time())
    return was_stored


def _deleted(store: Store, session: Session, tally: Tally) -> dict[str, str | None]:
    """Gives the turns that the transcript has lost. Those after the last that it has may be yet to be written."""
    deleted: dict[str, str | None] = {}
    missing: dict[str, str | None] = {}
    for key, host_id in store.turns.prompted(session):
        if host_id in tally.standing:
            deleted |= missing
            missing = {}
        else:
            missing[key] = host_id
    return deleted


def stored_turn(store: Store, session: Session, key: str, host_id: str | None) -> Turn | None:
    return store.turns.find(session, "key", key) or store.turns.find(session, "host_id", host_id)


def _remove(store: Store, account: str, origin: Origin, keys: list[str], *, was_captured: bool) -> bool:
    """Does on this device what the brain will do. The brain knows more, and gives back a note that is to stay."""
    outbox, copy, chat = store.outbox(account), store.local_copy(account), (origin.tool, origin.session)
    history = [episodes.id_of(origin, key) for key in keys]
    stated = [record_id(id_) for key in keys for id_ in statements.client_ids(origin, key)]
    stated += [record_id(episodes.client_id(origin, key, "transcript")) for key in keys]
    stored = [*copy.get(history), *(each for each in outbox.of_session(*chat, "episode") if each["id"] in history)]
    history += {id_ for episode in stored for id_ in episode.get("plan", [])}
    gone = {*history, *stated}
    known = [*copy.of_session(*chat, "note"), *outbox.of_session(*chat, "note")]
    notes = [note for note in known if rests_only_on(note, gone, copy.replaced_by([note["id"]]))]
    ids = [note["id"] for note in notes]
    outbox.drop([*history, *ids])
    outbox.discard(history)
    store.backlog(account).remove(history)
    if not (was_captured or stored or notes):
        return False
    outbox.request_forget({"ids": history, "rewound": stated})
    store.sessions.outdate(account, notes)
    copy.put([{**former, "replaced_by": None} for former in copy.replaced_by(ids)])
    copy.remove([*history, *ids])
    return True
