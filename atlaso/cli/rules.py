"""`atlaso rules`, `pin` and `unpin`."""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from atlaso.cli.common import DryRun, Ids, Json, Personal, client, count, describe, say, say_if_unsent, show_found
from atlaso.client.public import Found
from atlaso.errors import NotFound, Unavailable
from atlaso.install.rules_block import files_holding, sync_rules
from atlaso.records import Record, plain_id, timestamp
from atlaso.workspace.project import project_root

app = Typer(help="Standing rules, which every session is given at its start.", no_args_is_help=True)
_PAGE = 100


@app.command()
def add(text: Annotated[list[str], Argument(help="The rule.")], personal: Personal = False) -> None:
    """Add a rule."""
    began = timestamp(time.time())
    record, sent = client().remember(" ".join(text), personal=personal, rule=True)
    done = "Added a rule" if record["stated_at"] >= began else "That is a rule already,"
    say(f"{done} for {record['project'] or 'all projects'}:\n{describe(record)}")
    say_if_unsent(sent)


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List this project's rules and your personal ones."""
    show_found(_rules_in_force(), as_json, "No rules. Add one with `atlaso rules add`.")


@app.command()
def remove(ids: Ids) -> None:
    """Remove rules, for good."""
    rules = [record for record in client().get(ids).records if record["kind"] == "rule"]
    unknown = [id_ for id_ in ids if not any(rule["id"].startswith(plain_id(id_)) for rule in rules)]
    if unknown:
        raise NotFound(f"no rule has the id {', '.join(unknown)}; `atlaso rules list` shows ids")
    forgotten = client().forget(ids)
    say(f"Removed {count(len(forgotten.ids), 'rule')}.")
    say_if_unsent(forgotten.sent)
    _name_outdated_files(rules)


def pin(ids: Ids) -> None:
    """Make notes standing rules, which every session is given at its start."""
    pinned = client().pin(ids)
    say("\n".join([f"Pinned {count(len(pinned), 'note')}:", *map(describe, pinned)]))


def unpin(ids: Ids) -> None:
    """Make rules ordinary notes again."""
    notes = client().pin(ids, pinned=False)
    say("\n".join([f"Unpinned {count(len(notes), 'note')}:", *map(describe, notes)]))
    _name_outdated_files(notes)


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
    root, found = Path(project_root(os.getcwd())), _rules_in_force().records
    rules = [record["text"] for record in found if personal or record["scope"] == "project"]
    for path, action in sync_rules(root, rules, target, dry_run):
        say(f"{action:9}  {path.relative_to(root)}")
    outcome = f"{count(len(rules), 'rule')}."
    if len(found) > len(rules):
        outcome += f" {count(len(found) - len(rules), 'personal rule')} left out; see --personal."
    say(f"{outcome} Dry run: nothing was changed." if dry_run else outcome)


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
