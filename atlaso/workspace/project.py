"""Which project a folder belongs to. Reads git's files directly, since starting git would cost more than a hook has."""

import os
import re

MAX_KEY = 150

_REPOSITORY_MARKS = (".git", ".hg", ".jj", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile", "composer.json")
_PREFERRED_REMOTES = ("origin", "upstream")
_MAX_CONFIG_BYTES = 1 << 20
_MAX_CLONE_HOPS = 8
# Hosts that serve the same repositories over SSH under a second name.
_SAME_HOST = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}


def project_key(workspace: str | None) -> str | None:
    """The git remote in normal form, else the root's name and a hash of its path. None without an absolute path."""
    if not workspace or "\0" in workspace:
        return None
    if os.path.isabs(workspace):
        key = _key_of(project_root(workspace), _MAX_CLONE_HOPS)
    elif workspace[1:3] in (":\\", ":/"):  # from a Windows host, seen under WSL or in an imported transcript
        key = _local_key(workspace.replace("\\", "/").rstrip("/").lower())
    else:
        return None
    return key if len(key) <= MAX_KEY else f"{key[: MAX_KEY - 13]}-{_digest(key)}"


def project_root(folder: str) -> str:
    """The top of the working tree; outside a repository, the nearest folder with a manifest, or `folder` itself."""
    try:
        folder = os.path.realpath(folder)
    except ValueError:  # no file can have this name
        return folder
    # A dotfiles repository or a stray package.json at home must not make one project of everything below it.
    shared = (os.path.realpath(os.path.expanduser("~")), os.path.realpath("/tmp"), "/")
    candidates = []
    above = folder
    while above not in shared and above not in candidates:
        if _holds(above, _REPOSITORY_MARKS):
            return above
        candidates.append(above)
        above = os.path.dirname(above)
    return next((candidate for candidate in candidates if _holds(candidate, _MANIFESTS)), folder)


def _holds(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _key_of(root: str, hops: int) -> str:
    git_folder = _common_git_folder(root)
    if not git_folder:
        return _local_key(root)
    main_tree = git_folder.removesuffix("/.git")
    config = _config(os.path.join(git_folder, "config"))
    url = _remote_url(config)
    if not url or not hops:
        return _local_key(main_tree)
    if key := _normal_remote(_expanded(url, config)):
        return key
    # A clone of a folder on this machine is that folder's project.
    source = os.path.realpath(os.path.join(main_tree, os.path.expanduser(url.removeprefix("file://"))))
    return _key_of(source.removesuffix("/.git"), hops - 1)


def _common_git_folder(root: str) -> str | None:
    """Where the configuration is. A worktree or submodule has a `.git` file that points there."""
    folder = os.path.join(root, ".git")
    if (pointer := _read(folder)).startswith("gitdir:"):
        folder = os.path.join(root, pointer.removeprefix("gitdir:").strip())
    elif not os.path.isdir(folder) and os.path.isfile(os.path.join(root, "HEAD")):
        folder = root  # a bare repository
    if not os.path.isdir(folder):
        return None
    return os.path.realpath(os.path.join(folder, _read(os.path.join(folder, "commondir")).strip()))


def _read(path: str) -> str:
    if not os.path.isfile(path):  # opening a named pipe would block
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(_MAX_CONFIG_BYTES)).lstrip("\ufeff").replace("\0", "")
    except OSError:
        return ""


def _config(path: str) -> list[tuple[str, str, str]]:
    """Each setting as (`section.name`, subsection, value), in the file's order."""
    settings = []
    section = subsection = ""
    for line in map(str.strip, _read(path).split("\n")):
        if line.startswith("["):
            header, _, line = line[1:].partition("]")
            section, _, subsection = header.strip().partition(" ")
        name, equals, value = line.partition("=")
        if equals:
            value = value.strip()
            value = value.split('"')[1] if value.startswith('"') else value.split("#")[0].split(";")[0].strip()
            settings.append((f"{section}.{name.strip()}".lower(), subsection.strip(' "'), value))
    return settings


def _remote_url(config: list[tuple[str, str, str]]) -> str | None:
    """Preferred remotes first, then by name, so that the order in which they were added does not matter."""
    remotes = [(remote, url) for name, remote, url in config if name == "remote.url" and url]
    remotes.sort(key=lambda remote: (remote[0] not in _PREFERRED_REMOTES, remote[0]))
    return remotes[0][1] if remotes else None


def _expanded(url: str, config: list[tuple[str, str, str]]) -> str:
    """A shorthand such as `gh:me/app` spelled out. Rewrites of full addresses, as to a mirror, are not followed."""
    if "://" in url or "@" in url:
        return url
    for path in ("~/.gitconfig", "~/.config/git/config"):
        config = config + _config(os.path.expanduser(path))
    bases = {short: base for name, base, short in config if name == "url.insteadof" and url.startswith(short)}
    longest = max(bases, key=len, default="")
    return bases.get(longest, "") + url.removeprefix(longest)


def _normal_remote(url: str) -> str | None:
    """`host/path` in lower case, without scheme, credentials, port or `.git`. None for a path on this machine."""
    scheme, is_url, rest = url.lower().partition("://")
    if is_url and scheme != "file":
        # A password may hold an unescaped slash, so all before the last @ goes.
        host, _, path = rest.rpartition("@")[2].partition("/")
        host = host[: host.index("]") + 1] if "]" in host else host.partition(":")[0]
    elif not is_url and ":" in url.partition("/")[0]:
        host, _, path = url.lower().rpartition("@")[2].partition(":")
    else:
        return None
    host = _SAME_HOST.get(host, host).removeprefix("www.")
    parts = [part for part in path.partition("?")[0].partition("#")[0].split("/") if part not in ("", "~")]
    if host == "dev.azure.com":
        parts = [part for place, part in enumerate(parts) if part != "_git" and (place, part) != (0, "v3")]
    return _printable("/".join([host, *parts]).removesuffix(".git").rstrip("/"))


def _local_key(root: str) -> str:
    return f"{_printable(os.path.basename(root).removesuffix('.git')) or 'root'}-{_digest(root)}"


def _printable(name: str) -> str:
    """Fit for a tag, a header and a terminal."""
    if all(character.isalnum() or character in "-_./" for character in name):
        return name
    return re.sub(r"[^\w./:~+\[\]-]+", "-", name)


def _digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
