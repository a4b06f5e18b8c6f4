"""What `setup` has done on this machine, with a backup of each file as it was without our entries."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256

from atlaso.errors import StorageError
from atlaso.install import disk
from atlaso.system import files, shell

VERSION = 1


@dataclass
class Install:
    """One tool, set up for the user or for one project."""

    tool: str
    project: str | None = None
    plugin: bool = False
    documents: list[str] = field(default_factory=list)  # shared with their owner
    own_files: list[str] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str | None]:
        return self.tool, self.project

    def command(self, verb: str) -> str:
        """Gives the `atlaso setup` or `atlaso uninstall` that is about this install alone."""
        return shell.join(["atlaso", verb, "--tool", self.tool, *(["--project", self.project] if self.project else [])])

    def has_hook(self, event: str) -> bool:
        """Says whether its files name our hook for this event. Those of an earlier release lack some."""
        shared = any(f"{self.tool} {event}".encode() in (disk.read(file) or b"") for file in self.documents)
        return shared or any(event.encode() in (disk.read(file) or b"") for file in self.own_files)


@dataclass
class Original:
    backup: str | None  # a name in the backups folder; None if there was no such file
    stripped: str  # the digest of what we wrote, less our entries: while it matches, the owner has changed nothing


def fingerprint(content: bytes) -> str:
    return sha256(content).hexdigest()


class Manifest:
    def __init__(self, data_folder: str) -> None:
        self.folder = os.path.join(data_folder, "install")
        self.backups = os.path.join(self.folder, "backups")
        self._path = os.path.join(self.folder, "manifest.json")
        self._unsaved: dict[str, bytes] = {}
        saved = files.read_json(self._path, VERSION) or {}
        try:
            self.installs = [Install(**fields) for fields in saved.get("installs", [])]
            self.originals = {file: Original(**fields) for file, fields in saved.get("originals", {}).items()}
            self.made_folders: list[str] = list(saved.get("made_folders", []))
            self.data_folders: list[str] = sorted({*saved.get("data_folders", []), data_folder})  # it may be moved
        except (TypeError, AttributeError):
            raise StorageError(f"{self._path} is damaged; remove it and run `atlaso setup`") from None

    def find(self, tool: str, project: str | None) -> Install | None:
        return next((install for install in self.installs if install.key == (tool, project)), None)

    def drop(self, install: Install) -> None:
        self.installs = [other for other in self.installs if other.key != install.key]

    def remember(self, file: str, original: bytes | None, stripped: bytes) -> None:
        backup = None
        if original is not None:
            backup = f"{fingerprint(file.encode(errors='replace') + original)[:12]}-{os.path.basename(file)}"
            self._unsaved[backup] = original
        self.originals[file] = Original(backup, fingerprint(stripped))

    def backup_of(self, file: str) -> bytes | None:
        original = self.originals.get(file)
        return disk.read(os.path.join(self.backups, original.backup)) if original and original.backup else None

    def save(self) -> None:
        files.make_folder(self.backups)
        for name, content in self._unsaved.items():
            disk.write(os.path.join(self.backups, name), content, 0o600)
        in_use = {file for install in self.installs for file in install.documents}
        self.originals = {file: original for file, original in self.originals.items() if file in in_use}
        fields = {
            "installs": [asdict(install) for install in self.installs],
            "originals": {file: asdict(original) for file, original in self.originals.items()},
            "made_folders": self.made_folders,
            "data_folders": self.data_folders,
        }
        files.write_json(self._path, fields, VERSION)

    def tidy(self) -> None:
        """Removes the folders that we made and that are empty again, and the backups that nothing needs."""
        for folder in sorted(self.made_folders, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        self.made_folders = [folder for folder in self.made_folders if os.path.isdir(folder)]
        self.save()
        for name in set(os.listdir(self.backups)) - {original.backup for original in self.originals.values()}:
            files.remove(os.path.join(self.backups, name))
