"""What a prompt gets while the brain is away: recall by keyword from the local copy, on the sets of `recall`.

Usage: python -m benchmarks.local_copy
"""

import tempfile

from atlaso.recall.eligibility import Situation
from atlaso.records import record_from
from atlaso.records.visibility import View
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from benchmarks.recall import SETS, answers, figures
from benchmarks.retrieval_rig import Rig, open_rig


class Copied(Rig):
    """The brain stores and replaces notes; a copy of the outcome answers."""

    def __init__(self, rig, store):
        super().__init__(rig.database, rig.retrieval)
        self._store = store

    def store(self, user, items):
        super().store(user, items)
        self._store.local_copy(Account(user)).put(record_from(row, row["details"]) for row in self.rows(user).values())

    def given(self, user, prompt, project, **_):
        offline = LocalRecall(self._store, Account(user), View(None, project))
        return offline.for_prompt(prompt, Situation(), (), Settings.recall_limit.default).given


def main():
    with open_rig("none") as rig, tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        for name in SETS:
            found = figures(answers(Copied(rig, store), name))
            print(f"{name}:", ", ".join(f"{label} {round(value, 2):g}" for label, value in found.items()))


if __name__ == "__main__":
    main()
