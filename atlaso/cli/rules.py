"""`atlaso rules`, `pin` and `unpin`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from atlaso import hosts
from atlaso.binding import is_binding
from atlaso.binding.rules import LONGEST_LIFT_SECONDS, ONLY_THE_USER, is_lifted
from atlaso.cli import outcomes
from atlaso.cli.common import (
    DryRun,
    Ids,
    Json,
    Personal,
    client,
    count,
    describe,
    say,
    say_if_unsent,
    settings,
    show_found,
    warn,
)
from atlaso.client.daemon_calls import daemon_in
from atlaso.client.public import Found
from atlaso.errors import BadInput, NotFound, Unavailable
from atlaso.install.manifest import Manifest
from atlaso.install.rules_block import files_holding, sync_rules
from atlaso.records import Record, plain_id
from atlaso.system import paths
from atlaso.workspace.project import project_root

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations

app = Typer(help="Standing rules, which every session is given at its start.", no_args_is_help=True)
_PAGE = 100
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3_600),
    **dict.fromkeys(("d", "day"), 86_400),
}


Id = Annotated[str, Argument(metavar="ID")]
Block = Annotated[
    list[str] | None, Option(metavar="COMMAND", help="Stop agents running this command. Repeat it for more.")
]
Protect = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Stop agents editing these files. Repeat it for more.")
]


@app.command()
def add(
    text: Annotated[list[str], Argument(help="The rule.")],
    personal: Personal = False,
    block: Block = None,
    protect: Protect = None,
) -> None:
    """Add a rule. With --block or --protect it is binding."""
    if block or protect:
        refuse_an_agent()
    shared = _operations().shares()  # the rule replaces a note in the same words
    reply = _operations().add_rule(" ".join(text), personal, block or [], _from_root(protect or []))
    place = f"for {reply['record']['project'] or 'all projects'}"
    if reply.get("is_wider"):
        say_changed(f"That is a rule already, {place}, and it now stops these", reply)
    else:
        say_changed(f"Added a rule {place}" if reply["is_new"] else f"That is a rule already, {place}", reply)
    outcomes.say_effects_on_shared_notes(shared)


@app.command()
def bind(id_: Id, block: Block = None, protect: Protect = None) -> None:
    """Make a rule or a note binding, or add to what it stops. This also ends a lift."""
    refuse_an_agent()
    say_changed("It binds now", _operations().bind(id_, block or [], _from_root(protect or [])))


@app.command()
def unbind(id_: Id) -> None:
    """Let a rule stop nothing. It is still given to every chat."""
    refuse_an_agent()
    say_changed("It stops nothing now", _operations().unbind(id_))


@app.command()
def lift(
    id_: Id,
    duration: Annotated[str, Option("--for", metavar="TIME", help="Such as 10m, 2h or 1d; at most 30d.")] = "1h",
) -> None:
    """Let a rule stop nothing for a while."""
    refuse_an_agent()
    say_changed("Lifted", _operations().lift(id_, _seconds(duration)))


@app.command()
def accept(id_: Id) -> None:
    """Adopt a proposed, imported or team rule, with what it stops."""
    refuse_an_agent()
    say_changed("Accepted", _operations().accept_rule(id_))


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List this project's rules and your personal ones."""
    show_found(_rules_in_force(), as_json, "No rules. Add one with `atlaso rules add`.")
    outcomes.warn_of_rules_left_out()


@app.command()
def remove(ids: Ids) -> None:
    """Remove rules, for good."""
    rules = [record for record in client().get(ids).records if record["kind"] == "rule"]
    unknown = [id_ for id_ in ids if not any(rule["id"].startswith(plain_id(id_)) for rule in rules)]
    if unknown:
        raise NotFound(f"no rule has the id {', '.join(unknown)}; `atlaso rules list` shows ids")
    if any(map(is_binding, rules)):
        refuse_an_agent()
    forgotten = client().forget(ids)
    outcomes.say_erased("Removed", count(len(forgotten.ids), "rule"), forgotten.remaining)
    say_if_unsent(forgotten.sent)
    _name_outdated_files(rules)


def pin(ids: Ids) -> None:
    """Make notes rules, which every chat is given."""
    _pin(ids, pinned=True)
    outcomes.warn_of_rules_left_out()


def unpin(ids: Ids) -> None:
    """Make rules ordinary notes again."""
    _name_outdated_files(_pin(ids, pinned=False))


def _pin(ids: list[str], pinned: bool) -> list[Record]:
    pages = (client().get(ids[first : first + _PAGE]).records for first in range(0, len(ids), _PAGE))
    kinds = {record["id"]: record["kind"] for page in pages for record in page}
    records = client().pin(ids, pinned=pinned)
    changed = [record for record in records if record["kind"] != kinds.get(record["id"])]
    if changed:
        say(
            "\n".join([f"{'Pinned' if pinned else 'Unpinned'} {count(len(changed), 'note')}:", *map(describe, changed)])
        )
    for record in records:
        if record not in changed:
            say(f"{record['id']} is a {record['kind']} already.")
    return records


