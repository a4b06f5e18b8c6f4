"""Notes from a Markdown file, and which tools need not be given them."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import escape, glob

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.notes import markdown
from atlaso.notes.items import Fact
from atlaso.recall import anchors
from atlaso.records import Details
from atlaso.scrubbing.scrubber import scrub

SUFFIXES = (".md", ".markdown", ".mdc")

# What a tool loads from a project's root besides its `RULES_FILE`.
_ALSO_LOADS = {
    "claude-code": ("CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/*.md"),
    "cline": ("AGENTS.md", ".clinerules/*.md"),
    "copilot": (".github/copilot-instructions.md",),
    "cursor": ("AGENTS.md", ".cursorrules", ".cursor/rules/*.mdc"),
}
_EXPORTED = r"\A# Memories\n\n## .*\n\n### "


def is_document(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) or os.path.basename(path) in (".clinerules", ".cursorrules")


def instruction_files(root: str) -> list[str]:
    """Gives the files of a project that any tool loads, each once."""
    found = {os.path.realpath(path): path for host in hosts.every() for path in _in_project(host.name, root)}
    return sorted(found.values())


def count_items(path: str) -> int:
    return len(_texts(markdown.read(path)))


def facts_in(path: str, project: str | None, root: str, env: Mapping[str, str]) -> Iterator[Fact]:
    """`project` is None for personal notes."""
    document = markdown.read(path)
    if re.match(_EXPORTED, document):
        raise BadInput(f"{path} is an export to be read, and may mix projects; import a JSON Lines export instead")
    loaded, at = _loaded_texts(root if project else "", env), os.path.getmtime(path)
    for text in _texts(document):
        files = [name for name in anchors.paths_in(text) if project and _is_in_project(name, root)]
        readers = [tool for tool, texts in loaded.items() if text in texts]
        yield Fact(text, at, Details(type="convention", files=files[:8], loaded_by=readers), project)


def _texts(document: str) -> list[str]:
    """The document is scrubbed whole, since a private passage or a key may span several items."""
    return [entry.in_context for entry in markdown.entries(scrub(document))]


def _is_in_project(name: str, root: str) -> bool:
    return not os.path.isabs(name) and ".." not in name.split("/") and os.path.isfile(os.path.join(root, name))


def _loaded_texts(root: str, env: Mapping[str, str]) -> dict[str, set[str]]:
    """Gives what each tool loads. Paths would not do: one tool's file often copies, links or imports another's."""
    by_path: dict[str, list[str]] = {}
    loaded: dict[str, set[str]] = {}
    for host in hosts.every():
        waiting = [os.path.join(host.folder(env), host.RULES_FILE), *(_in_project(host.name, root) if root else [])]
        for path in waiting:
            with suppress(OSError, BadInput):
                document = markdown.read(path) if os.path.isfile(path) else ""
                if path not in by_path:
                    by_path[path] = _texts(document)
                loaded.setdefault(host.name, set()).update(by_path[path])
                if host.name in ("claude-code", "gemini") and len(waiting) < 50:
                    for name in re.findall(r"(?<!\S)@([\w./-]+\.md)\b", document):
                        imported = os.path.normpath(os.path.join(os.path.dirname(path), name))
                        if imported not in waiting:
                            waiting.append(imported)
    return loaded


def _in_project(tool: str, root: str) -> list[str]:
    patterns = (hosts.load(tool).RULES_FILE, *_ALSO_LOADS.get(tool, ()))
    return [
        path for name in patterns for path in sorted(glob(os.path.join(escape(root), name))) if os.path.isfile(path)
    ]
