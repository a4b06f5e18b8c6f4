"""Keeping each session's summary current, so that another chat can take up its work."""

from collections.abc import Mapping, Sequence

from atlaso.domain import briefing
from atlaso.domain.records import (
    MAX_DETAIL_ENTRIES,
    Details,
    Item,
    Record,
    digest,
    record_id,
    record_of,
    summary_client_id,
    timestamp,
    trusted_time,
)
from atlaso.domain.summary import FINISHED, GOAL, SessionDigest, shows_open_work, title
from atlaso.domain.tags import SCRIPT, UNFINISHED
from atlaso.domain.visibility import View
from atlaso.store import Store, revocations
from atlaso.store.account import Account
from atlaso.store.outbox import Outbox
from atlaso.store.sessions import Origin, Session

_CONSIDERED = 30  # of a project's latest summaries
_STALE_AFTER = 5  # later sessions on the same branch


def rewrite_summary(store: Store, session: Session) -> None:
    """From the session's episodes, a turn that is still open included."""
    with store.db.transaction():  # so that a forget cannot come between the reading and the writing
        store.sessions.schedule(session, "summary_due", None)
        made = _current(store, session)
        if made and store.sessions.summary_changed(session, digest(made["text"])):
            queue_summary(store, session.account, made)


def summary_of(origin: Origin, session: Sequence[Record], by_model: Mapping[str, str] = {}) -> Item | None:
    """None for a script's chat, or one that came to nothing. `by_model` is what the session writer made of it."""
    session = [episode for episode in session if SCRIPT not in episode["tags"]]
    origin = origin._replace(settings=origin.settings._replace(scripted=False))  # a script may resume a person's chat
    state = SessionDigest(session)
    state.improve(by_model)
    if not (text := state.text()):
        return None
    details = Details(branch=state.branch, files=state.files[-MAX_DETAIL_ENTRIES:])
    client_id, tags = summary_client_id(origin.tool, origin.session), [UNFINISHED] * state.is_unfinished
    made = origin.item(client_id, "summary", text, 0, tags=tags, details=details)
    return {**made, "captured_at": session[-1]["stated_at"]}


def queue_summary(store: Store, account: str, summary: Item) -> None:
    Outbox(store.db, account).add({**summary, "revision": store.journal.rising("summary")}, summary.get("tool"))


def latest(
    store: Store, account: Account, view: View, branch: str, own_session: str | None = None, tools: Sequence[str] = ()
) -> Record | None:
    """The latest work on this branch, or open work that only talk has followed. `tools` are any that the user named."""
    found = {r["id"]: r for r in store.offline(account, view).newest(["summary"], _CONSIDERED)}
    revoked = revocations.revoked_tools(store.folder)
    for session in store.sessions.latest_in(account.key, view, _CONSIDERED, unsummarised=True):
        if session.id != own_session and session.tool not in revoked and (made := _current(store, session)):
            found[record_id(made["client_id"])] = record_of(made)
    outbox = store.outbox(account)
    summaries = [r for r in found.values() if r["session"] != own_session and not outbox.was_forgotten(r["id"])]
    summaries = sorted(
        (r for r in summaries if is_on(branch, r)), key=lambda r: trusted_time(r["stated_at"]), reverse=True
    )
    summaries = [r for r in summaries if r["tool"] in tools] or summaries
    if not summaries:
        return None
    place = next((place for place in range(len(summaries)) if _is_left_open(summaries[place], summaries[:place])), 0)
    chosen = summaries[place]
    text = chosen["text"]
    if not _has_a_goal(chosen) and (before := next(filter(_has_a_goal, summaries[place:]), None)):
        text = f"{GOAL}{title(before['text'])}\n{text}"  # it only carried on from that chat
    chosen = briefing.without(store.copy(account).replaced_in(view, [chosen["session"]]), {**chosen, "text": text})
    if UNFINISHED in chosen["tags"] and chosen["text"]:
        chosen["text"] = f"Unfinished work from {chosen['tool']}.\n{chosen['text']}"
    return chosen if chosen["text"] else None


def is_on(branch: str, summary: Record) -> bool:
    return not branch or summary.get("branch", branch) == branch


def _has_a_goal(summary: Record) -> bool:
    return summary["text"].startswith((GOAL, FINISHED))


def _is_left_open(summary: Record, later: Sequence[Record]) -> bool:
    """Unless a later chat took it up or did work of its own, or so much has happened since that nobody will."""
    has_moved_on = any("files" in other or not _has_a_goal(other) for other in later) or len(later) >= _STALE_AFTER
    return "files" in summary and shows_open_work(summary["text"]) and not has_moved_on


def _current(store: Store, session: Session) -> Item | None:
    from atlaso.capture import episodes  # most hooks can do without it

    made = summary_of(session.origin, episodes.of_session(store, session.account, session.origin))
    return made and {**made, "captured_at": timestamp(session.seen_at)}
