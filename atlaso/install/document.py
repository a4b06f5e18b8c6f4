"""A config file that we share with its owner: finding, adding and taking out our entries, and no others."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from atlaso.errors import AtlasoError, BadInput
from atlaso.hosts.base.actions import MCP_SERVER
from atlaso.hosts.base.config import Approvals, ConfigEntry, Default, Hook, InstallTarget, Liberty, McpEntry
from atlaso.hosts.base.payload import at, items, text
from atlaso.install import calls, disk, toml
from atlaso.install.calls import Call
from atlaso.install.launchers import Places
from atlaso.records import TOOLS
from atlaso.system import jsonc, paths
from atlaso.system.jsonc import Path


def read_values(file: str) -> dict[str, Any]:
    """Reads a host's settings. A file that cannot be read has none."""
    try:
        return Document(file, disk.read(file), Places()).values
    except AtlasoError:
        return {}


def liberties(file: str) -> list[Liberty]:
    """Says where a JSON file that we can read departs from JSON."""
    try:
        document = Document(file, disk.read(file), Places())
    except AtlasoError:
        return []
    is_utf8 = document.encoding.name == "utf-8"
    taken: dict[Liberty, object] = {
        "comments": jsonc.has_comments(document.text),
        "trailing commas": jsonc.has_trailing_commas(document.text),
        "a byte order mark": is_utf8 and document.encoding.marks,
        "UTF-16 text": not is_utf8,
        "bytes that are not UTF-8": re.search("[\udc80-\udcff]", document.text),
    }
    return [liberty for liberty, found in taken.items() if found]


