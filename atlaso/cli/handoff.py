"""`atlaso handoff`."""

import os

from atlaso.cli.common import Json, client, daemon, emit_json, say
from atlaso.records import one_line
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.workspace.project import repository_of


def handoff(as_json: Json = False) -> None:
    """Print where the latest work on this branch stopped, to paste into a tool that has no hooks."""
    repository = repository_of(os.getcwd())
    branch = valid_unicode((repository and repository.branch()) or "")
    record = daemon(client().project).handoff(branch)
    if as_json:
        emit_json(record)
    elif record:
        say("\n".join(map(one_line, record["text"].splitlines())))
        say(one_line(f"({record['tool']}, {record['stated_at'][:16].replace('T', ' ')} UTC, {record['id']})"))
    else:
        say(f"No work is recorded here{f' on {one_line(branch)}' if branch else ''} yet.")