@app.command()
def sync(
    target: Annotated[
        list[str] | None,
        Option(help="AGENTS.md, CLAUDE.md, .clinerules or cursor. Default: those present."),
    ] = None,
    personal: Annotated[
        bool, Option("--personal", help="Write your personal rules too, though others may read these files.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Write the rules into a managed block of this project's instruction files."""
    root, found = Path(project_root(os.getcwd())), _rules_in_force().records
    rules = [record["text"] for record in found if personal or record["scope"] == "project"]
    for path, action in sync_rules(root, rules, target, dry_run):
        say(f"{action:9}  {path.relative_to(root)}")
    outcome = f"{count(len(rules), 'rule')}."
    if len(found) > len(rules):
        outcome += f" {count(len(found) - len(rules), 'personal rule')} left out; see --personal."
    say(f"{outcome} Dry run: nothing was changed." if dry_run else outcome)


def _operations() -> "Operations":
    workspace = None if settings().project else os.getcwd()
    return daemon_in(settings().folder, project=client().project, workspace=workspace)


def refuse_an_agent() -> None:
    for host in hosts.every():
        if any(map(os.environ.get, host.SHELL_VARIABLES)):
            raise BadInput(f"this shell is {host.TITLE}'s agent's, and {ONLY_THE_USER}")


def _from_root(globs: list[str]) -> list[str]:
    """Takes a path as people type it too: absolute, or from the folder that they are in."""
    root, found = project_root(os.getcwd()), []
    for glob in map(os.path.expanduser, globs):
        start = re.split(r"[*?[]", glob)[0]
        is_from_here = bool(start) and os.path.exists(start) and not os.path.exists(os.path.join(root, start))
        within = paths.relative(paths.real(glob), root) if os.path.isabs(glob) or is_from_here else None
        if within:
            glob = within if "/" in within else f"/{within}"
        elif os.path.isabs(glob) and os.path.exists(start) and start.strip("/"):
            raise BadInput(f"{glob} is outside this project; a rule protects the files of a repository")
        found.append(glob)
    return found


def _seconds(typed: str) -> int:
    parts = re.findall(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?", typed.strip().lower())
    lengths = [float(number) * _UNITS.get(unit.removesuffix("s") or unit, 0) for number, unit in parts]
    is_whole = "".join(map("".join, parts)) == "".join(typed.lower().split())
    if not (lengths and all(lengths) and is_whole and 1 <= sum(lengths) <= LONGEST_LIFT_SECONDS):
        raise BadInput(f"--for must be a time such as 10m, 2h or 1d, of at most 30d, and not {typed!r}")
    return round(sum(lengths))


def say_changed(outcome: str, reply: dict[str, Any]) -> None:
    say(f"{outcome}:\n{describe(reply['record'])}")
    say_if_unsent(reply["sent"])
    outcomes.warn_of_rules_left_out()
    if is_binding(reply["record"]) and not is_lifted(reply["record"]):
        say("This stops an agent's mistakes. It is no sandbox: a script or another program can still do the same.")
        _warn_of_unguarded_tools()


def _warn_of_unguarded_tools() -> None:
    for install in Manifest(settings().folder).installs:
        host = hosts.load(install.tool)
        events = [name for name, (kind, _) in host.EVENTS.items() if kind == "before"]
        if not events:
            warn(f"{host.TITLE} cannot deny a call, so its agent is only told of the rule")
        elif not any(map(install.has_hook, events)):
            warn(f"{host.TITLE} does not check binding rules yet; run `{install.command('setup')}`")


def _name_outdated_files(former_rules: list[Record]) -> None:
    """The files are only named, since nothing is written in a project unasked."""
    root = Path(project_root(os.getcwd()))
    paths = files_holding(root, [rule["text"] for rule in former_rules])
    if paths:
        say(f"Still in {', '.join(path.relative_to(root).as_posix() for path in paths)}; run `atlaso rules sync`.")


def _rules_in_force() -> Found:
    """Gives the oldest first. The first page comes from `recent`, which the local copy can answer too."""
    found = client().recent(limit=_PAGE, kinds=["rule"])
    records, more = found.records, found.has_more
    while more:
        page = client().search(kinds=["rule"], limit=_PAGE, offset=len(records))
        records, more = records + page.records, page.has_more
    if found.offline and len(records) == _PAGE:
        raise Unavailable(f"more than {_PAGE} rules cannot be listed from the local copy; see `atlaso status`")
    return Found([record for record in reversed(records) if not record["replaced_by"]], found.offline)
