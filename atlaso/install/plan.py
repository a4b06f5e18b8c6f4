"""Works out every change to the hosts' config, and then makes all of them or none. Read-only files are left out."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from filelock import FileLock, Timeout

from atlaso import hosts
from atlaso.errors import AtlasoError, BadInput, StorageError, Unavailable
from atlaso.hosts.base.config import MARK, Approvals, ConfigEntry, Hook, InstallTarget, McpEntry, OwnFile
from atlaso.install import calls, disk, launchers
from atlaso.install.document import Document, liberties, read_values
from atlaso.install.manifest import Install, Manifest, fingerprint
from atlaso.system import files, paths, shell

_LOCK_SECONDS = 30
_ATTEMPTS = 5
_PURPOSES = {".md": "skill", ".mdc": "rule", ".js": "plugin", ".ts": "plugin", ".json": "plugin"}
State = Literal["ok", "drift", "missing"]


@dataclass
class Change:
    tool: str | None  # None for a launcher, which all tools share
    file: str
    what: str
    before: bytes | None
    after: bytes | None
    state: State  # of our part of the file, as it was found
    mode: int = 0o600
    blocked: str = ""  # why something of the user's is in the way, and the remedy
    declare: str = ""  # what the user must put in a file that is read-only

    @property
    def action(self) -> disk.Action | None:
        if self.before == self.after:
            return "update" if self.state == "drift" and not self.blocked else None  # drift: it lost its mode
        return disk.action(self.before, self.after)


class Plan:
    """Nothing here writes. The manifest is brought up to date in memory only."""

    def __init__(self, env: Mapping[str, str], data_folder: str) -> None:
        self.env, self.data_folder = env, data_folder
        self.manifest = Manifest(data_folder)
        self.places = launchers.Places(paths.home(env), data_folder, self.manifest.data_folders)
        self.changes: list[Change] = []
        self.left: list[str] = []  # what has to do with atlaso and is the user's, so that `take_down` leaves it
        self._only_looking = False

    @property
    def pending(self) -> list[Change]:
        return [change for change in self.changes if change.action]

    def site(self, install: Install) -> InstallTarget:
        return InstallTarget(
            install.tool, self.env, self.data_folder, read_values, liberties, install.project, install.plugin
        )

    def set_up(self, wanted: Sequence[Install]) -> "Plan":
        for file, after in launchers.contents(self.data_folder).items():
            before = disk.read(file)
            self._add(Change(None, file, "launcher", before, after, _state(file, before, after, True), 0o700))
        for install in wanted:
            former = self._all_files(install)
            pieces = self._describe(install)
            self.manifest.drop(install)
            self.manifest.installs.append(install)
            for file in former.documents:  # first, so that hooks.json and a plugin bundle are never both in force
                if file not in install.documents:
                    with self._reporting_errors(install, file):
                        self._strip(install, file)
            for file in former.own_files:
                if file not in install.own_files:
                    self._delete(install, file)
            for file in install.documents:
                with self._reporting_errors(install, file):
                    self._merge(install, file, [piece for piece in pieces if piece.file == file])
            for piece in pieces:
                if isinstance(piece, OwnFile):
                    with self._reporting_errors(install, piece.file):
                        self._place(install, piece)
        return self

    def survey(self, installs: Sequence[Install]) -> list[Change]:
        """Gives the state of each file. One that would stop `setup` is reported as drift, and hides no other."""
        self._only_looking = True
        return self.set_up(installs).changes

    @contextmanager
    def _reporting_errors(self, install: Install, file: str) -> Iterator[None]:
        try:
            yield
        except AtlasoError as error:
            if not self._only_looking:
                raise
            self.changes.append(Change(install.tool, file, "", None, None, "drift", blocked=str(error)))

    def take_down(self, unwanted: Sequence[Install]) -> "Plan":
        formers = [self._all_files(install) for install in unwanted]
        for install in formers:
            self.manifest.drop(install)
        for install in formers:
            for file in install.documents:
                self._strip(install, file)
            for file in install.own_files:
                self._delete(install, file)
        return self

    def remove_launchers(self) -> None:
        for file in launchers.contents(self.data_folder):
            self._add(Change(None, file, "launcher", disk.read(file), None, "ok", 0o700))

    def _describe(self, install: Install) -> list[ConfigEntry]:
        """Gives the entries that the host asks for, and puts the names of their files in `install`."""
        pieces = hosts.load(install.tool).config(self.site(install))
        install.own_files = [piece.file for piece in pieces if isinstance(piece, OwnFile)]
        install.documents = list(dict.fromkeys(piece.file for piece in pieces if not isinstance(piece, OwnFile)))
        return pieces

    def _all_files(self, install: Install) -> Install:
        """Lists every file in which this install may have left something, with or without a manifest to say so."""
        forms = [Install(install.tool, install.project, plugin) for plugin in (False, True)]
        for form in forms:
            self._describe(form)
        forms += [recorded for recorded in self.manifest.installs if recorded.key == install.key]
        documents = list(dict.fromkeys(file for form in forms for file in form.documents))
        documents += [file[:-1] for file in documents if file.endswith(".jsonc") and file[:-1] not in documents]
        own_files = list(dict.fromkeys(file for form in forms for file in form.own_files))
        return Install(install.tool, install.project, install.plugin, documents, own_files)

    def _merge(self, install: Install, file: str, pieces: list[ConfigEntry]) -> None:
        before = disk.read(file)
        document = Document(file, before, self.places)
        had_ours = bool(document.our_entries())
        kinds = {"hooks": Hook, "MCP server": McpEntry}
        what = " and ".join(name for name, kind in kinds.items() if any(isinstance(piece, kind) for piece in pieces))
        if any(isinstance(piece, Approvals) or getattr(piece, "approvals", None) for piece in pieces):
            what += "; the agent may read the memory and add notes without asking, but not forget"
        change = Change(install.tool, file, what, before, before, "missing", 0o666 if install.project else 0o600)
        other = self._sharer(install, file)
        if other:
            change.blocked = f"{file} is the same file as one of {other}'s, and each tool needs its own; unlink them"
            install.documents = [name for name in install.documents if name != file]
            return self._add(change, install)
        if any(isinstance(piece, McpEntry) and document.has_foreign_server(piece) for piece in pieces):
            change.blocked = (
                f"{file} has another MCP server named atlaso, or one for a data folder that is not here; "
                "rename or remove it, then run `atlaso setup`"
            )
        document.add(pieces)
        change.after = document.content
        if had_ours or not (change.action or change.blocked):
            change.state = "drift" if change.after != before or change.blocked else "ok"
        if change.action or file not in self.manifest.originals:
            original = self._undone(file, before)
            document.strip(Document(file, original, self.places).values)
            self.manifest.remember(file, original, document.content)
        alone = Document(file, None, self.places)
        if change.action and disk.read_only_place(file):
            alone.add(pieces)
        return self._add(change, install, declare=alone.text)

    def _place(self, install: Install, piece: OwnFile) -> None:
        before, after = disk.read(piece.file), os.fsencode(piece.text)
        mode = 0o777 if piece.event else 0o666
        if not install.project:
            mode &= 0o700
        state = _state(piece.file, before, after, bool(piece.event))
        change = Change(install.tool, piece.file, _purpose(piece.file), before, after, state, mode)
        if before is not None and MARK.encode() not in before:  # the user's own, or their version of ours
            change.after, change.state = before, "ok"
            found = (calls.in_command(line, self.places.home) for line in os.fsdecode(before).splitlines())
            if piece.event and not any(call and self.places.works(call) for call in found):
                change.state, change.blocked = "missing", _taken_event(piece, self.site(install))
            elif piece.file.endswith((".js", ".ts")) and not launchers.is_named_in(before):
                change.state, change.blocked = "missing", f"{piece.file} is not ours; rename it and run `atlaso setup`"
        self._add(change, install, declare=piece.text)

    def _strip(self, install: Install, file: str) -> None:
        before = self._read_unshared(install, file)
        if before is None:
            return
        try:
            after = self._undone(file, before)
        except BadInput:
            if launchers.is_named_in(before):
                raise
            return  # broken, but with nothing of ours in it
        self.left += [f"{disk.shown(file)}: {entry}" for entry in Document(file, before, self.places).other_entries()]
        if after != before:
            self._add(Change(install.tool, file, "our entries", before, after, "drift"), install)

    def _delete(self, install: Install, file: str) -> None:
        before = self._read_unshared(install, file)
        if before and MARK.encode() in before:
            mode = os.stat(file).st_mode & 0o777
            self._add(Change(install.tool, file, _purpose(file), before, None, "drift", mode), install)
        elif before and b"atlaso" in before:
            self.left.append(f"{disk.shown(file)}: your own {_purpose(file)}, which names atlaso")

    def _read_unshared(self, install: Install, file: str) -> bytes | None:
        return disk.read(file) if os.path.isfile(file) and not self._sharer(install, file) else None

    def _undone(self, file: str, content: bytes | None) -> bytes | None:
        """Gives the file without our entries: its backup, byte for byte, if nothing else in it has changed since."""
        if content is None:
            return None
        original, backup = self.manifest.originals.get(file), self.manifest.backup_of(file)
        document = Document(file, content, self.places)
        document.strip(Document(file, backup, self.places).values)
        if backup is not None and original and fingerprint(document.content) == original.stripped:
            return backup
        made_by_us = not original.backup if original else document.content != content and not os.path.islink(file)
        return None if made_by_us and document.is_bare else document.content

    def _sharer(self, install: Install, file: str) -> str | None:
        """Names another tool that uses this same file, through a link."""
        for other in self.manifest.installs:
            if other.key != install.key and paths.real(file) in map(paths.real, other.documents + other.own_files):
                return other.tool
        return None

    def _add(self, change: Change, install: Install | None = None, declare: str = "") -> None:
        if change.action:
            if any(paths.real(other.file) == paths.real(change.file) for other in self.pending):
                return  # a skills folder that two tools share
            if install and install.project and not paths.is_inside(change.file, install.project):
                raise BadInput(f"{change.file} is behind a link that leaves the project; remove the link")
            if install and disk.read_only_place(change.file):
                _leave_to_the_user(change, install, declare)
        self.changes.append(change)

    def check_writable(self) -> None:
        for change in self.pending:
            reason = disk.why_unwritable(change.file)
            if reason:
                raise StorageError(f"cannot {change.action} {change.file}, so nothing was changed: {reason}")


def _leave_to_the_user(change: Change, install: Install, declare: str) -> None:
    """A read-only file is made by something else, such as Nix, and only that can change it."""
    if declare:
        remedy = f"`{install.command('setup')} --dry-run` prints what to declare for it"
    else:
        remedy = f"take {'the file' if change.after is None else 'our entries'} out of whatever makes it"
    change.blocked = f"{disk.shown(change.file)} is read-only; {remedy}"
    change.after, change.declare = change.before, declare


def _state(file: str, before: bytes | None, after: bytes, executable: bool) -> State:
    if before is None:
        return "missing"
    return "ok" if before == after and (not executable or os.access(file, os.X_OK)) else "drift"


def _purpose(file: str) -> str:
    return _PURPOSES.get(os.path.splitext(file)[1], "hook")


def _taken_event(piece: OwnFile, site: InstallTarget) -> str:
    elsewhere = "without --project" if site.project else "with --project DIR"
    return (
        f"{piece.file} is your own hook, and the tool takes only one file an event in a folder, so ours is left out; "
        f"run `atlaso setup --tool {site.tool}` {elsewhere}, or have yours pipe its input to: "
        f"{shell.call(site.hook_argv(piece.event or ''))}"
    )


def apply(data_folder: str, make_plan: Callable[[], Plan]) -> Plan:
    """Plans afresh, because a running host may have saved its config since the plan was shown."""
    folder = os.path.join(data_folder, "install")
    files.make_folder(folder)
    try:
        with FileLock(os.path.join(folder, "lock"), timeout=_LOCK_SECONDS, mode=0o600):
            for _ in range(_ATTEMPTS):
                plan = make_plan()
                contested = _attempt(plan)
                if not contested:
                    return plan
    except Timeout:
        raise Unavailable("another `atlaso setup` or `uninstall` is running; wait for it to end") from None
    raise Unavailable(f"{contested} keeps changing, so nothing was changed; close the tool that writes it")


def _attempt(plan: Plan) -> str | None:
    """Carries out a plan. If a file has changed meanwhile, it undoes what it did and gives that file."""
    plan.check_writable()
    earlier, manifest = Manifest(plan.data_folder), plan.manifest
    made = [folder for change in plan.pending if change.after for folder in disk.missing_folders(change.file)]
    earlier.made_folders = manifest.made_folders = sorted({*manifest.made_folders, *made})
    # What is being added goes on record first, and what is being removed last, so a crash strands nothing.
    if {install.key for install in manifest.installs} >= {install.key for install in earlier.installs}:
        manifest.save()
    done: list[Change] = []
    try:
        for change in plan.pending:
            if disk.read(change.file) != change.before:
                return change.file
            disk.write(change.file, change.after, change.mode)
            done.append(change)
    finally:
        if done == plan.pending:
            manifest.tidy()
        else:
            for change in reversed(done):
                if disk.read(change.file) == change.after:
                    disk.write(change.file, change.before, change.mode)
            earlier.tidy()
    return None
