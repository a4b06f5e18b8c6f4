"""Memories taken along to a remote brain are still in the embedded one, so a forget or an edit must reach it too."""

import os
from collections.abc import Sequence
from contextlib import suppress

from atlaso.auth import device_flow
from atlaso.daemon.brains import BrainConnector
from atlaso.errors import NotFound
from atlaso.records import EMBEDDED, MAX_FORGET
from atlaso.store import Store, erasing
from atlaso.store.account import Account
from atlaso.store.erasing import Withdrawn
from atlaso.sync.api import BrainApi
from atlaso.sync.pull import Pull


def withdraw(store: Store, brains: BrainConnector, gone: Sequence[Withdrawn]) -> None:
    former = Account(EMBEDDED)
    copy = store.local_copy(former)
    if brains.account().embedded or not os.path.exists(copy.db.path):
        return
    wanted = {each.record["id"]: each.edited_to for each in gone}
    if not (records := [r for r in copy.get(list(wanted)) if r["text"] != wanted[r["id"]]]):
        return
    http = brains.http(EMBEDDED)
    token = device_flow.wait(http, device_flow.ask(http, "forgetting")).token
    brain, forgotten = BrainApi.on_token(http, token), [r["id"] for r in records if wanted[r["id"]] is None]
    try:
        for record in records:
            if text := wanted[record["id"]]:
                with suppress(NotFound):
                    brain.edit(record["id"], text=text)
        for first in range(0, len(forgotten), MAX_FORGET):
            brain.forget({"ids": forgotten[first : first + MAX_FORGET]})
        pull = Pull(store, former, brain, lambda _: None)
        while not pull.is_offering and pull.take(pull.fetch()):
            pass
    finally:
        device_flow.revoke(http, token)
    erasing.remove(store, former, copy.get(forgotten))  # if that brain was deleted, its feed has not told of them
    erasing.erase_traces(store, former)
