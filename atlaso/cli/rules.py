"""`atlaso rules`."""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from atlaso.cli.common import DryRun, Json, client, count, describe, queued, say, show
from atlaso.client.public import Found
from atlaso.errors import NotFound, Unavailable
from atlaso.records import Record, plain_id, timestamp
from atlaso.workspace.project import project_root

app = Typer(help="Standing rules, which every session is given at its start.", no_args_is_help=True)
_PAGE = 100
Ids = Annotated[list[str], Argument(metavar="ID...")]


@app.command()
def add(
    text: Annotated[list[str], Argument(help="The rule.")],
    personal: Annotated[bool, Option("--personal", help="For all projects, not only this one.")] = False,
) -> None:
    """Add a rule."""
    began = timestamp(time.time())
    record, sent = client().remember(" ".join(text), personal=personal, rule=True)
    done = "Added a rule" if record["stated_at"] >= began else "That is a rule already,"
    say(f"{done} for {record['project'] or 'all projects'}:\n{describe(record)}" + f"\n{queued()}" * (not sent))


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List this project's rules and your personal ones."""
    show(_rules(), as_json, "No rules. Add one with `atlaso rules add`.")


@app.command()
def remove(ids: Ids) -> None:
    """Remove rules, for good."""
    rules = [record for record in client().get(ids).records if record["kind"] == "rule"]
    if unknown := [id_ for id_ in ids if not any(rule["id"].startswith(plain_id(id_)) for rule in rules)]:
        raise NotFound(f"no rule has the id {', '.join(unknown)}; `atlaso rules list` shows ids")
    forgotten = client().forget(ids)
    say(f"Removed {count(len(forgotten.ids), 'rule')}." + f" {queued()}" * (not forgotten.sent))
    _say_where_synced(rules)


def pin(ids: Ids) -> None:
    """Make notes standing rules, which every session is given at its start."""
    pinned = client().pin(ids)
    say("\n".join([f"Pinned {count(len(pinned), 'note')}:", *map(describe, pinned)]))


def unpin(ids: Ids) -> None:
    """Make rules ordinary notes again."""
    notes = client().pin(ids, pinned=False)
    say("\n".join([f"Unpinned {count(len(notes), 'note')}:", *map(describe, notes)]))
    _say_where_synced(notes)


@app.command()
def sync(
    target: Annotated[
        list[str] | None,
        Option(help="AGENTS.md, CLAUDE.md, .clinerules or cursor. Default: those that the project has."),
    ] = None,
    personal: Annotated[
        bool, Option("--personal", help="Write your personal rules too, though others may read these files.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Write the rules into a managed block of this project's instruction files."""
    from atlaso.install.rules_block import sync_rules

    root = Path(project_root(os.getcwd()))
    found = _rules().records
    rules = [record["text"] for record in found if personal or record["scope"] == "project"]
    for path, action in sync_rules(root, rules, target, dry_run):
        say(f"{action:9}  {path.relative_to(root)}")
    left_out = f" {count(len(found) - len(rules), 'personal rule')} left out; see --personal." * (
        len(found) > len(rules)
    )
    say(f"{count(len(rules), 'rule')}.{left_out}" + " Dry run: nothing was changed." * dry_run)


def _say_where_synced(former_rules: list[Record]) -> None:
    """Nothing is written in a project unasked."""
    from atlaso.install.rules_block import files_holding

    root = Path(project_root(os.getcwd()))
    if paths := files_holding(root, [rule["text"] for rule in former_rules]):
        say(f"Still in {', '.join(path.relative_to(root).as_posix() for path in paths)}; run `atlaso rules sync`.")


def _rules() -> Found:
    """Those in force, oldest first."""
    found = client().recent(limit=_PAGE, kinds=["rule"])
    records, more = found.records, found.has_more
    while more:
        page = client().search(kinds=["rule"], limit=_PAGE, offset=len(records))
        records, more = records + page.records, page.has_more
    if found.offline and len(records) == _PAGE:
        raise Unavailable(f"more than {_PAGE} rules cannot be listed from the local copy; see `atlaso status`")
    return Found([record for record in reversed(records) if not record["replaced_by"]], found.offline)
