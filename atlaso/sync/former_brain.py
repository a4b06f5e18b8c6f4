"""Memories taken along to a remote brain are still in the embedded one, so a forget or an edit must reach it too."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

import httpx

from atlaso.auth import device_flow
from atlaso.errors import NotFound
from atlaso.records import EMBEDDED, MAX_FORGET
from atlaso.store import Store, erasing
from atlaso.store.account import Account
from atlaso.sync.api import BrainApi
from atlaso.sync.pull import Pull


def withdraw(
    store: Store, account: Account, gone: Sequence[erasing.Withdrawn], http_to: Callable[[str], httpx.Client]
) -> None:
    former = Account(EMBEDDED)
    copy = store.local_copy(former)
    if account.embedded or not os.path.exists(copy.db.path):
        return
    new_texts = {record["id"]: edited_to for record, edited_to in gone}
    outdated = [record["id"] for record in copy.get(list(new_texts)) if record["text"] != new_texts[record["id"]]]
    if not outdated:
        return
    forgotten = [id_ for id_ in outdated if new_texts[id_] is None]
    http = http_to(EMBEDDED)
    token = device_flow.wait(http, device_flow.ask(http, "forgetting")).token
    brain = BrainApi.on_token(http, token)
    try:
        for id_ in filter(new_texts.get, outdated):
            with suppress(NotFound):
                brain.edit(id_, text=new_texts[id_])
        for first in range(0, len(forgotten), MAX_FORGET):
            brain.forget({"ids": forgotten[first : first + MAX_FORGET]})
        pull = Pull(store, former, brain, lambda _: None)
        while not pull.is_offering and pull.take(pull.fetch()):
            pass
    finally:
        device_flow.revoke(http, token)
    erasing.remove(store, former, copy.get(forgotten))  # if that brain was deleted, its feed has not told of them
    erasing.erase_traces(store, former)
