"""The notes in one memory file.

Like its own tool, another is given a short instruction in every chat, a line for each other file, and the rest when it
comes up.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from atlaso.language.sentences import join
from atlaso.notes import markdown
from atlaso.notes.host_memories.locations import Env, MemoryFile, expanded
from atlaso.notes.markdown import Entry
from atlaso.records import MAX_TEXT, Details, NoteType
from atlaso.scrubbing.scrubber import scrub
from atlaso.system import paths

SHORT = 1_200  # characters; no more of one file is given in every chat

_TOPIC_TYPES: dict[str, NoteType] = {"user": "preference", "feedback": "convention", "reference": "environment"}
_INSTRUCTIONS = ("user", "feedback")
_POINTER = r"[^\[]{0,60}\[[^\]]+\]\([^)]+\.md\)|`?[\w./-]+\.md`? ?[-—–:]"
_HEADING_OF_INSTRUCTIONS = r"(?i)preference|added memories"
_OF_ONE_PROJECT = (
    r"(?i)\b(?:this|that) (?:repo|repository|project|code ?base|checkout|app|service|client|customer)\b"
    r"|(?<![\w.])(?:~|\$HOME|[a-z]:)?(?:[/\\][\w.-]+){3}|^(?:in|for) `[\w.-]+`"
)

_CODEX_TYPES: dict[str, NoteType] = {
    "user profile": "environment",
    "user preferences": "preference",
    "general tips": "convention",
    "reusable knowledge": "convention",
    "learnings": "convention",
    "failures and how to do differently": "gotcha",
}
_CODEX_MARKS = r" ?\[(?:Task \d+[^\]]*|ad-hoc note)\]"
_CODEX_SCOPE = r"(?m)^(?:applies_to: *cwd=|#{3,4} )([^;\n]*)"
_FOLDER = r"(?:^|(?<=[ `]))((?:/|~|\$HOME|\\\\|[A-Za-z]:[/\\]).*?)(?=`|,| and | plus | or | \(|\s*$)"


class Memory(NamedTuple):
    text: str
    details: Details
    workspaces: Sequence[str] | None  # None for a personal one, and empty if they are not known

    @property
    def is_a_whole_file(self) -> bool:
        return "subject" in self.details


def memories_in(file: MemoryFile, env: Env, roots: Sequence[str]) -> list[Memory]:
    """`roots` are the projects that this device knows, of which a file for all projects may name one."""
    document = scrub(markdown.read(file.path))  # whole, since a private passage or a key may span several notes
    if file.layout == "handbook":
        return list(_handbook(document, env))
    if file.layout == "summary":
        return list(_summary(document, env, roots))
    if file.layout == "instructions" or os.path.basename(file.path) in ("MEMORY.md", "GEMINI.md"):
        return [Memory(text, details, file.workspaces) for text, details in _index(document)]
    fields = markdown.front_matter(document)
    notes = _topic(document, fields, os.path.splitext(os.path.basename(file.path))[0])
    if file.workspaces is None:
        is_about_the_user = fields.get("type", "").lower() in _INSTRUCTIONS
        return [Memory(text, details, _placed(text, roots, is_about_the_user)) for text, details in notes]
    return [Memory(text, details, file.workspaces) for text, details in notes]


def _topic(document: str, fields: Mapping[str, str], file_name: str) -> Iterator[tuple[str, Details]]:
    """A file is one note. A long one with no front matter is a collection, and each of its sections is a note."""
    entries, kind = list(markdown.entries(document)), fields.get("type", "").lower()
    described = fields.get("description", "")
    title = fields.get("name") or re.sub("[-_]", " ", file_name)
    whole, type_ = _prose(entries) or described, _TOPIC_TYPES.get(kind, "decision")
    if len(whole) <= (MAX_TEXT if fields else SHORT):
        is_given_whole = len(whole) <= SHORT and kind in (*_INSTRUCTIONS, "")
        yield whole, Details(type=type_, subject=described or title, applies="always" if is_given_whole else "when")
        return
    for _, section in groupby(entries, lambda entry: entry.headings):
        for part in _parts(section):
            yield (_prose(part) if part[0].headings else f"{title}: {_prose(part)}"), Details(type=type_)


def _prose(entries: Sequence[Entry]) -> str:
    """Puts entries on one line, with each heading and each list's opening once."""
    texts = [entry.in_context for entry in entries[:1]]
    for before, entry in pairwise(entries):
        if entry.headings != before.headings:
            texts.append(entry._replace(headings=entry.headings[-1:]).in_context)
        else:
            texts.append(entry.text.removeprefix(entry.lead).strip() if entry.lead == before.lead else entry.text)
    return join(texts)


