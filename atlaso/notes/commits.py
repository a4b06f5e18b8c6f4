"""Notes from the commits that give a reason: all at once by an import, and then as they reach the trunk."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from atlaso.language.sentences import join, shorten, split
from atlaso.notes.items import Fact, item_of_fact
from atlaso.notes.pasted import is_machine_line
from atlaso.records import COMMIT, Details, Item, record_id
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.workspace import commits
from atlaso.workspace.git import Repository

MOST_COMMITS = 10_000  # the latest
FEW_FILES = 8  # a note cannot be about each file of a sweeping change
_IN_AN_ID = 600  # characters. The ids of stored and of forgotten notes follow from a wording of this length.
_READ_AGAIN = 20  # commits, in case the latest were rewritten
MAX_NOTE = 1_200
LONGEST_BODY = 4_000  # characters that are read
_SHORTEST_REASON = 25

_CHORE = r"""(?ix)
    (?:chore|docs?|style|tests?|release|deps|changelog|i18n|\w+\(deps[\w-]*\))(?:\([^)]*\))?!?:(?!\ pin\b)
  | (?:\[[^\]]*\]\ ?|[\w./()-]+:\ )?
    (?: bump|merged?|wip|release|prepare\ release|(?:re)?format|lint|tidy|clean\ ?up
      | update\ (?:dependenc|deps|changelog|readme|lock|snapshot|cop(?:y)right|translation)\w* )\b
  | (?:fixup|squash|amend)! | v?\d+\.\d+\S*$ | .*\b(?:typos?|spelling|whitespace|pre-commit\ autoupdate)\b
