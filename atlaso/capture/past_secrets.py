"""Learning the secrets that tools showed an agent in turns which only a transcript reports."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from atlaso.hosts.base.events import PastTurn
from atlaso.hosts.base.sidechains import shown_to_subagents
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.scrubbing.echoes import Echoes
from atlaso.store import Store
from atlaso.store.sessions import Session
from atlaso.store.turns import text_digest


def learning(turns: Iterable[PastTurn], echoes: Echoes, patterns: Sequence[str]) -> Iterator[PastTurn]:
    """Passes each turn on once its secrets are known. A turn that is never stored is still before the agent."""
    for turn in turns:
        echoes.learn_from_tools(turn.shown, patterns)
        yield turn


def learn_from_tail(store: Store, session: Session, path: str, start: int, past: Sequence[PastTurn]) -> None:
    """Skips the turns whose reply is stored, since the same tail is read again after every turn."""
    patterns = session.settings.patterns

    def is_stored(reply: str) -> bool:
        return bool(store.turns.find(session, "reply_digest", text_digest(clean(reply, MAX_TURN_TEXT, patterns))))

    new = [turn for turn in past if not (turn.reply and is_stored(turn.reply))]
    if any(turn.reply for turn in new):
        session.echoes.learn_from_tools(shown_to_subagents(path, start, since=new[0].at or 0), patterns)
    session.echoes.learn_from_tools(chain.from_iterable(turn.shown for turn in new), patterns)
