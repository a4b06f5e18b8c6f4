"""Whether a hook may use the copy of a remote brain, while no daemon can say that it has just tried that brain.

The copy knows nothing of a revocation, or of a removal from a team, that came since the last pull.
"""

import time
from contextlib import suppress

from atlaso.errors import StorageError
from atlaso.store.account import Account
from atlaso.store.journal import Journal

AWAY_SECONDS = 150  # for which a failed attempt stands, which is longer than the pause between two
PATIENCE_SECONDS, _GIVEN_UP_SECONDS = 10, 3_600


def note_attempt(journal: Journal, account: Account, *, failed: bool) -> None:
    away, waiting = _marks(account)
    with suppress(StorageError):
        if failed:
            journal.stamp(away)
        for name in (waiting,) if failed else (waiting, away):
            if journal.mark(name):
                journal.release_claims(name)


def may_stand_in(journal: Journal, account: Account) -> bool:
    """Says yes if the brain was away a moment ago, or if no daemon has managed to try it since hooks began to wait."""
    away, waiting = _marks(account)
    if 0 <= time.time() - (journal.mark(away) or 0) < AWAY_SECONDS:
        return True
    waited = time.time() - (journal.mark(waiting) or 0)
    if 0 <= waited < _GIVEN_UP_SECONDS:
        return waited > PATIENCE_SECONDS
    with suppress(StorageError):
        journal.stamp(waiting)
    return False


def _marks(account: Account) -> tuple[str, str]:
    return f"brain-away:{account.key}", f"brain-awaited:{account.key}"
