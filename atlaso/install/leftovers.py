"""What `uninstall` leaves on the machine."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from atlaso import hosts
from atlaso.errors import AtlasoError
from atlaso.install.disk import shown
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan
from atlaso.install.rules_block import files_with_block
from atlaso.store import Store
from atlaso.store.account import saved_account


def in_config(plan: Plan, removed: Sequence[Install]) -> Iterator[str]:
    yield from (change.blocked for change in plan.changes if change.blocked)
    yield from dict.fromkeys(plan.left)
    for install in removed:
        yield from map(shown, hosts.load(install.tool).leftovers(plan.site(install)))


def elsewhere(data_folder: str) -> Iterator[str]:
    """Names what stays when the last tool has gone."""
    if os.path.isdir(data_folder):
        if os.listdir(data_folder) == ["install"]:  # it had been deleted, and `uninstall` made this again for its lock
            yield f"{shown(data_folder)}: holds no memories, and can be deleted"
        else:
            yield f"{shown(data_folder)}: your memories, settings and credentials; delete it to erase them here"
    with suppress(AtlasoError):  # a damaged data folder must not stop its removal
        account = saved_account(data_folder)
        if account and account.signed_in and not account.embedded:
            yield f"{account.server}: your memories, and this device's sign-in, which `atlaso disconnect` ends"
        if os.path.exists(os.path.join(data_folder, "outbox.db")):
            with Store(data_folder) as store:
                roots = [Path(folder.root) for folder in store.projects.folders()]
            for file in (file for root in roots for file in files_with_block(root)):
                yield f"{shown(str(file))}: the block that `atlaso rules sync` wrote"
    for model in Path(data_folder, "models").glob("*--*"):
        from huggingface_hub.constants import HF_HUB_CACHE

        cached = os.path.join(HF_HUB_CACHE, f"models--{model.name}")
        if os.path.isdir(cached):
            yield f"{shown(cached)}: the download of the embedding model"
    yield f"{shown(sys.argv[0])}: the program, installed in {shown(sys.prefix)}"