def _parts(section: Iterable[Entry]) -> list[list[Entry]]:
    """Divides a section that is too long to be given with a prompt."""
    parts: list[list[Entry]] = [[]]
    for entry in section:
        if sum(len(each.text) for each in parts[-1]) > 2 * SHORT:
            parts.append([])
        parts[-1].append(entry)
    return parts


def _index(document: str) -> Iterator[tuple[str, Details]]:
    """Gives the facts that stand in it themselves, and not the lines that point at other files."""
    entries = [entry for entry in markdown.entries(document) if not re.match(_POINTER, entry.text)]
    is_mostly_pointers = len(re.findall(r"\.md\)", document)) > len(entries)
    if is_mostly_pointers:  # its paragraphs then only tell how to keep the index
        listed = "\n".join(re.findall(r"(?m)^(?:#|\s*[-*+] ).*", document))
        entries = [entry for entry in markdown.entries(listed) if not re.match(_POINTER, entry.text)]
    is_short = sum(len(entry.text) for entry in entries) <= SHORT
    for entry in entries:
        is_instruction = bool(re.search(_HEADING_OF_INSTRUCTIONS, " ".join(entry.headings)))
        details = Details(type="preference" if is_instruction else "convention")
        if is_short or is_instruction:
            details["applies"] = "always"
        yield (entry.text if is_instruction else entry.in_context), details


def _handbook(document: str, env: Env) -> Iterator[Memory]:
    """Codex's `MEMORY.md` has a group of tasks for each folder. What it learned there is given when it comes up."""
    for group in re.split(r"(?m)^(?=# )", document):
        workspaces = _folders_in("\n".join(re.findall(r"(?m)^applies_to:.*", group)), env)
        for text, type_ in _lessons(group):
            yield Memory(text, Details(type=type_), workspaces)


def _summary(document: str, env: Env, roots: Sequence[str]) -> Iterator[Memory]:
    """Codex gives its summary in every project, though much of it is about one."""
    indexed = _folders_in(document, env)
    for text, type_ in _lessons(document):
        in_code = " ".join(re.findall(r"`[^`]+`", text))
        named = [folder for folder in indexed if names(text, folder)] + [root for root in roots if names(in_code, root)]
        details = Details(type=type_)
        if type_ == "preference":
            details["applies"] = "always"
        if named and type_ == "environment":  # a profile that tells of projects is no note of any of them
            continue
        yield Memory(text, details, named or _unless_of_one_project(text))


def _lessons(document: str) -> Iterator[tuple[str, NoteType]]:
    for entry in markdown.entries(document):
        type_ = _CODEX_TYPES.get(entry.headings[-1].lower()) if entry.headings else None
        if type_:
            yield re.sub(_CODEX_MARKS, "", entry.text), type_


def _folders_in(document: str, env: Env) -> list[str]:
    """The home folder counts only if no other is named."""
    found = [path for scope in re.findall(_CODEX_SCOPE, document) for path in re.findall(_FOLDER, scope)]
    folders = list(dict.fromkeys(expanded(path, env).rstrip("/\\.") for path in found))
    return [folder for folder in folders if folder != paths.home(env)] or folders


def _placed(text: str, roots: Sequence[str], is_about_the_user: bool) -> list[str] | None:
    """Gives the workspaces of a note that its tool keeps for all projects."""
    in_code = " ".join(re.findall(r"`[^`]+`|\S+/\S+", text))
    named = [root for root in roots if names(in_code, root)]
    return named or (_unless_of_one_project(text) if is_about_the_user else [])


def _unless_of_one_project(text: str) -> list[str] | None:
    """Gives the workspaces of a personal note, unless the text is about a project that it does not name."""
    return [] if re.search(_OF_ONE_PROJECT, text) else None


def names(text: str, folder: str) -> bool:
    """Says whether a text has the last part of a path, as a word of its own."""
    words = re.split(r"[-_ ]+", re.split(r"[/\\]", folder)[-1])
    name = "[-_ ]".join(map(re.escape, words))
    return len(name) > 2 and bool(re.search(rf"(?i)(?<![a-z0-9_-]){name}(?![a-z0-9_-])", text))
