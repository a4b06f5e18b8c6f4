"""The project that someone means by what they typed."""

import os
import re
from collections.abc import Collection

from atlaso.errors import BadInput
from atlaso.workspace.project import project_key, remote_key


def project_named(typed: str, known: Collection[str]) -> str:
    """From a known key, the end of one such as `shop`, a folder, or a remote's address. Anything else is refused."""
    typed = typed.strip()
    if typed in known:
        return typed
    name = re.escape(typed.strip("/").removesuffix(".git"))
    found = {key for key in known if name and re.search(rf"(?i)(?:^|/){name}(?:-[\da-f]{{12}})?$", key)}
    if typed and os.path.isdir(folder := os.path.abspath(os.path.expanduser(typed))):
        found.update(filter(None, [project_key(folder)]))
    elif (remote := remote_key(typed)) and remote in known:
        found.add(remote)
    if len(found) > 1:
        raise BadInput(f"{typed!r} could be {' or '.join(sorted(found))}; give the whole key, or the folder's path")
    if not found:
        raise BadInput(f"{typed!r} is no project that is known here; give its folder, or a key from `atlaso projects`")
    return found.pop()
