"""Notes from Markdown files and folders, and which tools need not be given them."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from glob import escape, glob

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.language.sentences import shorten
from atlaso.notes import markdown
from atlaso.notes.items import Fact
from atlaso.recall import anchors
from atlaso.records import Details, timestamp
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings
from atlaso.transfer.decision_records import DecisionRecord, split_records
from atlaso.workspace import commits

SUFFIXES = (".md", ".markdown", ".mdc")
MOST_FILES = 500  # of one folder

# What a tool loads from a project's root besides its `RULES_FILE`.
_ALSO_LOADS = {
    "claude-code": ("CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/*.md"),
    "cline": ("AGENTS.md", ".clinerules/*.md"),
    "copilot": (".github/copilot-instructions.md",),
    "cursor": ("AGENTS.md", ".cursorrules", ".cursor/rules/*.mdc"),
}
_EXPORTED = r"\A# Memories\n\n## .*\n\n### "
_NOT_OURS = ("node_modules", "vendor", "third_party", "venv", "site-packages", "build", "dist", "target")
_BOILERPLATE = r"(?i)(?:changelog|changes|history|licen[cs]e|code.of.conduct)\.\w+"
_TEMPLATE = r"(?i)(?:.*(?:adr|decision|record|request|issue|000|xxx|nnn))?[-_. ]*template(?:-bare|-minimal)*\.\w+"
_INDEX = r"(?i)_?(?:readme|index|toc)\.\w+"


def is_document(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) or os.path.basename(path) in (".clinerules", ".cursorrules")


def instruction_files(root: str) -> list[str]:
    """Gives the files of a project that any tool loads, each once."""
    found = {os.path.realpath(path): path for host in hosts.every() for path in _in_project(host.name, root)}
    return sorted(found.values())


def in_folder(folder: str) -> list[str]:
    """Gives the documents in and below it. Hidden ones, other people's code and links out of it are left out."""
    found, inside = [], os.path.join(os.path.realpath(folder), "")
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_entered(parent, name)]
        wanted = (name for name in names if name[0] != "." and not re.fullmatch(_BOILERPLATE, name))
        paths = (os.path.join(parent, name) for name in wanted if is_document(name))
        found += [path for path in paths if os.path.realpath(path).startswith(inside)]
        if len(found) > MOST_FILES:
            raise BadInput(f"{folder} has more than {MOST_FILES} Markdown files; name a folder inside it")
    return sorted(found)


def _is_entered(parent: str, name: str) -> bool:
    return name[0] != "." and name not in _NOT_OURS and not os.path.exists(os.path.join(parent, name, ".git"))


def count_items(path: str) -> int:
    return len(_texts(markdown.read(path)))


