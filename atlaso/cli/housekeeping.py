"""`atlaso stats` and `cleanup`."""

import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from atlaso.cli.common import DryRun, Json, count, daemon, emit_json, say, settings
from atlaso.errors import BadInput
from atlaso.records import one_line


def stats(as_json: Json = False) -> None:
    """Count the memories by kind, scope, tool and bank."""
    found = daemon().stats()
    found["disk_bytes"] = _disk_use()
    if as_json:
        emit_json(found)
        return
    span = f", from {found['oldest'][:10]} to {found['newest'][:10]}" if found["total"] else ""
    say(f"{count(found['total'], 'memory', 'memories')}{span}; {found['replaced']:,} replaced")
    for group, unnamed in (("kinds", ""), ("scopes", ""), ("tools", "commands"), ("banks", "default")):
        if found[group]:
            say(f"  {group:7} " + ", ".join(f"{one_line(name) or unnamed} {n:,}" for name, n in found[group].items()))
    say(f"{found['disk_bytes'] / 1e6:,.1f} MB in {settings().folder}")


def cleanup(
    days: Annotated[
        int | None, Option(help="Keep observations this many days. Default: the observation_days setting.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Delete old observations and episodes, and free their disk space. Notes, rules and summaries stay."""
    days, episode_days = days if days is not None else settings().observation_days or None, settings().episode_days
    if days is None and not episode_days:
        raise BadInput("observation_days and episode_days are 0, which keeps them for good; give --days")
    result = daemon().cleanup(days=days, dry_run=dry_run)
    if as_json:
        emit_json(result)
        return
    ages = [f"observations older than {count(days, 'day')}"] if days is not None else []
    ages += [f"unused episodes older than {count(episode_days, 'day')}"] * bool(episode_days)
    what = f"{count(result['removed'], 'record')} ({' and '.join(ages)})"
    say(
        f"Would delete {what}."
        if dry_run
        else f"Deleted {what}; the brain freed {result['freed_bytes'] / 1e6:,.1f} MB."
    )


def _disk_use() -> int:
    total = 0
    for folder, _, names in os.walk(settings().folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