class Document:
    text: str
    values: dict[str, Any]

    def __init__(self, file: str, content: bytes | None, places: Places) -> None:
        self.file, self.places = file, places
        self.syntax = toml if file.endswith(".toml") else jsonc
        self.encoding = disk.Encoding.of(content or b"")
        try:
            self._set(self.encoding.decode(content or b""))
        except ValueError as error:
            raise BadInput(f"{file} cannot be parsed ({error}), so nothing was changed; mend that file") from None
        if not isinstance(self.values, dict):
            raise self._misshapen("the top level", "an object")

    @property
    def content(self) -> bytes:
        return self.encoding.encode(self.text)

    @property
    def is_bare(self) -> bool:
        """Says whether nothing is left but what a file needs in order to be valid."""
        return self.values.keys() <= {"version"} and not self.syntax.has_comments(self.text)

    def our_entries(self) -> list[Path]:
        servers: list[Path] = [(key, MCP_SERVER) for key in self.values if self._is_our_server(key)]
        hooks = list(self._our_hooks())
        return [*hooks, *servers, *(self._our_approvals() if hooks else ())]

    def other_entries(self) -> Iterator[str]:
        """Describes the entries that have to do with atlaso and are not ours to take out."""
        for path, call in self._hook_calls():
            if self.places.owns(call) and not call.is_alone:
                yield f"your own {_entry(path)[-2]} hook, which calls atlaso"
            elif not self.places.owns(call) and (call.from_home or call.is_guarded):
                yield f"the hooks for another home's {disk.shown(call.program)}"
        if any(at(self.values, key, MCP_SERVER, "command") and not self._is_our_server(key) for key in self.values):
            yield "another MCP server named atlaso"

    def has_foreign_server(self, piece: McpEntry) -> bool:
        return at(self.values, piece.section, MCP_SERVER) is not None and not self._is_our_server(piece.section)

    def add(self, pieces: Sequence[ConfigEntry]) -> None:
        """Afterwards each piece is there once. One already there stays in its place, which Codex's trust depends on."""
        worded = (self._as_worded_here(piece) for piece in pieces if isinstance(piece, Hook))
        hooks = {hook.event: hook for hook in worded if hook}
        while stale := self._stale_hooks(hooks):
            self._remove(stale[-1], keep={"hooks": {}})
        for piece in pieces:
            match piece:
                case Default() if piece.key not in self.values:
                    self._put((piece.key,), piece.value)
                case McpEntry() if not self.has_foreign_server(piece):
                    self._add_server(piece)
                case Approvals():
                    self._add_approvals(piece)
                case Hook() if piece.event in hooks:
                    self._add_hook(hooks[piece.event])

    def strip(self, original: dict[str, Any]) -> None:
        """Takes out our entries, and the lists and objects left empty unless `original` had them."""
        while ours := self.our_entries():
            self._remove(ours[-1], keep=original)

    def _as_worded_here(self, piece: Hook) -> Hook | None:
        """Keeps a wording that works and is the user's, or trusted. Gives None if a hook of their own calls ours."""
        wanted = calls.in_command(piece.handler["command"], self.places.home)
        for path, call in self._hook_calls():
            if _entry(path)[-2] != piece.event or not self.places.works(call):
                continue
            # What follows the event only marks a project's hook.
            if not wanted or call.arguments[0] != wanted.arguments[0] or call.arguments[1].split("+")[0] != piece.event:
                continue
            if not call.is_alone:
                return None
            found = at(self.values, *path)
            if found["command"] != piece.handler["command"] and (call.from_home or piece.is_trusted):
                return piece._replace(handler=found | {k: v for k, v in piece.handler.items() if k == "matcher"})
        return piece

    def _add_server(self, piece: McpEntry) -> None:
        self._expect((piece.section,), dict)
        path: Path = (piece.section, MCP_SERVER)
        words = self._server_words(piece.section)
        call = calls.in_arguments(words, self.places.home, piece.home_names)
        same_tool = " ".join(words).split()[-3:] == " ".join(_words(piece.entry)).split()[-3:]
        is_bare_path = call and call.program == paths.native(words[0])
        if is_bare_path or not (call and self.places.works(call) and same_tool):
            self._update((*path, "transport") if at(self.values, *path, "transport") else path, piece.entry)
        for key, value in piece.approvals.items():
            if at(self.values, *path, key) is None:
                self._put((*path, key), value)

    def _add_approvals(self, piece: Approvals) -> None:
        self._expect(piece.path[:1], dict)
        self._expect(piece.path, list)
        for name in piece.names:
            listed = items(self.values, *piece.path)
            if name not in listed:
                self._put((*piece.path, len(listed)), name)

    def _add_hook(self, piece: Hook) -> None:
        listed: Path = (*piece.section, piece.event)
        if piece.section:
            self._expect(piece.section, dict)
        self._expect(listed, list)
        present = [path for path in self._our_hooks() if path[: len(listed)] == listed]
        if present:
            self._update(present[0], piece.handler)
        else:
            entry = piece.handler if piece.group is None else {**piece.group, "hooks": [piece.handler]}
            self._put((*listed, len(items(self.values, *listed))), entry)

    def _update(self, path: Path, wanted: dict[str, Any]) -> None:
        if at(self.values, *path) is None:
            self._put(path, wanted)
        for key, value in wanted.items():
            if at(self.values, *path, key) != value:
                self._put((*path, key), value)

    def _stale_hooks(self, wanted: dict[str, Hook]) -> list[Path]:
        """Finds our hooks that are doubled, under an event no longer used, or in a group that would not fire them."""
        stale, unseen = [], dict(wanted)
        for path in self._our_hooks():
            entry = _entry(path)
            hook, matcher = unseen.get(str(entry[-2])), text(self.values, *entry, "matcher")
            shape = (entry[:-2], entry != path, matcher)
            if hook and shape == (hook.section, hook.group is not None, text(hook.group or hook.handler, "matcher")):
                del unseen[hook.event]
            else:
                stale.append(path)
        return stale

    def _our_hooks(self) -> list[Path]:
        """A command of the user's own that merely includes ours is theirs."""
        return [path for path, call in self._hook_calls() if call.is_alone and self.places.owns(call)]

    def _hook_calls(self) -> Iterator[tuple[Path, Call]]:
        for path in self._handlers():
            handler = at(self.values, *path)
            if items(handler, "args"):  # it runs with no shell, which no release has asked for
                call = calls.in_arguments(_words(handler), self.places.home)
                call = call._replace(is_alone=False) if call else None
            else:
                call = calls.in_command(text(handler, "command"), self.places.home)
            if call and len(call.arguments) == 2 and call.arguments[0] in TOOLS:
                yield path, call

    def _handlers(self) -> Iterator[Path]:
        for section in (("hooks",), ()):
            events = at(self.values, *section)
            if self.syntax is not jsonc or not isinstance(events, dict):
                continue
            for event in events:
                for place, entry in enumerate(items(events, event)):
                    yield *section, event, place
                    for index in range(len(items(entry, "hooks"))):
                        yield *section, event, place, "hooks", index

    def _our_approvals(self) -> Iterator[Path]:
        ours = re.compile(f"mcp__?{MCP_SERVER}__?({'|'.join(InstallTarget.HARMLESS_TOOLS)})")
        for section in self.values:
            for key in ("allow", "allowed"):
                for place, name in enumerate(items(self.values, section, key)):
                    if ours.fullmatch(text(name)):
                        yield section, key, place

    def _is_our_server(self, section: str) -> bool:
        call = calls.in_arguments(self._server_words(section), self.places.home)
        return call is not None and self.places.owns(call)

    def _server_words(self, section: str) -> list[str]:
        entry = at(self.values, section, MCP_SERVER)
        return _words(entry if at(entry, "command") else at(entry, "transport"))  # Cline moves it there when it saves

    def _remove(self, path: Path, keep: dict[str, Any]) -> None:
        if _entry(path) != path and len(at(self.values, *path[:-1])) == 1:
            path = _entry(path)  # the group holds nothing else
        self._edit(path, self.syntax.remove(self.text, path))
        while (path := path[:-1]) and at(self.values, *path) in ({}, []) and at(keep, *path) is None:
            self._edit(path, self.syntax.remove(self.text, path))

    def _put(self, path: Path, value: object) -> None:
        self._edit(path, self.syntax.put(self.text, path, value))

    def _edit(self, path: Path, edited: str) -> None:
        """The last line of defence: an edit must parse, take effect, and leave the rest of the file as it was."""
        before = self.values
        try:
            self._set(edited)
        except ValueError:
            self.values = before
        part = tuple(step for step in path[:2] if isinstance(step, str))
        if self.values == before or _without(self.values, part) != _without(before, part):
            name = ".".join(map(str, path))
            raise BadInput(f"{self.file} is laid out in a way that atlaso cannot edit safely; simplify its {name}")

    def _set(self, edited: str) -> None:
        self.text = edited
        self.values = self.syntax.loads(edited)

    def _expect(self, path: Path, kind: type) -> None:
        parent = at(self.values, *path[:-1]) or {}
        if path[-1] in parent and not isinstance(parent[path[-1]], kind):
            raise self._misshapen(".".join(map(str, path)), "a list" if kind is list else "an object")

    def _misshapen(self, what: str, shape: str) -> BadInput:
        return BadInput(f"in {self.file}, {what} is not {shape}, so nothing was changed; mend that file")


def _words(entry: object) -> list[str]:
    """Gives the program and the arguments of a server or a hook."""
    return [text(word) for word in items(entry, "command") or [at(entry, "command"), *items(entry, "args")]]


def _entry(handler: Path) -> Path:
    """Gives a handler's entry in its event's list, which is its group or the handler itself."""
    return handler[:-2] if len(handler) > 3 and handler[-2] == "hooks" else handler


def _without(values: dict[Any, Any], path: Path) -> dict[Any, Any]:
    rest = {key: value for key, value in values.items() if key != path[0]}
    if path[1:] and (inner := _without(values.get(path[0], {}), path[1:])):
        rest[path[0]] = inner
    return rest