class Documents:
    """Reads files as the notes of one project, or with None as personal ones."""

    def __init__(self, project: str | None, root: str, env: Mapping[str, str]) -> None:
        self.project, self._root, self._env = project, os.path.realpath(root) if project else "", env
        self._patterns = Settings(env).scrub_patterns
        self._records: dict[str, dict[str, list[DecisionRecord]]] = {}
        # What the user is told at the end:
        self.readers: set[str] = set()  # the tools that load some of it by themselves
        self.not_in_force: set[str] = set()
        self.damaged: set[str] = set()

    def name_of(self, path: str) -> str:
        """Gives a name that is the same in every clone and on every machine, as far as the file's place allows."""
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        for start, folder in (("", self._root), ("~/", os.path.realpath(os.path.expanduser("~")))):
            if folder and path.startswith(os.path.join(folder, "")):
                return start + os.path.relpath(path, folder).replace(os.sep, "/")
        return path

    def is_gone_from(self, name: str, given: str) -> bool:
        """Says whether the file of that name is no longer at or below a path."""
        path = os.path.normpath(os.path.join(self._root, os.path.expanduser(name)))
        is_there = os.path.join(path, "").startswith(os.path.join(os.path.realpath(given), ""))
        return is_there and is_document(name) and not os.path.exists(path)

    def superseded_by(self, path: str) -> list[str]:
        """Gives the files beside it whose records it says that it supersedes."""
        beside = self._records.get(os.path.dirname(os.path.abspath(path)), {})  # read if it holds a record
        named = {name for record in beside.get(os.path.basename(path), ()) for name in record.supersedes}
        files = (file for file, records in beside.items() if any(record.names & named for record in records))
        return [os.path.join(os.path.dirname(path), file) for file in files]

    def facts_in(self, path: str) -> list[Fact]:
        if os.path.exists(path) and not os.path.isfile(path):
            raise BadInput(f"{path} is not a regular file")
        document, file = markdown.read(path), os.path.basename(path)
        if re.match(_EXPORTED, document):
            raise BadInput(f"{path} is an export to be read, and may mix projects; import a JSON Lines export instead")
        if "\ufffd" in document:
            self.damaged.add(path)
        records, rest = _split(document, file)
        if re.fullmatch(_INDEX, file) and self._is_among_records(path):
            rest = ""
        facts, at = [self._fact_of_record(record, path) for record in records], os.path.getmtime(path)
        for text in _texts(rest):
            readers = [tool for tool, texts in self._loaded.items() if text in texts]
            self.readers.update(readers)
            details = Details(type="convention", files=self._files_in(text), loaded_by=readers)
            facts.append(Fact(text, at, details, self.project))
        return facts

    def fragments_of(self, path: str) -> list[Fact]:
        """Gives the items of a file that is not read item by item."""
        document = markdown.read(path)
        rest = _split(document, os.path.basename(path))[1]
        return [] if rest else [Fact(text, 0, {}, self.project) for text in _texts(document)]

    def _fact_of_record(self, record: DecisionRecord, path: str) -> Fact:
        others = [other for records in self._beside(path).values() for other in records if other != record]
        if record.stands and any(other.was_accepted and other.supersedes & record.names for other in others):
            record = record._replace(status="superseded")
        at = min(record.at or self._added_at(path), time.time())
        text = f"{record.text} ({self.name_of(path)})"
        subject = shorten(scrub(record.title, self._patterns), 60)  # scrubbed first, or half of a match would stay
        details = Details(type="decision", subject=subject, applies="when", files=self._files_in(text))
        if not record.stands:  # a search still finds it
            details["ends_at"] = timestamp(at)
            self.not_in_force.add(text)
        return Fact(text, at, details, self.project, known_as=f"{record.text} {record.at}")

    def _beside(self, path: str) -> dict[str, list[DecisionRecord]]:
        """Gives the records of its folder by their files' names. Only a newer one may say that another has ended."""
        folder = os.path.dirname(os.path.abspath(path))
        if folder not in self._records:
            self._records[folder] = {}
            for file in sorted(filter(is_document, os.listdir(folder)))[:MOST_FILES]:
                with suppress(OSError, BadInput):
                    if os.path.isfile(os.path.join(folder, file)):
                        self._records[folder][file] = _split(markdown.read(os.path.join(folder, file)), file)[0]
        return self._records[folder]

    def _is_among_records(self, path: str) -> bool:
        beside = self._beside(path)
        is_named_so = re.search(
            r"(?i)(?:\badrs?|decisions?|decision.records?)$", os.path.dirname(os.path.abspath(path))
        )
        return bool(is_named_so) or 2 * sum(map(bool, beside.values())) >= len(beside)

    def _added_at(self, path: str) -> float:
        """A file's own time is only that of the checkout, so git is asked first."""
        with suppress(commits.GitFailed):
            if at := commits.added_at(*os.path.split(os.path.abspath(path))):
                return at
        return os.path.getmtime(path)

    def _files_in(self, text: str) -> list[str]:
        return [name for name in anchors.paths_in(text) if self._root and _is_in_project(name, self._root)][:8]

    @cached_property
    def _loaded(self) -> dict[str, set[str]]:
        return _loaded_texts(self._root, self._env)


@lru_cache(MOST_FILES)  # each record is read for itself, and for what it says of the others
def _split(document: str, file: str) -> tuple[list[DecisionRecord], str]:
    if re.fullmatch(_TEMPLATE, file):
        return [], ""
    is_instructions = any(file == os.path.basename(host.RULES_FILE) for host in hosts.every()) or file.endswith(".mdc")
    return ([], document) if is_instructions else split_records(scrub(document), file)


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
