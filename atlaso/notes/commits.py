"""Notes from a repository's commits: all at once by an import, and from then on as they reach its trunk."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from atlaso.notes import commit_messages
from atlaso.notes.imported import Fact, item_of
from atlaso.records import COMMIT, Details, Item, record_id
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.workspace import commits
from atlaso.workspace.git import Repository
from atlaso.workspace.git_program import GitFailed

MOST_COMMITS = 10_000  # the latest
FEW_FILES = 8  # a note cannot be about each file of a sweeping change
_IN_AN_ID = 600  # characters. The ids of stored and of forgotten notes follow from a wording of this length.
_READ_AGAIN = 20  # commits, in case the latest were rewritten


class History:
    def __init__(self, store: Store, account: Account, repository: Repository, project: str) -> None:
        self._store, self._account, self._repository, self._project = store, account, repository, project
        self._root = repository.root
        self._mark = f"commits:{account.key}:{repository.main_root}"  # how many have been read; 0 if none will be

    @cached_property
    def _tip(self) -> str:
        return commits.trunk_of(self._repository)

    @cached_property
    def size(self) -> int:
        return commits.count(self._root, self._tip) if self._tip else 0

    def is_followed(self) -> bool:
        return bool(self._store.journal.mark(self._mark))

    def follow(self, wanted: bool) -> None:
        self._store.journal.add(self._mark, (self.size if wanted else 0) - self._read_so_far())

    def queue_later_commits(self, settings: Settings) -> bool:
        """Whether any was new."""
        if (unread := self.size - self._read_so_far()) == 0 or not self.size or not settings.auto_capture:
            return False
        settings.require_privacy()
        outbox, most = self._store.outbox(self._account), min(max(unread, 0) + _READ_AGAIN, MOST_COMMITS)
        fresh = [item for item in self.items(settings, most) if not self._is_stored(item)]
        with self._store.db.transaction():
            added = [outbox.add(item, None, bulk=True) for item in fresh]
            self.follow(True)
        return any(added)

    def items(
        self, settings: Settings, most: int = MOST_COMMITS, on_read: Callable[[], object] = lambda: None
    ) -> Iterator[Item]:
        """Oldest first. Left out are commits that were reverted, and those whose files are all gone."""
        found, reverted = [], set[str]()
        for commit in commits.latest(self._root, self._tip, most):
            on_read()
            if commit.hash[:7] not in reverted and not commit.author.endswith("[bot]"):
                reverted.update(hash_[:7].lower() for hash_ in commit_messages.reverted_by(commit.body))
                found += [(commit, text)] if (text := _text(commit)) else []
        touched = commits.files_of(self._root, (commit.hash for commit, _ in found))
        present = commits.files_at(self._root, self._tip) if found else set()
        for commit, text in reversed(found):
            files = [path for path in touched.get(commit.hash, []) if path in present]
            if (files or not touched.get(commit.hash)) and (item := self._item(commit, text, files, settings)):
                if undone := list(self._undone_by(commit, settings)):
                    item["replaces"] = undone
                yield item

    def _item(self, commit: commits.Commit, text: str, files: list[str], settings: Settings) -> Item | None:
        details = Details(
            type="gotcha" if commit_messages.is_revert(commit.subject) else "decision",
            files=files if len(files) <= FEW_FILES else [],
        )
        return item_of(Fact(text, commit.at, details, self._project, (COMMIT,), _text(commit, _IN_AN_ID)), settings)

    def _undone_by(self, revert: commits.Commit, settings: Settings) -> Iterator[str]:
        """The ids of the stored notes whose commits it reverts."""
        for hash_ in commit_messages.reverted_by(revert.body)[:FEW_FILES]:
            with suppress(GitFailed):  # it was never in this clone
                for commit in commits.latest(self._root, hash_, 1):
                    if (item := self._item(commit, _text(commit), [], settings)) and self._is_stored(item):
                        yield record_id(item["client_id"])

    def _is_stored(self, item: Item) -> bool:
        return bool(self._store.local_copy(self._account).get([record_id(item["client_id"])]))

    def _read_so_far(self) -> int:
        return int(self._store.journal.mark(self._mark) or 0)


def _text(commit: commits.Commit, longest: int = commit_messages.MAX_NOTE) -> str:
    note = commit_messages.note_of(commit.subject, commit.body, longest)
    return note and f"{note} ({commit.hash[:8]})"
