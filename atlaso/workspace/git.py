"""The one reader of `.git`. It reads the files itself, since starting git would cost more than a hook has."""

import os
from typing import NamedTuple

from atlaso.records import TRUNKS
from atlaso.system.files import read_text

_MAX_PACKED_REFS_BYTES = 16 << 20
_PREFERRED_REMOTES = ("origin", "upstream")
_HEADS = "refs/heads/"


class ConfigValue(NamedTuple):
    name: str  # `section.name`, in lower case
    subsection: str
    value: str


class Branch(NamedTuple):
    name: str
    start: str | None = None  # the commit at which it was made
    tip: str | None = None  # its last known commit


class Repository(NamedTuple):
    root: str
    folder: str  # this working tree's own: HEAD, its log and the index
    common: str  # what all its worktrees share: configuration and refs

    @property
    def main_root(self) -> str:
        """The working tree that the others were added to, or the bare repository."""
        return os.path.dirname(self.common) if os.path.basename(self.common) == ".git" else self.common

    def identity(self) -> str:
        """It stays when the folder is moved, and differs for a copy or a new clone, even at the same path."""
        made_once = os.path.join(self.common, "description")  # an inode's number alone is soon reused
        made_at = os.stat(made_once).st_mtime_ns if os.path.exists(made_once) else 0
        return f"{os.stat(self.common).st_ino}:{made_at}"

    def remote_urls(self) -> list[str]:
        """Lists preferred remotes first, then by name, so that the order in which they were added does not matter."""
        config = read_config(os.path.join(self.common, "config"))
        remotes = [(remote, url) for name, remote, url in config if name == "remote.url" and url]
        remotes.sort(key=lambda remote: (remote[0] not in _PREFERRED_REMOTES, remote[0]))
        return [_expanded(url, config) for _, url in remotes]

    def branch(self) -> str | None:
        """Gives None on a detached HEAD, except in a rebase, which names the branch that it will move."""
        for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
            ref = read_text(os.path.join(self.folder, name)).removeprefix("ref:").strip()
            if ref.startswith(_HEADS) and ref != f"{_HEADS}.invalid":  # what HEAD holds when refs are in a reftable
                return ref.removeprefix(_HEADS)
        return None

    def trunks(self) -> list[str]:
        """Names the branches that work is merged into."""
        default = read_text(os.path.join(self.common, "refs/remotes/origin/HEAD")).strip()
        return list(dict.fromkeys(filter(None, [default.partition("refs/remotes/origin/")[2], *TRUNKS])))

    def is_side_branch(self, branch: str) -> bool:
        """Says whether it is no trunk, and there is a trunk that it could be merged into."""
        trunks = self.trunks()
        if branch in trunks:
            return False
        refs = [f"{prefix}{trunk}" for trunk in trunks for prefix in (_HEADS, "refs/remotes/origin/")]
        if any(os.path.exists(os.path.join(self.common, ref)) for ref in refs):
            return True
        packed = read_text(os.path.join(self.common, "packed-refs"), _MAX_PACKED_REFS_BYTES)
        return any(f" {ref}\n" in packed for ref in refs)

    def branch_start(self, branch: str) -> str | None:
        """Finds its last commit that is not its own work: where it was made here, or a trunk's that it took up."""
        log = read_text(os.path.join(self.common, "logs", _HEADS, branch)).splitlines()
        if not log or "\tbranch: Created from" not in log[0] or log[0].endswith(f"/{branch}"):  # or another's work
            return None
        taken_up = ("\tmerge", "\tpull", "\trebase", "\treset")
        has_no_work = all(any(how in line for how in taken_up) for line in log[1:])
        return (log[-1] if has_no_work else log[0]).split(" ")[1]

    def last_left_at(self, branch: str) -> str | None:
        """Finds the commit at which this tree last left a branch. HEAD's log keeps it when the branch is deleted."""
        log = read_text(os.path.join(self.folder, "logs", "HEAD"), _MAX_PACKED_REFS_BYTES)
        before, found, _ = log.rpartition(f"\tcheckout: moving from {branch} to ")
        return before.rpartition("\n")[2].partition(" ")[0] if found else None

    def worktree_roots(self) -> list[str]:
        """Includes those whose folder was deleted, until git prunes them."""
        folder = os.path.join(self.common, "worktrees")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        links = {name: read_text(os.path.join(folder, name, "gitdir")).strip() for name in names}
        return [os.path.normpath(os.path.join(folder, name, link, os.pardir)) for name, link in links.items() if link]

    def ignore_list(self) -> str:
        """Gives the path of the list that is not committed."""
        return os.path.join(self.common, "info", "exclude")

    def may_track(self, file_name: str) -> bool:
        """Says no only if no committed file has this name."""
        try:
            with open(os.path.join(self.folder, "index"), "rb") as index:
                return file_name.encode() in index.read()
        except FileNotFoundError:
            return False


def repository_at(root: str) -> Repository | None:
    """A worktree or submodule has a `.git` file that points to its folder."""
    folder = os.path.join(root, ".git")
    if not os.path.isdir(folder):
        pointer = read_text(folder)
        if pointer.startswith("gitdir:"):
            folder = os.path.join(root, pointer.removeprefix("gitdir:").strip())
        elif os.path.isfile(os.path.join(root, "HEAD")):
            folder = root  # a bare repository
        if not os.path.isdir(folder):
            return None
    folder = os.path.realpath(folder)
    common = read_text(os.path.join(folder, "commondir")).strip()
    return Repository(root, folder, os.path.realpath(os.path.join(folder, common)) if common else folder)


def read_config(path: str) -> list[ConfigValue]:
    values = []
    section = subsection = ""
    for line in map(str.strip, read_text(path).split("\n")):
        if line.startswith("["):
            header, _, line = line[1:].partition("]")
            section, _, subsection = header.strip().partition(" ")
        name, equals, value = line.partition("=")
        if equals:
            value = value.strip()
            value = value.split('"')[1] if value.startswith('"') else value.split("#")[0].split(";")[0].strip()
            values.append(ConfigValue(f"{section}.{name.strip()}".lower(), subsection.strip(' "'), value))
    return values


def _expanded(url: str, config: list[ConfigValue]) -> str:
    """Spells out a shorthand such as `gh:me/app`. Rewrites of full addresses, as to a mirror, are not followed."""
    if "://" in url or "@" in url:
        return url
    for path in ("~/.gitconfig", "~/.config/git/config"):
        config = config + read_config(os.path.expanduser(path))
    bases = {short: base for name, base, short in config if name == "url.insteadof" and url.startswith(short)}
    longest = max(bases, key=len, default="")
    return bases.get(longest, "") + url.removeprefix(longest)
