"""Keeping each session's summary current, so that another chat can take up its work."""

from collections.abc import Mapping, Sequence

from atlaso.capture import episodes, items
from atlaso.domain.records import MAX_DETAIL_ENTRIES, Details, Item, Record, digest, summary_client_id
from atlaso.domain.summary import SessionDigest
from atlaso.domain.tags import UNFINISHED
from atlaso.store import Store
from atlaso.store.outbox import Outbox
from atlaso.store.sessions import Origin, Session


def rewrite_summary(store: Store, session: Session) -> None:
    """From the session's episodes, a turn that is still open included."""
    with store.db.transaction():  # so that a forget cannot come between the reading and the writing
        store.sessions.schedule(session, "summary_due", None)
        made = summary_of(session.origin, episodes.of_session(store, session.account, session.origin))
        if made and store.sessions.summary_changed(session, digest(made["text"])):
            queue_summary(store, session.account, made)


def summary_of(origin: Origin, session: Sequence[Record], by_model: Mapping[str, str] = {}) -> Item | None:
    """None for a chat that came to nothing. `by_model` is what the session writer made of it."""
    state = SessionDigest(session)
    state.improve(by_model)
    if not (text := state.text()):
        return None
    details = Details(branch=state.branch, files=state.files[-MAX_DETAIL_ENTRIES:])
    client_id, tags = summary_client_id(origin.tool, origin.session), [UNFINISHED] * state.is_unfinished
    made = items.item(origin, client_id, "summary", text, 0, tags=tags, details=details)
    return {**made, "captured_at": session[-1]["stated_at"]}


def queue_summary(store: Store, account: str, summary: Item) -> None:
    Outbox(store.db, account).add({**summary, "revision": store.journal.rising("summary")}, summary.get("tool"))
