"""Which project a folder belongs to, going by the folder alone."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from atlaso.system import paths
from atlaso.workspace.git import Repository, repository_at
from atlaso.workspace.remotes import normal_remote

MAX_KEY = 150

_REPOSITORY_MARKS = (".git", ".hg", ".jj", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile", "composer.json")
_MAX_CLONE_HOPS = 8


class Site(NamedTuple):
    """What a folder's surroundings say of it, read once."""

    root: str  # empty for another system's path
    repository: Repository | None
    key: str


def site_of(workspace: str | None) -> Site | None:
    """None without an absolute path."""
    if not workspace or "\0" in workspace:
        return None
    if os.path.isabs(workspace):
        return site_at(project_root(workspace))
    if workspace[1:3] in (":\\", ":/"):  # from a Windows host, seen under WSL or in an imported transcript
        return Site("", None, _shortened(_local_key(workspace.replace("\\", "/").rstrip("/").lower())))
    return None


def site_at(root: str) -> Site:
    """Takes the folder for a root, whatever lies above it."""
    repository = repository_at(root)
    return Site(root, repository, _shortened(_key_of(root, repository, _MAX_CLONE_HOPS)))


def window_key(projects: Iterable[str]) -> str:
    """Gives the key of what belongs to these projects together, and to none of them alone."""
    keys = sorted(set(projects))
    names = "+".join(re.sub(r"-[\da-f]{12}$", "", key.rpartition("/")[2]) for key in keys)
    return _shortened(f"{names}-{_digest(' '.join(keys))}")


def project_key(workspace: str | None) -> str | None:
    """The git remote in normal form, else the root's name and a hash of its path."""
    return site.key if (site := site_of(workspace)) else None


def project_root(folder: str) -> str:
    """The top of the working tree; outside a repository, the nearest folder with a manifest, or `folder` itself."""
    try:
        folder = paths.real(folder)
    except ValueError:  # no file can have this name
        return folder
    # A dotfiles repository or a stray package.json at home must not make one project of everything below it.
    shared = paths.shared_folders()
    candidates = []
    above = folder
    while above not in shared and above not in candidates:
        if _holds(above, _REPOSITORY_MARKS):
            return above
        candidates.append(above)
        above = os.path.dirname(above)
    return next((candidate for candidate in candidates if _holds(candidate, _MANIFESTS)), folder)


def repository_of(workspace: str | None) -> Repository | None:
    is_path = workspace and "\0" not in workspace and os.path.isabs(workspace)
    return repository_at(project_root(workspace)) if workspace and is_path else None


def remote_key(url: str, *, follow_ssh_alias: bool = True) -> str | None:
    """The key of every clone of that address. None for a path on this machine."""
    remote = normal_remote(url, follow_ssh_alias=follow_ssh_alias)
    return _shortened(_printable(remote)) if remote else None


def package_of(root: str, path: str) -> str | None:
    """The nearest folder with a manifest at or above `path`, from the root. None if that is the root itself."""
    parts = os.path.relpath(os.path.join(root, path), root).split(os.sep)
    while parts and parts[0] not in (os.curdir, os.pardir):
        if _holds(os.path.join(root, *parts), _MANIFESTS):
            return "/".join(parts)
        parts.pop()
    return None


def _holds(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _key_of(root: str, repository: Repository | None, hops: int) -> str:
    if not repository:
        return _local_key(root)
    urls = repository.remote_urls()
    if not urls or not hops:
        return _local_key(repository.main_root)
    if key := remote_key(urls[0]):
        return key
    # A clone of a folder on this machine is that folder's project.
    source = paths.real(os.path.join(repository.main_root, os.path.expanduser(urls[0].removeprefix("file://"))))
    source = os.path.dirname(source) if os.path.basename(source) == ".git" else source
    return _key_of(source, repository_at(source), hops - 1)


def _shortened(key: str) -> str:
    return key if len(key) <= MAX_KEY else f"{key[: MAX_KEY - 13]}-{_digest(key)}"


def _local_key(root: str) -> str:
    return f"{_printable(os.path.basename(root).removesuffix('.git')) or 'root'}-{_digest(paths.as_in_wsl(root))}"


def _printable(name: str) -> str:
    """Fit for a tag, a header and a terminal."""
    if all(character.isalnum() or character in "-_./" for character in name):
        return name
    return re.sub(r"[^\w./:~+\[\]-]+", "-", name)


def _digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
