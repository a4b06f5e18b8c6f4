"""A git remote's address in one normal form, however it was cloned."""

import os

from atlaso.workspace.git import read_text

# Hosts that serve the same repositories over SSH under a second name.
_SAME_HOST = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}
_MAX_INCLUDE_DEPTH = 3


def normal_remote(url: str, *, follow_ssh_alias: bool = True) -> str | None:
    """`host/path` in lower case, without scheme, credentials, port or `.git`. None for a path on this machine."""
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
