"""Which commits revert or reapply which others, by the hash, the pull request or the subject that they name."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from atlaso.workspace import commits
from atlaso.workspace.commits import Commit

_SHORTEST_START = 30  # characters; a shorter start of a subject could be that of many
_NUMBERS_AT_END = r"(?: *\((?:#\d+|backport [^)]*)\))+$"
_OPENING = r"(?i)(?:\[[^\]]*\] ?|[\w./()-]+: )??(?:revert(?:s|ed)?|(?P<again>re-?(?:apply|land)))(?:\([^)]*\))?!?:? +"
# In a body it must open a line, or "we may have to revert #41" would count.
_REVERTS = r"(?im)^[-* ]*(?:this (?:\w+ )?(?<!partly )(?<!partially ))?revert(?:s|ed)?:? +(.+)"
_HASH = r"(?:commit )?([0-9a-f]{7,64})\b"
_REQUEST = r"(?:pr|(?:pull|merge) request)? ?(?:\S*/([\w.-]+))?(?:[#!]|/pull/|/-/merge_requests/|(?<=pr)|(?<=pr ))(\d+)"


def named_subject(subject: str) -> str:
    """Gives what follows "Revert" or "Reapply", without its quotation marks, or "" for any other subject."""
    opening = re.match(_OPENING, subject)
    rest = subject[opening.end() :] if opening else ""
    quoted = re.fullmatch(r"""["“'](.+)["”'](?: *\([^"]*)?\.?""", rest)
    if quoted:
        return quoted[1]
    rest = re.sub(r" \(#\d+\)$", "", rest)
    was_cut_short = rest.startswith('"') and rest.count('"') == 1
    return rest[1:].rstrip("…") + "…" if was_cut_short else rest


def may_undo(commit: Commit) -> bool:
    return bool(named_subject(commit.subject) or re.search(_REVERTS, commit.body))


class Reverts:
    """A change and the commits that revert or reapply it form a chain, of which only the last still holds."""

    def __init__(self, root: str, tip: str, project: str, oldest_first: Sequence[Commit]) -> None:
        self._root, self._tip, self._commits = root, tip, oldest_first
        self._own_names = {"", project.rpartition("/")[2].lower(), os.path.basename(root).lower()}
        self._earlier: dict[str, Commit] = {}  # the latest so far, by each name that a revert may give it
        self._chains: dict[Commit, list[Commit]] = defaultdict(list)
        self._effects: dict[Commit, dict[Commit, bool]] = {}  # whether each change stands after that commit
        for commit in oldest_first:
            if may_undo(commit):
                self._effects[commit] = self._effects_of(commit)
            for change in self._effects.get(commit, ()):
                self._chains[change].append(commit)
            self._earlier.update(dict.fromkeys(_names(commit), commit))
        self.overtaken = {commit for change, chain in self._chains.items() for commit in (change, *chain[:-1])}

    def changes(self, commit: Commit, *, restored: bool) -> list[Commit]:
        """Gives the changes that a commit brings back, or else those that it takes out."""
        return [change for change, stands in self._effects.get(commit, {}).items() if stands is restored]

    def overtaken_by(self, commit: Commit) -> list[Commit]:
        chains = ((change, *self._chains[change]) for change in self._effects.get(commit, ()))
        return list(dict.fromkeys(earlier for chain in chains for earlier in chain[: chain.index(commit)]))

    def _effects_of(self, commit: Commit) -> dict[Commit, bool]:
        """Takes the surest name that is found. A hash is not, if the commit was rebased or squashed on its way."""
        subject, opening = named_subject(commit.subject), re.match(_OPENING, commit.subject)
        if re.search(r"(?i)\bpart(?:ly|ial|ially)\b", commit.subject.replace(subject, "")):
            return {}
        reapplies = bool(opening and opening["again"])
        claims = [*re.findall(_REVERTS, commit.body), "" if reapplies else subject]
        listed = [part for claim in claims for part in _listed(claim.lower())]
        hashes = [found[1][:7] for part in listed if (found := re.match(_HASH, part))]
        requests = [found for part in listed if (found := re.match(_REQUEST, part))]
        numbers = [f"#{found[2]}" for found in requests if (found[1] or "") in self._own_names]
        reverted = self._named(hashes, commit) or self._named(numbers, commit)
        if reverted or not subject:
            return {change: not stood for change, stood in self._combined(reverted).items()}
        in_subject = re.findall(r"\((#\d+)\)$", subject)
        named = self._combined(self._named(in_subject, commit) or self._named([_by_subject(subject)], commit))
        if reapplies:
            return {change: stood for change, stood in named.items() if change in self._chains}
        return {change: not stood for change, stood in named.items()}

    def _combined(self, targets: Sequence[Commit]) -> dict[Commit, bool]:
        each = (self._effects.get(target) or {target: True} for target in targets)
        return {change: stands for effects in each for change, stands in effects.items()}

    def _named(self, names: Sequence[str], revert: Commit) -> list[Commit]:
        found = []
        for name in names:
            if "…" in name:  # GitHub cuts a long subject short
                start = name.partition("…")[0].partition(" (#")[0].rstrip(" (")
                alike = [commit for known, commit in self._earlier.items() if known.startswith(start)]
                found += sorted(alike, key=self._commits.index)[-1:] if len(start) > _SHORTEST_START else []
            elif name in self._earlier:
                found.append(self._earlier[name])
            elif merge := next((merge for merge in self._merges.get(name, ()) if merge.at <= revert.at), None):
                merged = (hash_[:7] for hash_ in commits.merged_by(self._root, merge.hash))
                found += [self._earlier[hash_] for hash_ in merged if hash_ in self._earlier]
        return found

    @cached_property
    def _merges(self) -> dict[str, list[Commit]]:
        """Gives the merges of each name, newest first. The body of one opens with its pull request's title."""
        by_name = defaultdict(list)
        for merge in commits.latest(self._root, self._tip, len(self._commits), merges=True):
            for name in (*_names(merge), _by_subject(merge.body.partition("\n")[0])):
                by_name[name].append(merge)
        return by_name


def _listed(claim: str) -> list[str]:
    """Splits "#41, #42 and #43". What follows other words is only mentioned."""
    parts = re.split(r",? and |, ", claim)
    last = next((at for at, part in enumerate(parts) if len(part.split()) > 2), len(parts))
    return parts[: last + 1]


def _names(commit: Commit) -> list[str]:
    numbers = re.findall(r"\(#(\d+)\)$", commit.subject) + re.findall(r"^Merge pull request #(\d+)", commit.subject)
    numbers += re.findall(r"(?m)^See merge request \S*!(\d+)", commit.body)
    return [commit.hash[:7], _by_subject(commit.subject), *(f"#{number}" for number in numbers)]


def _by_subject(subject: str) -> str:
    return "subject " + re.sub(_NUMBERS_AT_END, "", subject).casefold().strip(". ")
