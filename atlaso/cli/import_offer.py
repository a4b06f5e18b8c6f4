"""`setup` lists what there is to learn from, and offers each once."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from atlaso import hosts
from atlaso.cli import importing
from atlaso.cli.common import at_terminal, confirm, count, daemon, say, warn
from atlaso.errors import AtlasoError
from atlaso.system import shell
from atlaso.transfer import documents, other_memories
from atlaso.workspace import commits
from atlaso.workspace.project import repository_of


class ImportSource(NamedTuple):
    key: str  # by which it is offered only once
    description: str
    arguments: list[str]  # of `atlaso import`
    run: Callable[[], None]


def offer_imports(tools: list[str], yes: bool) -> None:
    """`--yes` agrees to the plan, not to reading old chats and files: that takes an answer or a command of its own."""
    offered = daemon().offers_made()
    sources = [source for source in (*_in_repository(), *_of_tools(tools), *_claude_mem()) if source.key not in offered]
    if sources:
        say("\nThere is more to learn from, with secrets scrubbed:")
    for source in sources:
        say(f"  {source.description}: `{shell.join(['atlaso', 'import', *source.arguments])}`")
    for source in sources if at_terminal() and not yes else ():
        daemon().offers_made(made=source.key)
        if confirm(f"{source.description}. Learn from them now?", False):
            try:
                source.run()
            except AtlasoError as failure:
                warn(str(failure))


def _in_repository() -> Iterator[ImportSource]:
    if not (repository := repository_of(os.getcwd())):
        return
    root = repository.root
    with suppress(AtlasoError):
        if tip := commits.trunk_of(repository):
            found = f"This repository has {count(commits.count(root, tip), 'commit')} (later ones would follow)"
            yield ImportSource(f"offer:git:{root}", found, ["--from", "git"], partial(importing.from_git, None, False))
    for path in documents.instruction_files(root):
        with suppress(AtlasoError, OSError):
            if items := documents.count_items(path):
                name, run = os.path.relpath(path), partial(importing.from_document, path, False, False)
                yield ImportSource(f"offer:{path}", f"{name} has {count(items, 'item')}", [name], run)


def _of_tools(tools: list[str]) -> Iterator[ImportSource]:
    for tool in tools:
        host = hosts.load(tool)
        chats = sum(1 for _ in host.find_transcripts(os.environ))
        memories = sum(1 for _ in other_memories.of_tool(tool, os.environ, lambda reason: None))
        found = [count(chats, "earlier chat")] * bool(chats) + [f"{count(memories, 'note')} of its own"] * bool(
            memories
        )
        if found:
            run = partial(importing.from_tool, tool, False)
            yield ImportSource(
                f"history:{tool}", f"{host.TITLE} has {' and '.join(found)} on this machine", ["--from", tool], run
            )


def _claude_mem() -> Iterator[ImportSource]:
    with suppress(AtlasoError):
        if lessons := sum(1 for _ in other_memories.claude_mem_lessons(other_memories.claude_mem_database(os.environ))):
            found, run = f"claude-mem has {count(lessons, 'lesson')}", partial(importing.from_claude_mem, None, False)
            yield ImportSource("offer:claude-mem", found, ["--from", other_memories.CLAUDE_MEM], run)
