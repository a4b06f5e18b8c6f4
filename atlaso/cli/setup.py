"""`atlaso setup` and `atlaso uninstall`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Abort, Option

from atlaso import hosts
from atlaso.cli import account, common, config, writer_offer
from atlaso.cli.common import TOOL_NAMES, DryRun, Json, Yes, at_terminal, daemon, emit_json, say, settings, warn
from atlaso.cli.import_offer import ImportOffer
from atlaso.errors import BadInput, SignedOut, Unavailable
from atlaso.install import leftovers, tools
from atlaso.install.disk import shown
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan, apply
from atlaso.records import EMBEDDED, TOOLS
from atlaso.settings.table import WriterChoice
from atlaso.store import Store, revocations
from atlaso.store.account import saved_account
from atlaso.system import files, paths, processes


def setup(
    tool: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"One of {TOOL_NAMES}. Repeat it for more. Default: those found."),
    ] = None,
    server: Annotated[str | None, Option(metavar="URL", help="Use a remote brain.")] = None,
    project: Annotated[Path | None, Option(metavar="DIR", help="Install in this project only.")] = None,
    cursor_plugin: Annotated[
        bool | None, Option(help="Put Cursor's MCP server and skill in a plugin. Default: as before.")
    ] = None,
    writer: Annotated[
        WriterChoice | None,
        Option(help="Test and save the model that writes notes. Default: ask."),
    ] = None,
    verify: Annotated[bool, Option("--verify", help="Report each file as ok, drift or missing.")] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Connect your coding agents to one memory."""
    named, folder = common.tools_named(tool), _project_folder(project)
    if verify:
        _verify(named, folder, as_json)
        return
    wanted = _wanted(named, folder, cursor_plugin)
    names = [install.tool for install in wanted]
    writer_offer.check(writer, names)
    if not _agreed(new_plan().set_up(wanted), dry_run, yes, as_json):
        return
    _connect(server, names)
    done = apply(settings().folder, lambda: new_plan().set_up(wanted))
    # `--yes` agrees to the plan, and not to reading old chats or sending any to a model.
    may_ask, failure = at_terminal() and not yes, None
    try:
        # The writer's setting holds for every tool that is set up, and not only for those of this run.
        everywhere = list(dict.fromkeys([*names, *(install.tool for install in tools.installed(new_plan()))]))
        with Store(settings().folder) as store:
            failure = writer_offer.offer(store, writer, everywhere, may_ask)
            if may_ask:
                ImportOffer(store, names, folder).make()
            else:
                say(
                    "No earlier chat was read. `atlaso setup` offers that at a terminal; or see `atlaso import --help`."
                )
    except (KeyboardInterrupt, Abort):
        say("\nStopped, and nothing is lost. Run `atlaso setup` again to go on from here.")
        raise
    finally:
        _say_next_steps(wanted, done)
        if failure:
            warn(failure)
    if failure and writer:
        sys.exit(1)


def _connect(flag: str | None, names: list[str]) -> None:
    """Fetches the model, signs in if need be, mints each tool's credential and proves a round trip."""
    folder, server = settings().folder, account.chosen_server(flag)
    saved = saved_account(folder)
    files.make_folder(folder)
    files.make_private(folder)
    if flag:
        os.environ["ATLASO_SERVER"] = server  # the flag wins for the rest of this command
    if server == EMBEDDED:
        try:
            config.fetch_model(settings().embedding_model)
        except Unavailable as failure:
            warn(f"{failure}. Until `atlaso setup` can fetch it, recall works by keyword")
    if not (saved and saved.signed_in and saved.server == server):
        account.sign_in(server)
    active = [tool for tool in names if tool not in revocations.revoked_tools(folder)]
    try:
        daemon().round_trip_check(tools=active)
    except SignedOut:
        account.sign_in(server)
        daemon().round_trip_check(tools=active)
    say("Stored, recalled and forgot a test note.")
    for tool in set(names) & set(revocations.revoked_tools(folder)):
        warn(str(revocations.error(tool)))


