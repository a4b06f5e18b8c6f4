"""The facts that `status` and `doctor` show. With no daemon running, they come from the data folder alone."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from atlaso import __version__
from atlaso.errors import AtlasoError
from atlaso.notes.writer import choice
from atlaso.records import EMBEDDED, TOOLS, timestamp
from atlaso.settings import Settings
from atlaso.store import Store, pauses, revocations
from atlaso.store.account import VERSION, Account, account_for, read_auth, saved_account
from atlaso.system import files, sqlite

Report = dict[str, Any]
_TIMES = {"last_seen": "seen", "last_capture": "capture", "last_upload": "upload"}
_HELD_SECONDS = 1


def without_daemon(settings: Settings) -> Report:
    with Store(settings.folder) as store:
        return report(store, settings, None)


def held_locks(folder: str) -> list[str]:
    """Tells of each database that a process other than the daemon keeps locked."""
    with Store(folder, _HELD_SECONDS) as store:
        copy = store.local_copy(saved_account(folder) or Account(EMBEDDED))
        held = [db.path for db in (store.db, copy.db) if os.path.exists(db.path) and db.is_held(_HELD_SECONDS)]
    holders = {path: sqlite.lock_holder_of(path) for path in held}
    return [sqlite.describe_lock(path, who) for path, who in holders.items() if not (who and who.is_daemon)]


def report(store: Store, settings: Settings, ask_brain: Callable[[], Report] | None) -> Report:
    """`ask_brain` gives the brain's health, and only the daemon has it."""
    folder, health, troubles = store.folder, {}, []
    try:
        if account_for(settings).signed_in and ask_brain:
            health = ask_brain()
    except AtlasoError as trouble:
        troubles.append(str(trouble))
    # Read only now, since the brain's answer may have signed this device out.
    account, auth = saved_account(folder) or Account(settings.server or EMBEDDED), read_auth(folder) or {}
    marks, faults, outbox = store.journal.marks(), store.journal.faults(), store.outbox(account)
    backlog, refusals = outbox.backlog(), outbox.refusals()
    if health or troubles or not account.signed_in:  # just now is better than what was last recorded
        faults.pop("brain", None)
    if health:
        faults.pop("protocol", None)
    if not (account.signed_in or troubles or faults.keys() & {"signed-out", "approve"}):
        troubles.append(f"this device is not signed in; run `atlaso {'connect' if auth else 'setup'}`")
    memories = health["deposit_count"] if "deposit_count" in health else _copied(store, account, troubles)
    in_use = {f"writer:{name}" for name in choice.by_tool(settings).values()}
    troubles += [text for name, text in faults.items() if name in in_use or not name.startswith("writer:")]
    if refusals:
        refused = f"{len(refusals):,} item" + "s" * (len(refusals) > 1)
        troubles.append(f"the brain refused {refused} ({refusals[-1]['reason']}); `atlaso sync --retry` tries again")
    embedding = _embedding(settings, account, health.get("embedding"))
    if embedding and embedding["state"] == "damaged":
        troubles.append(f"the files of the model {embedding['model']} are damaged; `atlaso setup` fetches them again")
    return {
        "version": __version__,
        "folder": folder,
        "server": account.server,
        "account": None if account.embedded else health.get("name") or auth.get("name") or None,
        "signed_in": account.signed_in,
        "tokens": "file" if "token" in auth else "keyring" if "fingerprint" in auth else None,
        "daemon": bool(ask_brain),
        "brain_answered": bool(health),
        "memories": memories,
        "unindexed": health.get("pending", 0),
        "embedding": embedding,
        "backlog": sum(backlog.values()),
        "writer": _writer(store, settings, account),
        "set_aside": refusals,
        "held_back": sum(backlog.values()) if "protocol" in faults else 0,
        "dropped": int(marks.get("dropped", 0)),
        "following": sorted({followed.tool for followed in store.followed(account).all()}),
        "paused": pauses.read(folder)._asdict(),
        "tools": {tool: _tool(folder, tool, account, marks) | {"backlog": backlog.get(tool, 0)} for tool in TOOLS},
        "problems": list(dict.fromkeys([*settings.warnings, *troubles])),
    }


def _writer(store: Store, settings: Settings, account: Account) -> Report:
    chosen, log = choice.by_tool(settings), store.writer_log(account)
    use = log.use_today()
    backlog = store.backlog(account)
    waiting = [chat for chat in backlog.chats() if chat.tool in chosen]
    too_old = [chat for chat in backlog.chats(until=backlog.read_unasked_since()) if chat.tool in chosen]
    own = [tool for tool, its in choice.allowed_tools(settings).items() if its.writer == "own"]
    on_request = Counter(chat.tool for chat in backlog.chats() if chat.tool in own and chat.tool not in chosen)
    return {
        "setting": settings.writer,
        "tools": chosen,
        "backlog": sum(chat.episodes for chat in waiting),
        "chats": len(waiting),
        "chats_for_sync": len(too_old),  # the writer does not read these unasked
        "chats_on_request": dict(on_request),  # by tool, for those with no model in the background
        "calls_today": use.calls,
        "tokens_today": use.tokens,
        "daily_calls": settings.writer_daily_calls,
        "daily_tokens": settings.writer_daily_tokens,
        "refused": log.refusals(),
    }


def _copied(store: Store, account: Account, troubles: list[str]) -> int:
    try:
        return store.local_copy(account).count()
    except AtlasoError as trouble:
        troubles.append(str(trouble))
        return 0


def _tool(folder: str, tool: str, account: Account, marks: dict[str, float]) -> Report:
    try:
        fields = files.read_json(os.path.join(folder, "tools", f"{tool}.json"), VERSION) or {}
    except AtlasoError:
        fields = {}
    if revocations.is_revoked(folder, tool):
        credential = "revoked"
    elif not account.signed_in:
        credential = "none"
    else:
        credential = "own" if fields.get("device_id") == account.device_id else "shared"
    times = {field: marks.get(f"{mark}:{tool}") for field, mark in _TIMES.items()}
    return {"credential": credential} | {field: timestamp(at) if at else None for field, at in times.items()}


def _embedding(settings: Settings, account: Account, reported: Report | None) -> Report | None:
    """A brain says only that its model is missing. The embedded one's files tell why."""
    if not account.embedded or (reported and reported["state"] != "missing"):
        return reported
    from atlaso.brain.download import condition

    name = settings.embedding_model
    state = condition(name, os.path.join(settings.folder, "models"))
    return reported if reported and state == "ready" else {"model": name, "state": state}
