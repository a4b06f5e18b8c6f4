"""What becomes of this device's memories when it moves to another brain or account."""

import os
import time
from collections.abc import Callable

from atlaso.records import EMBEDDED, item_of
from atlaso.store import Store, revocations
from atlaso.store.account import Account
from atlaso.system import files
from atlaso.transfer import exports
from atlaso.transfer.importer import importing


def save_last_copy(folder: str, former: Account) -> str | None:
    """Its brain is gone or no longer knows this device, so these may be the only memories left. Gives their file."""
    with Store(folder) as store:
        if former.embedded or not os.path.exists(store.local_copy(former).db.path):
            return None
        held, path = revocations.revoked_tools(folder), None
        if any(exports.everything(folder, former, held)):
            path = os.path.join(folder, f"former-account-{time.strftime('%Y%m%d-%H%M%S')}.jsonl")
            files.write(path, (f"{line}\n" for line in exports.as_json_lines(exports.everything(folder, former, held))))
        store.remove_copy(former)
    return path


def count_embedded(folder: str) -> int:
    return sum(1 for _ in exports.everything(folder, Account(EMBEDDED)))


def take_embedded(folder: str, account: Account, flush: Callable[[], object]) -> int:
    """Copies the embedded brain's memories to the account. Gives how many were new to it."""
    with importing(folder, account, flush) as importer:
        for record in exports.everything(folder, Account(EMBEDDED), revocations.revoked_tools(folder)):
            importer.add(item_of(record))
    flush()
    return importer.new
