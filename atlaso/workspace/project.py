"""Which project a folder, a remote's address or a typed name stands for."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from atlaso.errors import BadInput
from atlaso.records import NO_PROJECT, one_line
from atlaso.system import paths
from atlaso.system.files import read_text
from atlaso.workspace.git import Repository, repository_at

MAX_KEY = 150

_REPOSITORY_MARKS = (".git", ".hg", ".jj", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile", "composer.json")
_MAX_CLONE_HOPS = 8
# Hosts that serve the same repositories over SSH under a second name.
_SAME_HOST = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}
_MAX_INCLUDE_DEPTH = 3


class Site(NamedTuple):
    """What a folder's surroundings say of it, read once."""

    root: str  # empty for another system's path
    repository: Repository | None
    key: str


def site_of(workspace: str | None) -> Site | None:
    """Gives None without an absolute path."""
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
    """Gives the git remote in normal form, else the root's name and a hash of its path."""
    site = site_of(workspace)
    return site.key if site else None


def project_root(folder: str) -> str:
    """Finds the top of the working tree, else the nearest folder with a manifest, else gives `folder` itself."""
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
    site = site_of(workspace)
    return site.repository if site else None


def remote_key(url: str, *, follow_ssh_alias: bool = True) -> str | None:
    """Gives the key of every clone of that address, or None for a path on this machine."""
    remote = _normal_remote(url, follow_ssh_alias)
    return _shortened(_printable(remote)) if remote else None


def package_of(root: str, path: str) -> str | None:
    """Finds the nearest folder with a manifest at or above `path`, from the root, unless that is the root itself."""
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
    """Makes it fit for a tag, a header and a terminal."""
    return re.sub(r"[^\w./:~+\[\]-]+", "-", name)


def _digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def project_named(typed: str, known: Collection[str]) -> str:
    """Takes a known key, the end of one such as `shop`, a folder, or a remote's address, and nothing else."""
    typed = typed.strip()
    if typed in known:
        return typed
    name = re.escape(typed.strip("/").removesuffix(".git"))
    found = {key for key in known if name and re.search(rf"(?i)(?:^|/){name}(?:-[\da-f]{{12}})?$", key)}
    folder = os.path.abspath(os.path.expanduser(typed))
    if typed and os.path.isdir(folder):
        found.add(site_at(project_root(folder)).key)
    elif (remote := remote_key(typed)) and remote in known:
        found.add(remote)
    if len(found) > 1:
        raise BadInput(f"{typed!r} could be {' or '.join(sorted(found))}; give the whole key, or the folder's path")
    if not found:
        raise BadInput(f"{typed!r} is no project that is known here; give its folder, or a key from `atlaso projects`")
    return found.pop()


def short_project(key: str) -> str:
    """Leaves out the host, which most of a person's projects share."""
    host, _, rest = key.partition("/")
    return rest if rest and "." in host else key


def checked_new_name(typed: str, source: str, taken: Mapping[str, str]) -> str:
    """Refuses a name that reads like another project's. `taken` gives the project of each present and former key.

    A former key stays taken because folders still have it, and their chats would go to the renamed project.
    """
    name = one_line(typed)
    if not 0 < len(name) <= MAX_KEY:
        raise BadInput(f"the new name must have 1 to {MAX_KEY} characters")
    if name == source:
        raise BadInput(f"the project has the name {name} already")
    if name.casefold() in ("personal", "no project", NO_PROJECT, "*", "."):
        raise BadInput(f"the name {name} has a meaning of its own here; choose another")
    for key, project in taken.items():
        is_alike = key == project and short_project(key).casefold() == short_project(name).casefold()
        if project != source and (is_alike or key == name):
            clash = f"there is a project {key} already" if is_alike else f"that was the name of the project {project}"
            raise BadInput(f"{clash}; choose another name, or merge the two")
    return name


def _normal_remote(url: str, follow_ssh_alias: bool) -> str | None:
    """Gives `host/path` in lower case, without scheme, credentials, port or `.git`."""
    scheme, is_url, rest = url.lower().partition("://")
    if is_url and scheme != "file":
        # A password may hold an unescaped slash, so all before the last @ goes.
        host, _, path = rest.rpartition("@")[2].partition("/")
        host = host[: host.index("]") + 1] if "]" in host else host.partition(":")[0]
    elif not is_url and ":" in url.partition("/")[0] and url[1:3] not in (":/", ":\\"):
        host, _, path = url.lower().rpartition("@")[2].partition(":")
    else:
        return None
    if follow_ssh_alias and (not is_url or "ssh" in scheme):
        host = _behind_ssh_alias(host)
    host = _SAME_HOST.get(host, host).removeprefix("www.")
    parts = [part for part in path.partition("?")[0].partition("#")[0].split("/") if part not in ("", "~")]
    if host == "dev.azure.com":
        parts = [part for place, part in enumerate(parts) if part != "_git" and (place, part) != (0, "v3")]
    return "/".join([host, *parts]).removesuffix(".git").rstrip("/")


def _behind_ssh_alias(host: str) -> str:
    """`github-work` is a name on one machine. `git.example.com` is everybody's, even if ssh is sent to an address."""
    patterns = ["*"]
    for keyword, values in _ssh_config(os.path.expanduser("~/.ssh/config"), _MAX_INCLUDE_DEPTH):
        if keyword in ("host", "match"):
            patterns = values if keyword == "host" else []
        elif keyword == "hostname" and values and _matches(host, patterns):
            target = values[0].lower().replace("%h", host)
            target = _SAME_HOST.get(target, target)
            is_private_name = "." not in host or target.partition(".")[0] in host.replace("-", ".").split(".")
            return target if is_private_name and not target.replace(".", "").isdigit() else host
    return host


def _matches(host: str, patterns: list[str]) -> bool:
    from fnmatch import fnmatchcase

    matching = [pattern for pattern in patterns if fnmatchcase(host, pattern.lower().removeprefix("!"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _ssh_config(path: str, depth: int) -> list[tuple[str, list[str]]]:
    entries = []
    for line in read_text(path).splitlines():
        keyword, *values = line.partition("#")[0].replace("=", " ", 1).replace('"', "").split() or [""]
        if keyword.lower() != "include":
            entries.append((keyword.lower(), values))
        elif depth:
            from glob import glob

            for pattern in values:
                for included in sorted(glob(os.path.join(os.path.dirname(path), os.path.expanduser(pattern)))):
                    entries += _ssh_config(included, depth - 1)
    return entries
