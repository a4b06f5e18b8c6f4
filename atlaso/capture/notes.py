"""Tying a note to where it came from, and to the files and errors at which it should come back."""

import os
from collections.abc import Sequence

from atlaso.capture import failures
from atlaso.domain import anchors, summary
from atlaso.domain.records import MAX_DETAIL_ENTRIES, Details
from atlaso.extractors import Episode, Statement
from atlaso.store.sessions import CaptureSettings, Origin
from atlaso.workspace.project import package_of

_FEW_EDITS = 4  # a note cannot be about each file of a sweeping change


def anchored(statement: Statement, episode: Episode, origin: Origin, *, cite: bool) -> Statement:
    """What the writer itself gave stands. `cite` says that the episode is stored."""
    found = Details(sources=[episode.id] * cite)
    if statement.scope == "project":
        edited = episode.details.get("files", [])
        named = [_from_root(path, edited, origin.settings.root) for path in anchors.paths_in(statement.text)]
        files = [*filter(None, named), *(edited if len(edited) <= _FEW_EDITS else [])]
        found["files"] = list(dict.fromkeys(files))[:MAX_DETAIL_ENTRIES]
        found.update(place(origin.settings, found["files"], (statement.details or {}).get("type")))
        if statement.source == "agent":
            unmended = [entry.partition(summary.BECAUSE)[2] for entry in episode.details.get("failures", [])]
            explained = filter(None, map(failures.signature, unmended if len(unmended) == 1 else ()))
            found["errors"] = episode.details.get("errors") or list(explained)
    return statement._replace(details={**found, **(statement.details or {})})


def place(settings: CaptureSettings, files: Sequence[str], type_: str | None) -> Details:
    """Where a project's note holds. The user's tastes hold everywhere."""
    if type_ == "preference":
        return {}
    packages = {package_of(settings.root, path) for path in files} if settings.root else set()
    package = packages.pop() if len(packages) == 1 else None
    return {"branch": settings.branch * settings.on_side_branch, "package": package or settings.package}


def _from_root(path: str, edited: Sequence[str], root: str) -> str | None:
    """A note may give a file by its whole path, or by the end of it."""
    path = path.removeprefix(f"{root}/") if root else path
    if ".." in path.split("/") or os.path.isabs(path):
        return None
    if root and os.path.exists(os.path.join(root, path)):
        return path
    return next((file for file in edited if anchors.names(path, file)), None)
