"""Which tools a command is about."""

import shutil
from collections.abc import Sequence
from glob import escape, glob

from atlaso import hosts
from atlaso.domain.records import TOOLS
from atlaso.errors import AtlasoError
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan

_ALIASES = {"claude": "claude-code", "gemini-cli": "gemini", "open-code": "opencode"}


def named(typed: Sequence[str]) -> list[str]:
    """Tool names as people type them, such as `Claude Code` or `cursor,codex`. An unknown one is refused."""
    names = ("-".join(name.lower().replace("_", " ").split()) for entry in typed for name in entry.split(","))
    tools = list(dict.fromkeys(_ALIASES.get(name, name) for name in names))
    for tool in tools:
        hosts.load(tool)
    return tools


def detected(plan: Plan) -> list[str]:
    def present(tool: str) -> bool:
        host, site = hosts.load(tool), plan.site(Install(tool))
        patterns = (escape(trace).replace("[*]", "*") for trace in host.traces(site))
        on_path = any(shutil.which(program, path=plan.env.get("PATH", "")) for program in host.PROGRAMS)
        return on_path or any(map(glob, patterns))

    return list(filter(present, TOOLS))


def installed(plan: Plan) -> list[Install]:
    """What the manifest lists, and what the user's config shows: that outlives a deleted data folder."""
    found = [Install(install.tool, install.project, install.plugin) for install in plan.manifest.installs]
    for tool in TOOLS:
        if not plan.manifest.find(tool, None):
            try:
                left = Plan(plan.env, plan.data_folder).take_down([Install(tool)]).pending
            except AtlasoError:  # a broken file with something of ours in it, which the caller will name
                found.append(Install(tool))
            else:
                if files := [change.file for change in left if change.what != "skill"]:
                    found.append(Install(tool, plugin=any("/plugins/local/" in file for file in files)))
    return found
