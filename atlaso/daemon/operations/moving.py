"""Operations on whole projects."""

import re
from collections import defaultdict

from atlaso.daemon.operations.request import Request
from atlaso.errors import BadInput
from atlaso.workspace.project import checked_new_name, project_named


def merge_projects(request: Request, source: str, target: str) -> tuple[str, str, int]:
    """Gives both keys, and the number of memories moved."""
    known = _known(request)
    source, target = (request.store.projects.of_key(project_named(typed, known)) for typed in (source, target))
    return _move(request, source, target)


def rename_project(request: Request, source: str, name: str) -> tuple[str, str, int]:
    known = _known(request)
    of_key, name = request.store.projects.of_key, request.text(name, "the new name", 1000)
    source = of_key(project_named(source, known))
    taken = {key: key for key in known}
    if of_key(name) != name:
        taken.setdefault(name, of_key(name))
    return _move(request, source, checked_new_name(name, source, taken))


def likely_splits(request: Request) -> list[tuple[str, str]]:
    """Projects of one name, of which one has no folder here any more. Each pair is (the former, the present)."""
    here = {folder.project for folder in request.store.projects.folders()}
    by_name = defaultdict(list)
    for row in request.brain().projects():
        by_name[re.sub(r"-[\da-f]{12}$", "", row["project"].rpartition("/")[2]).lower()].append(row["project"])
    pairs = ((old, new) for keys in by_name.values() for place, new in enumerate(keys) for old in keys[place + 1 :])
    return [(old, new) for old, new in pairs if new in here and old not in here]


def _known(request: Request) -> set[str]:
    request.runtime.close_due(everything=True)
    request.sync_once()
    with_memories = {row["project"] for row in request.brain().projects()}
    return with_memories | {folder.project for folder in request.store.projects.folders()}


def _move(request: Request, source: str, target: str) -> tuple[str, str, int]:
    if source == target:
        raise BadInput(f"both are the project {source}; name two")
    return source, target, request.runtime.repositories.move(source, target, lasting=True)
