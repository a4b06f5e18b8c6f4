"""What `llm_url` does for a tool that has no session writer: it rewords a quiet chat's summary."""

import time

from atlaso.capture import episodes, handoff
from atlaso.credentials.vault import Vault
from atlaso.daemon import llm
from atlaso.errors import Unavailable
from atlaso.notes.writer import choice, endpoint
from atlaso.recall.summary import SessionDigest, shortened
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.sessions import Origin

_AT_FIRST = 600  # seconds that it looks back
_KEPT_LINES = ("Branch: ", "To do: ", "Still failing: ")


def reword(store: Store, account: Account, settings: Settings, vault: Vault) -> bool:
    """Says whether any chat has gone quiet. Its backlog is left for the day that its tool has a writer."""
    if not endpoint.is_configured(settings) or not account.signed_in:
        return False
    since, now = store.journal.mark("summaries") or time.time() - _AT_FIRST, time.time()
    store.journal.stamp("summaries", now)
    tools = list(choice.allowed_tools(settings).keys() - choice.by_tool(settings).keys())
    quiet = store.backlog(account).gone_quiet(tools, since, now)
    for origin in quiet:
        if store.projects.paused().cover(origin.settings.project):
            continue
        try:
            _reword_one(store, account, origin, settings, vault)
        except Unavailable as failure:
            store.journal.report("llm", str(failure))
            break
        store.journal.resolve("llm")
    return bool(quiet)


def _reword_one(store: Store, account: Account, origin: Origin, settings: Settings, vault: Vault) -> None:
    """The model sees the few facts that a summary is made of, and not the chat."""
    chat = episodes.of_session(store, account.key, origin)
    if not (summary := handoff.summary_of(origin, chat)):
        return
    state = SessionDigest(chat)
    facts = {"goal": state.goal, "last request": state.request, "outcome": shortened(state.reply, 600)}
    text = llm.summarise(settings, vault, {**facts, "edits": state.files, "failures": state.failing})
    kept = [line for line in summary["text"].splitlines() if line.startswith(_KEPT_LINES)]
    with store.db.transaction():
        if SessionDigest(episodes.of_session(store, account.key, origin)).text() == summary["text"]:
            handoff.queue_summary(store, account.key, {**summary, "text": "\n".join([text, *kept])})