"""
_TRAILER = r"""(?ix)
    [a-z]+(?:-[a-z]+)+:\s | (?:bug|cc|see|refs?|link|issue|fixes|closes|resolves|changelog):\s
  | (?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see|related\ to|part\ of|follow[-\ ]?up\ (?:to|of))\b[^.]{0,12}?
    (?:\#\d|https?:|[0-9a-f]{7,}\b)
  | \(cherry\ picked | this\ reverts\ commit | https?://\S+$ | .{0,4}generated\ (?:with|by) | -{3,}$
"""
_REVERTED = r"(?i)this reverts commit ([0-9a-f]{7,64})"
_QUOTED_SUBJECT = r'(?i)revert:? "?(.*?)"?(?: \(#\d+\))?$'
_REASON_IN_SUBJECT = r"\b(?:because|since|due to|so that) [^…]{15,}$"
_REASON = r"""(?ix)
    \b(?:because|since|due\ to|so|therefore|hence|otherwise|caus(?:e[sd]?|ing)|turn(?:s|ed)\ out|work\ ?around
      |the\ (?:reason|problem|issue|bug)|must|cannot|can't|(?:has|have)\ to|needs?|requires?|never|only\ works
      |(?:do|does)(?:n't|\ not)|previously|prevents?|avoids?|in\ order\ to|le(?:d|ads)\ to|result(?:ed|ing)\ in
      |would\ (?:fail|break)|broke|regression|porque|ya\ que|parce\ que|weil|потому\ что|из-за)\b | 因为|由于|ため
"""


def _is_revert(subject: str) -> bool:
    return subject.lower().startswith(("revert ", "revert:"))


def note_of(subject: str, body: str, longest: int = MAX_NOTE) -> str:
    """Gives the subject and the sentences that explain it, or "" for a chore or a mere list of changes."""
    reverts = re.match(_QUOTED_SUBJECT, subject) if _is_revert(subject) else None
    if re.match(_CHORE, reverts[1] if reverts else subject) or (reverts and _is_revert(reverts[1])):
        return ""
    paragraphs = _paragraphs(body[:LONGEST_BODY])
    said = [sentence for line in paragraphs if not is_machine_line(line) for sentence in split(line)]
    # A sentence that ends in a colon announced code or a list, which has been left out.
    whole = [sentence for sentence in said if not sentence.endswith(":")]
    reasons = [one for one in said if re.search(_REASON, one) and len(one) >= _SHORTEST_REASON and one[-1] != "?"]
    if not (reasons or reverts or re.search(_REASON_IN_SUBJECT, subject)):
        return ""
    title = shorten(f"Tried and reverted: {reverts[1]}" if reverts else re.sub(r" \(#\d+\)$", "", subject), 200)
    room, kept = longest - len(title) - 2, set[str]()
    for sentence in dict.fromkeys([*reasons[:1], *whole[:1], *reasons, *whole]):
        if len(sentence) <= room or not kept:
            kept.add(sentence)
            room -= len(sentence) + 2
    explained = shorten(join([one for one in dict.fromkeys(said) if one in kept]), longest - len(title) - 2)
    return join([title.rstrip(".") + ".", explained]).strip() if explained else title


def _paragraphs(body: str) -> list[str]:
    """Gives the paragraphs unwrapped, without trailers, code, and lists of changes."""
    paragraphs = []
    for block in re.split(r"\n\s*\n", re.sub(r"(?s)```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)", "", body)):
        lines = [line for line in block.splitlines() if line.strip() and not re.match(_TRAILER, line.strip())]
        listed = next((at for at, line in enumerate(lines) if re.match(r" *(?:[-*+•]|\d+\.) |\t|    |#+ ", line)), None)
        paragraphs.append(" ".join(line.strip() for line in lines[:listed]))
    return paragraphs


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
        return self._read_so_far() > 0

    def follow(self, wanted: bool) -> None:
        self._store.journal.add(self._mark, (self.size if wanted else 0) - self._read_so_far())

    def queue_later_commits(self, settings: Settings) -> bool:
        """Returns whether any was new."""
        unread = self.size - self._read_so_far()
        if not unread or not self.size or not settings.auto_capture:
            return False
        settings.require_privacy()
        most = min(max(unread, 0) + _READ_AGAIN, MOST_COMMITS)
        fresh = [item for item in self.items(settings, most) if not self._is_stored(item)]
        with self._store.db.transaction():
            added = [self._store.outbox(self._account).add(item, None, bulk=True) for item in fresh]
            self.follow(True)
        return any(added)

    def items(
        self, settings: Settings, most: int = MOST_COMMITS, on_read: Callable[[], object] = lambda: None
    ) -> Iterator[Item]:
        """Gives the notes oldest first, but for commits that were reverted and those whose files are all gone."""
        found, reverted = [], set[str]()
        for commit in commits.latest(self._root, self._tip, most):
            on_read()
            if commit.hash[:7] not in reverted and not commit.author.endswith("[bot]"):
                reverted.update(hash_[:7].lower() for hash_ in re.findall(_REVERTED, commit.body))
                if text := _text(commit):
                    found.append((commit, text))
        touched = commits.files_of(self._root, (commit.hash for commit, _ in found))
        present = commits.files_at(self._root, self._tip) if found else set()
        for commit, text in reversed(found):
            files = [path for path in touched.get(commit.hash, []) if path in present]
            if touched.get(commit.hash) and not files:
                continue
            if item := self._item(commit, text, files, settings):
                if undone := list(self._undone_by(commit, settings)):
                    item["replaces"] = undone
                yield item

    def _item(self, commit: commits.Commit, text: str, files: list[str], settings: Settings) -> Item | None:
        details = Details(
            type="gotcha" if _is_revert(commit.subject) else "decision",
            files=files if len(files) <= FEW_FILES else [],
        )
        return item_of_fact(
            Fact(text, commit.at, details, self._project, (COMMIT,), _text(commit, _IN_AN_ID)), settings
        )

    def _undone_by(self, revert: commits.Commit, settings: Settings) -> Iterator[str]:
        """Gives the ids of the stored notes whose commits it reverts."""
        for hash_ in re.findall(_REVERTED, revert.body)[:FEW_FILES]:
            with suppress(commits.GitFailed):  # it was never in this clone
                for commit in commits.latest(self._root, hash_, 1):
                    item = self._item(commit, _text(commit), [], settings)
                    if item and self._is_stored(item):
                        yield record_id(item["client_id"])

    def _is_stored(self, item: Item) -> bool:
        return bool(self._store.local_copy(self._account).get([record_id(item["client_id"])]))

    def _read_so_far(self) -> int:
        return int(self._store.journal.mark(self._mark) or 0)


def _text(commit: commits.Commit, longest: int = MAX_NOTE) -> str:
    note = note_of(commit.subject, commit.body, longest)
    return note and f"{note} ({commit.hash[:8]})"
