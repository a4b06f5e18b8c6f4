"""Which tools a command is about."""

import shutil
from collections.abc import Sequence
from glob import escape, glob

from atlaso import hosts
from atlaso.errors import AtlasoError
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan
from atlaso.records import TOOLS


def named(typed: Sequence[str]) -> list[str]:
    """Tool names as people type them, such as `Claude Code` or `cursor,codex`. An unknown one is refused."""
    names = (_dashed(name) for entry in typed for name in entry.split(","))
    aliases = {alias: host.name for host in hosts.every() for alias in (*host.ALIASES, _dashed(host.TITLE))}
    tools = list(dict.fromkeys(aliases.get(name, name) for name in names))
    for tool in tools:
        hosts.load(tool)
    return tools


def _dashed(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").split())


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
                    bundle = hosts.load(tool).PLUGIN_BUNDLE
                    found.append(Install(tool, plugin=bool(bundle) and any(bundle in file for file in files)))
    return found
