"""`atlaso remember`, `recall`, `recent`, `edit` and `forget`."""

import sys
from typing import Annotated, Literal, cast

from typer import Abort, Argument, Option

from atlaso.cli import mentions
from atlaso.cli.common import (
    Json,
    Yes,
    at_terminal,
    client,
    confirm,
    count,
    describe,
    emit_json,
    queued,
    say,
    show,
)
from atlaso.errors import BadInput, NotFound
from atlaso.records import Kind
from atlaso.system import files

Limit = Annotated[int, Option("--limit", "-n", help="How many at most, up to 100.")]


def remember(
    text: Annotated[list[str], Argument(help="What to remember, or - to read it from stdin.")],
    personal: Annotated[bool, Option("--personal", help="For all projects, not only this one.")] = False,
    tag: Annotated[list[str] | None, Option(help="A tag. Repeat it for more.")] = None,
    as_json: Json = False,
) -> None:
    """Store a note as it is given."""
    record, sent = client().remember(_words(text), personal=personal, tags=tag or [])
    if as_json:
        emit_json(record)
        return
    say(f"Remembered for {record['project'] or 'all projects'}:\n{describe(record)}")
    if not sent:
        say(queued())


def recall(
    query: Annotated[list[str], Argument(help="Words or a question.")], limit: Limit = 5, as_json: Json = False
) -> None:
    """Search this project's notes and your personal ones."""
    show(client().recall(_words(query), limit=limit), as_json, "Nothing found.")


def recent(
    limit: Limit = 10,
    kind: Annotated[
        list[str] | None, Option(help="note, rule, episode, summary or observation. Default: note and rule.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the newest of this project's notes and your personal ones."""
    kinds = cast(list[Kind], [name.lower() for name in kind or ("note", "rule")])
    show(client().recent(limit=limit, kinds=kinds), as_json, "Nothing yet. Chat with an agent, or `atlaso remember`.")


def edit(
    id_: Annotated[str, Argument(metavar="ID")],
    text: Annotated[list[str] | None, Argument(help="The new text, or - to read it from stdin.")] = None,
    scope: Annotated[
        Literal["personal", "project"] | None, Option(help="Make it personal, or move it to this project.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Correct a memory. Its old text is erased."""
    record = client().edit(id_, text=_words(text) if text else None, scope=scope)
    likely = mentions.of_notes([record["id"]]) if text else []
    if as_json:
        emit_json({**record, "mentions": likely})
        return
    say(describe(record))
    mentions.offer(likely)


def forget(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="All that came from this session.")] = None,
    project: Annotated[str | None, Option(metavar="KEY", help="All of this project; . is this one.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Erase memories on every device, for good."""
    memory = client()
    project = memory.project if project == "." else project
    whole = f"the session {session}" if session else project and f"the project {project}"
    if whole and not ids and at_terminal() and not confirm(f"Forget all of {whole}, for good?", yes, default=False):
        raise Abort
    forgotten = memory.forget(ids or [], session=session, project=project)
    if as_json:
        emit_json(forgotten._asdict())
    elif forgotten.ids:
        mentions.say_outcome("Forgot", count(len(forgotten.ids), "memory", "memories"), forgotten.remaining)
        if not forgotten.sent:
            say(queued())
        for id_ in forgotten.merged:
            say(f"The merged note {id_} held those words, and went too. Its other originals are in force again.")
        mentions.offer(forgotten.mentions, ask=forgotten.sent and not yes)
    if forgotten.unknown:
        raise NotFound(f"no memory has the id {', '.join(forgotten.unknown)}; `atlaso recall` shows ids")
    if not forgotten.ids:
        raise NotFound(f"no memory is from {whole}; see `atlaso projects` and `atlaso sessions`")


def _words(given: list[str]) -> str:
    if given != ["-"]:
        return " ".join(given)
    try:
        return files.decode(sys.stdin.buffer.read())
    except UnicodeDecodeError:
        raise BadInput("stdin is not UTF-8; convert it first") from None
