"""What `setup` offers besides chats: the projects' commits and instruction files, and other memories."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from atlaso import hosts
from atlaso.cli import importing
from atlaso.cli.common import count
from atlaso.errors import AtlasoError
from atlaso.install.faults import shown
from atlaso.records import one_line
from atlaso.store import Store
from atlaso.transfer import documents, other_memories
from atlaso.transfer.importer import Importer
from atlaso.transfer.other_memories import Memory
from atlaso.transfer.recent_chats import RecentProject
from atlaso.workspace import commits
from atlaso.workspace.project import repository_of

if TYPE_CHECKING:
    from rich.progress import Progress


class OtherSource(NamedTuple):
    mark: str  # by which it is offered only once
    description: str
    add: Callable[[Importer, "Progress"], object]


def not_yet_offered(
    store: Store, tools: Sequence[str], projects: Sequence[RecentProject], left_out: Collection[str]
) -> list[OtherSource]:
    """Nothing is offered of the projects whose keys are in `left_out`."""

    def is_wanted(memory: Memory) -> bool:
        folder = store.projects.of_folder(memory.folder)
        return not (folder and folder.project in left_out)

    offered = store.journal.marks()
    rooted = [project for project in projects if project.root and project.key not in left_out]
    sources = [source for project in rooted for source in (*_commits(project), *_instructions(project))]
    for tool in tools:
        if memories := list(filter(is_wanted, other_memories.of_tool(tool, os.environ, lambda reason: None))):
            sources.append(_memories(f"history:{tool}", f"{hosts.load(tool).TITLE}'s own memory", memories))
    with suppress(AtlasoError):
        database, roots = other_memories.claude_mem_database(os.environ), [f.root for f in store.projects.folders()]
        # The first folder stands for the one that the user is in, and here none does.
        lessons = other_memories.of_claude_mem(database, [os.sep, *roots], os.environ, lambda reason: None)
        if memories := list(filter(is_wanted, lessons)):
            sources.append(_memories("offer:claude-mem", "claude-mem", memories))
    return [source for source in sources if source.mark not in offered]


def _commits(project: RecentProject) -> Iterator[OtherSource]:
    with suppress(AtlasoError):
        if (repository := repository_of(project.root)) and (tip := commits.trunk_of(repository)):
            size = count(commits.count(repository.root, tip), "commit")
            description = f"{one_line(shown(project.root))}: the reasons given in {size}, and in later ones"
            add = partial(importing.add_commits, repository=repository, project=project.key, follow=True)
            yield OtherSource(f"offer:git:{repository.root}", description, add)


def _instructions(project: RecentProject) -> Iterator[OtherSource]:
    """A project's files are one entry, since there may be many."""
    items: dict[str, int] = {}
    for path in documents.instruction_files(project.root):
        with suppress(AtlasoError, OSError):
            items[path] = documents.count_items(path)
    if not (paths := [path for path in items if items[path]]):
        return

    def add(importer: Importer, progress: "Progress") -> None:
        for path in paths:
            importing.add_facts(importer, documents.facts_in(path, project.key, project.root, os.environ))

    files = os.path.relpath(paths[0], project.root)
    if paths[1:]:
        files += f" and {count(len(paths) - 1, 'more file')}"
    description = one_line(f"{shown(project.root)}: {count(sum(items.values()), 'item')} in {files}")
    yield OtherSource(f"offer:{paths[0]}", description, add)


def _memories(mark: str, title: str, memories: list[Memory]) -> OtherSource:
    personal = sum(not memory.folder for memory in memories)
    about_you = f" ({personal:,} about you, for all projects)" if personal else ""
    description = f"{title}: {count(len(memories), 'note')}{about_you}"
    return OtherSource(mark, description, partial(importing.add_memories, memories=memories))
