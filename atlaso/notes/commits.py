"""Notes from the commits that give a reason: all at once by an import, and then as they reach the trunk."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from atlaso.language.sentences import join, shorten, split
from atlaso.notes.items import Fact, item_across_moves
from atlaso.notes.pasted import is_machine_line
from atlaso.notes.reverts import Reverts, may_undo, named_subject
from atlaso.records import COMMIT, Details, Item, digest, record_id
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.workspace import commits
from atlaso.workspace.git import Repository

MOST_COMMITS = 10_000  # the latest
FEW_FILES = 8  # a note cannot be about each file of a sweeping change
_IN_AN_ID = 600  # characters. The ids of stored and of forgotten notes follow from a wording of this length.
_MOST_REPLACED = 8  # by one note; any more are retired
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


def note_of(subject: str, body: str, longest: int = MAX_NOTE, *, as_written: bool = False) -> str:
    """Gives the subject and the sentences that explain it, or "" for a chore or a mere list of changes."""
    reverts = re.match(_QUOTED_SUBJECT, subject) if _is_revert(subject) and not as_written else None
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
        self._store, self._repository, self._project = store, repository, project
        self._outbox, self._copy = store.outbox(account), store.local_copy(account)
        self._root, self._former_keys = repository.root, store.projects.former_keys(project)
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
        fresh = [item for item in self.items(settings, most) if self._is_new(item)]
        with self._store.db.transaction():
            added = [self._outbox.add(item, None, bulk=True) for item in fresh]
            self.follow(True)
        return any(added)

    def items(
        self, settings: Settings, most: int = MOST_COMMITS, on_read: Callable[[], object] = lambda: None
    ) -> Iterator[Item]:
        """Gives the notes oldest first, but for commits that were reverted and those whose files are all gone."""
        latest = commits.latest(self._root, self._tip, most)
        must_look_back = most < MOST_COMMITS and any(map(may_undo, latest))
        known = commits.latest(self._root, self._tip, MOST_COMMITS) if must_look_back else latest
        reverts = Reverts(self._root, self._tip, self._project, known[::-1])
        found = {}
        for commit in reversed(latest):
            on_read()
            if commit not in reverts.overtaken:
                found[commit] = self._facts(commit, reverts, settings)
        touched = commits.files_of(self._root, (commit.hash for commit in found if found[commit]))
        present = commits.files_at(self._root, self._tip) if touched else set()
        for commit, facts in found.items():
            files = [path for path in touched.get(commit.hash, []) if path in present]
            for fact in facts:
                fact.details["commits"] = [commit.hash[:8]]
                fact.details["files"] = files if len(files) <= FEW_FILES else []
            items = self._items(facts, settings) if files or not touched.get(commit.hash) else []
            undone = self._notes_undone_by(commit, reverts, settings)
            if undone and items and self._is_new(items[0]):
                items[0]["replaces"], undone = [id_ for id_, _ in undone[:_MOST_REPLACED]], undone[_MOST_REPLACED:]
            yield from items
            for id_, note in undone:
                yield {**note, "client_id": digest("reverted", id_, commit.hash), "retires": id_}

    def _facts(self, commit: commits.Commit, reverts: Reverts, settings: Settings) -> list[Fact]:
        """A commit that brings changes back tells their reasons anew, as their first notes may have been replaced."""
        restored, undone = (reverts.changes(commit, restored=flag) for flag in (True, False))
        if restored:
            remark = commit.body if len(restored) == 1 else ""
            wanted = [change for change in restored if not self._was_forgotten(change, reverts, settings)]
            retold = [change._replace(hash=commit.hash, body=f"{change.body}\n\n{remark}") for change in wanted]
            texts = [_text(change) for change in retold]
            return [Fact(text, commit.at, Details(type="decision"), self._project, (COMMIT,)) for text in texts if text]
        # In `revert: bring back the footer`, the words are not those of what was tried.
        tried = named_subject(commit.subject) if commit.subject.lower().startswith('revert "') else ""
        if len(undone) == 1 and commit.subject.lower().startswith("revert"):
            tried = re.sub(r" \(#\d+\)$", "", undone[0].subject)
        text = _text(commit._replace(subject=f'Revert "{tried}"')) if tried else _text(commit, as_written=True)
        if not text or commit.author.endswith("[bot]"):
            return []
        details = Details(type="gotcha" if tried or _is_revert(commit.subject) else "decision")
        return [Fact(text, commit.at, details, self._project, (COMMIT,), _text(commit, _IN_AN_ID))]

    def _notes_undone_by(self, commit: commits.Commit, reverts: Reverts, settings: Settings) -> list[tuple[str, Item]]:
        """Gives the id and the item of each that is stored and still stands, or waits to be sent."""
        facts = [fact for earlier in reverts.overtaken_by(commit) for fact in self._facts(earlier, reverts, settings)]
        undone = []
        for item in self._items(facts, settings):
            id_ = record_id(item["client_id"])
            if any(not note["replaced_by"] for note in self._copy.get([id_])) or self._outbox.holds(id_):
                undone.append((id_, item))
        return undone

    def _was_forgotten(self, commit: commits.Commit, reverts: Reverts, settings: Settings) -> bool:
        items = self._items(self._facts(commit, reverts, settings), settings)
        return any(self._outbox.was_forgotten(record_id(item["client_id"])) for item in items)

    def _items(self, facts: list[Fact], settings: Settings) -> list[Item]:
        items = (item_across_moves(fact, settings, self._former_keys, self._is_new) for fact in facts)
        return list(filter(None, items))

    def _is_new(self, item: Item) -> bool:
        id_ = record_id(item["client_id"])
        return not (self._copy.get([id_]) or self._outbox.holds(id_) or self._outbox.was_forgotten(id_))

    def _read_so_far(self) -> int:
        return int(self._store.journal.mark(self._mark) or 0)


def _text(commit: commits.Commit, longest: int = MAX_NOTE, *, as_written: bool = False) -> str:
    note = note_of(commit.subject, commit.body, longest, as_written=as_written)
    return note and f"{note} ({commit.hash[:8]})"