def _say_next_steps(wanted: list[Install], done: Plan) -> None:
    _say_what_to_declare(done)
    left_out = [shown(change.file) for change in done.changes if change.blocked]
    say(f"\nSet up, except in {', '.join(left_out)} (see above). Next:" if left_out else "\nSet up. Next:")
    for install in wanted:
        host = hosts.load(install.tool)
        if any(change.declare for change in done.changes if change.tool == install.tool):
            say(f"  {host.TITLE}: Declare what is printed above; `atlaso setup --verify` then checks it.")
        needed = list(host.obstacles(done.site(install))) or [host.AFTER_SETUP]
        for step in (*needed, *host.optional_steps(done.site(install))):
            say(f"  {host.TITLE}: {step}")
    if any(install.project for install in wanted):
        say("The project's files now name atlaso, so keep those changes out of commits unless your team uses it.")
    say("`atlaso doctor` shows whether each tool's hooks fire.")


def _say_what_to_declare(plan: Plan) -> None:
    whole = {file for install in plan.manifest.installs for file in install.own_files}
    for change in plan.changes:
        if change.declare:
            what = "these entries beside your own, in place of any earlier ones of atlaso"
            if change.file in whole:
                what = "it as an executable file with this text" if change.mode & 0o100 else "it with this text"
            say(f"\n{shown(change.file)} is read-only. Where it is made, as in Home Manager, declare {what}:\n")
            say(change.declare.rstrip())


