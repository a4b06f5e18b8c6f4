"""Kilo: its CLI and its extension, which are built on OpenCode 1."""

from typing import TYPE_CHECKING

from atlaso.hosts.opencode import OpenCode

if TYPE_CHECKING:
    from atlaso.hosts.base.config import InstallTarget


class Kilo(OpenCode):
    TITLE = "Kilo"
    ALIASES = ("kilocode", "kilo-code")
    PROGRAMS = ("kilo", "kilocode")
    AFTER_SETUP = "Restart Kilo."
    PROJECT_FOLDER = ".kilo"

    def traces(self, site: "InstallTarget") -> list[str]:
        return [*super().traces(site), f"{site.home}/.vscode/extensions/kilocode.kilo-code-*"]


HOST = Kilo()
