"""`atlaso sessions`, `show` and `search`."""

from typing import Annotated, Literal, cast

from typer import Argument, Option

from atlaso.cli import common
from atlaso.cli.common import (
    Json,
    client,
    count,
    daemon,
    describe,
    emit_json,
    project_meant,
    say,
    warn,
)
from atlaso.client.public import Client
from atlaso.errors import BadInput, NotFound
from atlaso.records import KINDS, Kind, Record, details_of, one_line, replacement, writer_of

_SESSION_ID = 8  # characters shown, unless more are needed to tell two apart
_ABOUT = 70
_Moment = Annotated[str | None, Option(metavar="DATE", help="An ISO 8601 date or time, inclusive.")]


def sessions(
    limit: Annotated[int, Option("--limit", "-n", help="How many at most.")] = 20,
    all_projects: Annotated[bool, Option("--all", help="Of every project, not only this one.")] = False,
    as_json: Json = False,
) -> None:
    """List the latest chats with any agent, and what each was about."""
    chats = daemon(client().project).sessions(limit, all_projects)
    if as_json:
        emit_json(chats)
        return
    ids = [one_line(chat["session"]) for chat in chats]
    width = next((n for n in range(_SESSION_ID, 300) if len({id_[:n] for id_ in ids}) == len(ids)), 300)
    for id_, chat in zip(ids, chats, strict=True):
        facts = [count(chat["episodes"], "turn"), count(chat["notes"], "note"), *["unfinished"] * chat["unfinished"]]
        facts[:0] = [chat["project"] or "personal"] * all_projects
        about = one_line(chat["about"])
        about = about if len(about) <= _ABOUT else f"{about[: _ABOUT - 1]}…"
        line = one_line(f"{_when(chat['last_at'])} {chat['tool'] or '-'} [{', '.join(facts)}] {about}")
        say(f"{id_[:width]:{width}} {line}")
    if not chats:
        say("No chat is recorded." if all_projects else "No chat is recorded in this project. --all shows every one.")


def show(
    id_: Annotated[str, Argument(metavar="ID", help="A memory's or a session's id, or its beginning.")],
    as_json: Json = False,
) -> None:
    """Show a memory in full, with its sources and what it replaced; or all of a session."""
    operations = daemon(client().project)
    try:
        found = operations.provenance(id_)
    except (BadInput, NotFound):
        if not (records := operations.session(id_)):
            raise
        _show_session(records, as_json)
        return
    if as_json:
        emit_json(found)
        return
    say(_in_full(found["record"]))
    if found["successor"]:
        say(f"\nReplaced by:\n  {describe(found['successor'])}")
    for heading, notes in (("It replaced", found["replaced"]), ("Notes that rest on it", found["cited_by"])):
        if notes:
            say(f"\n{heading}:\n" + "\n".join(f"  {describe(note)}" for note in notes))
    if gone := len(found["record"].get("sources", ())) - len(found["sources"]):
        say(f"\nIt rests on {count(gone, 'episode')} that this device does not have.")
    for source in found["sources"]:
        say(f"\nSource {_heading(source)}\n{_lines(source['text'])}")


def search(
    query: Annotated[list[str] | None, Argument(help="Words. Leave them out to list by date.")] = None,
    project: Annotated[
        str | None, Option(metavar="KEY", help="Only this project, by key, name or folder, and personal notes.")
    ] = None,
    kind: Annotated[list[str] | None, Option(help=f"{', '.join(KINDS)}. Repeat it for more.")] = None,
    tag: Annotated[list[str] | None, Option(help="A tag that it must have. Repeat it for more.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Only from this session.")] = None,
    since: _Moment = None,
    until: _Moment = None,
    order: Annotated[
        Literal["relevance", "newest", "oldest"] | None,
        Option(case_sensitive=False, help="Default: relevance, or newest with no words."),
    ] = None,
    limit: Annotated[int, Option("--limit", "-n", help="How many at most, up to 100.")] = 20,
    offset: Annotated[int, Option(help="How many to skip.")] = 0,
    as_json: Json = False,
) -> None:
    """Search every project's notes, chats, summaries and actions."""
    found = (Client(project=project_meant(project)) if project else client()).search(
        " ".join(query or ()),
        all_projects=not project,
        kinds=cast(list[Kind], [name.strip().lower() for name in kind or ()]),
        tags=tag or (),
        session=session,
        since=since,
        until=until,
        order=order,
        limit=limit,
        offset=offset,
    )
    common.show(found, as_json, "Nothing found.", with_project=not project)
    if found.has_more and not as_json:
        warn(f"there are more; see them with --offset {offset + limit}")


def _show_session(records: list[Record], as_json: bool) -> None:
    if as_json:
        emit_json(records)
        return
    say(one_line(f"Session {records[0]['session']}, with {records[0]['tool']}"))
    for record in sorted(records, key=lambda record: record["kind"] != "summary"):
        say(f"\n{_heading(record)}\n{_lines(record['text'])}")


def _in_full(record: Record) -> str:
    facts: dict[str, object] = {
        "kind": record["kind"],
        "project": record["project"] or "personal",
        "said": _when(record["stated_at"]) + " UTC",
        "status": replacement(record),
        "writer": record["kind"] in ("note", "rule") and writer_of(record),
        **{name: record.get(name) for name in ("bank", "tool", "session")},
        "tags": [tag for tag in record["tags"] if not tag.startswith(("scope:", "project:"))],
        **{name.replace("_", " "): value for name, value in details_of(record).items() if name != "sources"},
    }
    shown = {name: ", ".join(value) if isinstance(value, list) else value for name, value in facts.items() if value}
    table = (f"{name.capitalize():14}{one_line(str(value))}" for name, value in shown.items())
    return "\n".join([record["id"], _lines(record["text"]), "", *table])


def _heading(record: Record) -> str:
    marks = ", ".join(filter(None, (record["kind"], replacement(record))))
    return one_line(f"{record['id']} {_when(record['stated_at'])} [{marks}]")


def _lines(text: str) -> str:
    return "\n".join(f"  {one_line(line)}" for line in text.splitlines())


def _when(moment: str) -> str:
    return moment[:16].replace("T", " ")