def uninstall(
    tool: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this tool. Repeat it for more. Default: all.")
    ] = None,
    project: Annotated[Path | None, Option(metavar="DIR", help="Only this project's files.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Take atlaso out of your agents' config. Your memories are kept."""
    named, present = common.tools_named(tool) or list(TOOLS), tools.installed(new_plan())
    folder = _project_folder(project, known=[install.project for install in present])
    if folder:
        unwanted = [Install(name, folder) for name in named]
    else:
        unwanted = [install for install in present if install.tool in named]
    is_last = {install.key for install in present} <= {install.key for install in unwanted}

    def make_plan() -> Plan:
        plan = new_plan().take_down(unwanted)
        if is_last:
            plan.remove_launchers()
        return plan

    plan = make_plan()
    if not _agreed(plan, dry_run, yes, as_json, says_obstacles=dry_run):
        return
    if not (os.path.isdir(settings().folder) or plan.pending):
        common.say_list("Left in place", leftovers.in_config(plan, unwanted))
        return
    apply(settings().folder, make_plan)
    for install in unwanted:
        hosts.withdraw_notes(settings().folder, install.tool)
    if is_last:
        processes.stop_daemon(settings().folder)
    for name in {change.tool for change in plan.pending if change.after and change.file.endswith(".json")}:
        if name and (remark := hosts.load(name).AFTER_UNINSTALL):
            say(remark)
    if plan.pending:
        say("Removed. Restart any agent that is running.")
    _say_what_is_left(plan, unwanted, is_last)


def _say_what_is_left(plan: Plan, removed: list[Install], is_last: bool) -> None:
    for file in (change.file for change in plan.pending if change.what == "our entries"):
        if os.path.islink(file) or os.path.islink(os.path.dirname(file)):
            say(f"{shown(file)} is linked. If another home shares it and keeps atlaso, run `atlaso setup` there.")
    left = list(leftovers.in_config(plan, removed))
    if is_last:
        left += leftovers.elsewhere(settings().folder)
    else:
        for install in tools.installed(new_plan()):
            where = f" in {shown(install.project)}" if install.project else ""
            left.append(f"{hosts.load(install.tool).TITLE}{where}: still set up")
        left.append(f"{shown(settings().folder)}: your memories, settings and credentials")
    common.say_list("Left in place", left)


def new_plan() -> Plan:
    return Plan(os.environ, settings().folder)


def _project_folder(project: Path | None, known: Sequence[str | None] = ()) -> str | None:
    """A `known` project may have been deleted since."""
    if project is None:
        return None
    folder = paths.real(str(project.expanduser()))
    if not os.path.isdir(folder) and folder not in known:
        raise BadInput(f"{project} is not a folder; give --project the root of a project")
    if folder == paths.real(paths.home(os.environ)):
        raise BadInput("the home folder is not a project; leave out --project to install for all projects")
    return folder


def _wanted(named: list[str], project: str | None, plugin: bool | None) -> list[Install]:
    plan = new_plan()
    installed = tools.installed(plan)
    present = {install.tool: install for install in installed if install.project == project}
    names = named or list(dict.fromkeys([*tools.detected(plan), *present]))
    if not names:
        raise BadInput(f"no coding agent was found on this machine; name one with --tool: {TOOL_NAMES}")
    bundled = [name for name in names if hosts.load(name).PLUGIN_BUNDLE]
    if plugin and (project or not bundled):
        raise BadInput("--cursor-plugin installs Cursor for all projects; use it with --tool cursor and no --project")
    if plugin is None:
        plugin = any(install.plugin for install in present.values())
    for other in installed:
        if other.tool not in bundled:
            continue
        title = hosts.load(other.tool).TITLE
        if project and other.plugin:
            raise BadInput(f"{title}'s plugin bundle already covers this project; name only other tools with --tool")
        if plugin and other.project:
            raise BadInput(f"{title} would run the plugin and a project's hooks; run `{other.command('uninstall')}`")
    return [Install(name, project, plugin and name in bundled) for name in names]


def _agreed(plan: Plan, dry_run: bool, yes: bool, as_json: bool, says_obstacles: bool = True) -> bool:
    """Shows the plan. With no terminal there is nobody to ask, and running the command is the consent."""
    plan.check_writable()
    if as_json and not dry_run:
        raise BadInput("--json only reports; use it with --dry-run or --verify")
    if as_json:
        listed = [change for change in plan.changes if change.action or change.blocked]
        emit_json(
            [
                {"tool": c.tool, "file": c.file, "action": c.action}
                | {"problem": c.blocked or None, "declare": c.declare or None}
                for c in listed
            ]
        )
        return False
    is_blocked = any(change.blocked for change in plan.changes)
    say("Plan:" if plan.pending else f"No file {'can' if is_blocked else 'needs to'} change.")
    for change in plan.pending:
        say(f"  {change.action:6}  {shown(change.file)}  ({change.what})")
    for change in plan.changes:
        if change.declare:
            say(f"  {'skip':6}  {shown(change.file)}  (read-only; what to declare follows)")
        elif change.blocked and says_obstacles:
            warn(change.blocked)
    if dry_run:
        _say_what_to_declare(plan)
        say("Dry run: nothing was changed.")
        return False
    if plan.pending and at_terminal() and not common.confirm("Go ahead?", yes):
        raise Abort
    return True


def _verify(named: list[str], project: str | None, as_json: bool) -> None:
    present = [install for install in tools.installed(new_plan()) if project in (None, install.project)]
    chosen = [install for install in present if not named or install.tool in named]
    chosen += [Install(name, project) for name in named if all(install.tool != name for install in chosen)]
    if not chosen:
        raise BadInput("no tool is set up; run `atlaso setup`")
    surveys = [(install, new_plan().survey([install])) for install in chosen]
    changes = {change.file: change for _, survey in surveys for change in survey}.values()  # the launchers once
    if as_json:
        emit_json([{"tool": c.tool, "file": c.file, "state": c.state, "problem": c.blocked or None} for c in changes])
    else:
        for change in changes:
            say(f"{change.state:7}  {change.tool or 'all':11}  {shown(change.file)}")
    faults = [fault for install, survey in surveys for fault in tools.faults(install, survey)]
    if faults:
        raise BadInput(faults[0] if len(faults) == 1 else f"{faults[0]} (`atlaso doctor` lists the other faults)")
