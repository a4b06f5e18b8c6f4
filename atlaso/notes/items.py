"""From a note of a chat to its item: tied to where it holds, and to the files and errors at which it comes back."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from atlaso.language import failures
from atlaso.notes.polarity import polarity_tag
from atlaso.recall import anchors, summary
from atlaso.records import MAX_DETAIL_ENTRIES, Details, Item, Scope
from atlaso.records.episodes import Episode
from atlaso.store.sessions import CaptureSettings, Origin
from atlaso.workspace.project import package_of

Source = Literal["user", "agent"]


class NoteDraft(NamedTuple):
    """A note that a chat is to leave."""

    text: str
    scope: Scope
    source: Source  # on whose words it rests
    details: Details
    tags: tuple[str, ...] = ()


def item_of(draft: NoteDraft, client_id: str, episode: Episode, origin: Origin) -> Item:
    details = Details(**draft.details)
    if draft.scope == "project":
        edited = episode.details.get("files", [])
        named = [_from_root(path, edited, origin.settings.root) for path in anchors.paths_in(draft.text)]
        details["files"] = list(dict.fromkeys([*details.get("files", []), *filter(None, named)]))[:MAX_DETAIL_ENTRIES]
        details.update(place(origin.settings, details["files"] or edited, details.get("type")))
        if details.get("type") == "gotcha":
            details["errors"] = [one for one in _errors_of(episode) if failures.is_explained_by(draft.text, one)]
    tags = [polarity_tag(draft.text), f"source:{draft.source}", *draft.tags]
    return origin.item(client_id, "note", draft.text, episode.at, scope=draft.scope, tags=tags, details=details)


def place(settings: CaptureSettings, files: Sequence[str], type_: str | None) -> Details:
    """Gives the branch and the package in which a project's note holds. The user's tastes hold everywhere."""
    if type_ == "preference":
        return {}
    packages = {package_of(settings.root, path) for path in files} if settings.root else set()
    package = packages.pop() if len(packages) == 1 else None
    return {"branch": settings.branch if settings.on_side_branch else "", "package": package or settings.package}


def _errors_of(episode: Episode) -> list[str]:
    """Gives the signatures of what the turn mended, or else of the one failure that it left."""
    if mended := episode.details.get("errors"):
        return mended
    left = [entry.partition(summary.BECAUSE)[2] for entry in episode.details.get("failures", [])]
    return list(filter(None, map(failures.signature, left))) if len(left) == 1 else []


def _from_root(path: str, edited: Sequence[str], root: str) -> str | None:
    """A note may give a file by its whole path, or by the end of it."""
    path = path.removeprefix(f"{root}/") if root else path
    if ".." in path.split("/") or os.path.isabs(path):
        return None
    if root and os.path.exists(os.path.join(root, path)):
        return path
    return next((file for file in edited if anchors.names(path, file)), None)
