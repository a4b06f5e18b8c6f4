"""Keeping each session's summary current, so that another chat can take up its work."""

from collections.abc import Mapping, Sequence

from atlaso.recall import handoff
from atlaso.recall.summary import SessionDigest
from atlaso.records import (
    MAX_DETAIL_ENTRIES,
    SCRIPT,
    UNFINISHED,
    Details,
    Item,
    Record,
    digest,
    record_id,
    record_of,
    summary_client_id,
    timestamp,
)
from atlaso.records.visibility import View
from atlaso.store import Store, revocations
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from atlaso.store.sessions import Origin, Session


def rewrite_summary(store: Store, session: Session) -> None:
    """Queues a summary of the session's episodes, a turn that is still open included, if it has changed."""
    with store.db.transaction():  # so that a forget cannot come between the reading and the writing
        store.sessions.schedule(session, "summary_due", None)
        made = _current(store, session)
        if made and store.sessions.summary_changed(session, digest(made["text"])):
            queue_summary(store, session.account, made)


def summary_of(origin: Origin, session: Sequence[Record], by_model: Mapping[str, str] = {}) -> Item | None:
    """Gives None for a script's chat, or one that came to nothing. `by_model` is the session writer's summary."""
    session = [episode for episode in session if SCRIPT not in episode["tags"]]
    origin = origin._replace(settings=origin.settings._replace(scripted=False))  # a script may resume a person's chat
    state = SessionDigest(session, by_model)
    if not (text := state.text()):
        return None
    details = Details(branch=state.branch, files=state.files[-MAX_DETAIL_ENTRIES:])
    tags = [UNFINISHED] if state.is_unfinished else []
    made = origin.item(summary_client_id(origin.tool, origin.session), "summary", text, 0, tags=tags, details=details)
    return {**made, "captured_at": session[-1]["stated_at"]}


def queue_summary(store: Store, account: str, summary: Item) -> None:
    """The new summary keeps the mark of how far the session writer has read."""
    outbox, chat = store.outbox(account), (summary.get("tool") or "", summary.get("session") or "")
    former = [*store.local_copy(account).of_session(*chat, "summary"), *outbox.of_session(*chat, "summary")]
    revised: Item = {**summary, "revision": store.journal.rising("summary")}
    read_until = max([summary.get("read_until", ""), *(record.get("read_until", "") for record in former)])
    if read_until:
        revised["read_until"] = read_until
    outbox.add(revised, summary.get("tool"))


def latest(
    store: Store, account: Account, view: View, branch: str, own_session: str | None = None, tools: Sequence[str] = ()
) -> Record | None:
    """Gives the handoff, from the summaries that are stored and those of the chats that have moved on since."""
    found = {r["id"]: r for r in LocalRecall(store, account, view).newest(["summary"], handoff.CONSIDERED)}
    revoked = revocations.revoked_tools(store.folder)
    for session in store.sessions.latest_in(account.key, view, handoff.CONSIDERED, unsummarised=True):
        if session.id != own_session and session.tool not in revoked and (made := _current(store, session)):
            found[record_id(made["client_id"])] = record_of(made)
    outbox = store.outbox(account)
    summaries = [r for r in found.values() if r["session"] != own_session and not outbox.was_forgotten(r["id"])]
    if not summaries:
        return None
    untrue = store.local_copy(account).replaced_in(view, [summary["session"] for summary in summaries])
    return handoff.choose(summaries, branch, untrue, tools)


def _current(store: Store, session: Session) -> Item | None:
    from atlaso.capture import episodes  # most hooks can do without it

    made = summary_of(session.origin, episodes.of_session(store, session.account, session.origin))
    return made and {**made, "captured_at": timestamp(session.seen_at)}
