"""Kilo: its CLI and its extension, which are built on OpenCode 1."""

from typing import TYPE_CHECKING

from atlaso.hosts.base.headless import ProgramRequest, ProgramRun
from atlaso.hosts.opencode import OpenCode, OpenCodeCall

if TYPE_CHECKING:
    from atlaso.hosts.base.config import InstallTarget


class KiloCall(OpenCodeCall):
    PROGRAM = "kilo"

    def command(self, request: ProgramRequest) -> ProgramRun:
        return self.first_version(request)


class Kilo(OpenCode):
    TITLE = "Kilo"
    ALIASES = ("kilocode", "kilo-code")
    PROGRAMS = ("kilo", "kilocode")
    HEADLESS = KiloCall()
    AFTER_SETUP = "Restart Kilo."
    PROJECT_FOLDER = ".kilo"

    def traces(self, site: "InstallTarget") -> list[str]:
        return [*super().traces(site), f"{site.home}/.vscode/extensions/kilocode.kilo-code-*"]


HOST = Kilo()
