"""The commands that look back: at chats, at where a memory came from, and at what agents were given."""

import os
from typing import Annotated, Any, Literal, cast

from typer import Argument, Option

from atlaso.cli import common
from atlaso.cli.common import Json, client, count, daemon, describe, emit_json, say, short_time, warn
from atlaso.client.public import Client
from atlaso.errors import BadInput, NotFound
from atlaso.recall import provenance
from atlaso.records import KINDS, Kind, Record, details_of, one_line, replacement
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.store.journal import KEPT_INJECTIONS
from atlaso.workspace.project import repository_of

_ID_WIDTH = 8  # of a session's id, unless more is needed to tell two apart
_ABOUT_WIDTH = 70
_SAID_OTHERWISE = ("sources", "writer", "imported_from", "unsaid_by", "unsaid_at")
Date = Annotated[str | None, Option(metavar="DATE", help="An ISO 8601 date or time, inclusive.")]


def search(
    query: Annotated[list[str] | None, Argument(help="Without words, it lists by date.")] = None,
    project: Annotated[
        str | None, Option(metavar="KEY", help="Only this project, by key, name or folder, and personal notes.")
    ] = None,
    kind: Annotated[list[str] | None, Option(help=f"{', '.join(KINDS)}. Repeat it for more.")] = None,
    tag: Annotated[list[str] | None, Option(help="A tag that it must have. Repeat it for more.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Only from this session.")] = None,
    since: Date = None,
    until: Date = None,
    order: Annotated[
        Literal["relevance", "newest", "oldest"] | None,
        Option(case_sensitive=False, help="Default: relevance, or newest with no words."),
    ] = None,
    limit: common.Limit = 20,
    offset: Annotated[int, Option(help="How many to skip.")] = 0,
    as_json: Json = False,
) -> None:
    """Search every project's notes, chats, summaries and actions."""
    memory = Client(project=common.project_named_by(project)) if project else client()
    found = memory.search(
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
    common.show_found(found, as_json, "Nothing found.", with_project=not project)
    if found.has_more and not as_json:
        warn(f"there are more; see them with --offset {offset + limit}")


def sessions(
    limit: Annotated[int, Option("--limit", "-n", help="How many.")] = 20,
    all_projects: Annotated[bool, Option("--all", help="Of every project.")] = False,
    as_json: Json = False,
) -> None:
    """List the latest chats and their subjects."""
    chats = daemon(client().project).sessions(limit, all_projects)
    if as_json:
        emit_json(chats)
        return
    ids, width = {one_line(chat["session"]) for chat in chats}, _ID_WIDTH
    while len({id_[:width] for id_ in ids}) < len(ids):
        width += 1
    for chat in chats:
        facts = [chat["project"] or "personal"] if all_projects else []
        facts += [count(chat["episodes"], "turn"), count(chat["notes"], "note")]
        if chat["unfinished"]:
            facts.append("unfinished")
        about = one_line(chat["about"])
        if len(about) > _ABOUT_WIDTH:
            about = f"{about[: _ABOUT_WIDTH - 1]}…"
        line = one_line(f"{short_time(chat['last_at'])} {chat['tool'] or '-'} [{', '.join(facts)}] {about}")
        say(f"{one_line(chat['session']):{width}.{width}} {line}")
    if not chats:
        say("No chat is recorded." if all_projects else "No chat is recorded in this project. --all shows every one.")


def show(
    id_: Annotated[str, Argument(metavar="ID", help="An id, or its beginning.")],
    as_json: Json = False,
) -> None:
    """Show a session, or a memory with its sources and what it replaced."""
    operations = daemon(client().project)
    try:
        found = operations.provenance(id_)
    except (BadInput, NotFound):
        records = operations.session(id_)
        if not records:
            raise
        _show_session(records, as_json)
        return
    if as_json:
        emit_json(found)
        return
    _show_in_full(found["record"])
    related = {
        "Replaced by": [found["successor"]] if found["successor"] else [],
        "It replaced": found["replaced"],
        "Notes that rest on it": found["cited_by"],
    }
    for heading, notes in related.items():
        common.say_list(heading, map(describe, notes))
    missing = len(found["record"].get("sources", ())) - len(found["sources"])
    if missing:
        say(f"\nIt rests on {count(missing, 'episode')} that this device does not have.")
    for source in found["sources"]:
        say(f"\nSource {_with_heading(source)}")


def _show_session(records: list[Record], as_json: bool) -> None:
    if as_json:
        emit_json(records)
        return
    say(one_line(f"Session {records[0]['session']}, with {records[0]['tool']}"))
    for record in sorted(records, key=lambda record: record["kind"] != "summary"):
        say(f"\n{_with_heading(record)}")


def _show_in_full(record: Record) -> None:
    facts: dict[str, object] = {
        "kind": record["kind"],
        "project": record["project"] or "personal",
        "said": f"{short_time(record['stated_at'])} UTC",
        "status": replacement(record),
        "origin": provenance.in_full(record),
        **{name: record.get(name) for name in ("bank", "tool", "session")},
        "tags": [tag for tag in record["tags"] if not tag.startswith(("scope:", "project:"))],
        **details_of(record),
    }
    say(f"{record['id']}\n{_indented(record['text'])}\n")
    for name, value in facts.items():
        if value and name not in _SAID_OTHERWISE:
            text = ", ".join(value) if isinstance(value, list) else str(value)
            say(f"{name.replace('_', ' ').capitalize():14}{one_line(text)}")


def _with_heading(record: Record) -> str:
    marks = ", ".join(mark for mark in (record["kind"], replacement(record)) if mark)
    return one_line(f"{record['id']} {short_time(record['stated_at'])} [{marks}]") + f"\n{_indented(record['text'])}"


def _indented(text: str) -> str:
    return "\n".join(f"  {one_line(line)}" for line in text.splitlines())


def handoff(as_json: Json = False) -> None:
    """Print where the latest work on this branch stopped."""
    repository = repository_of(os.getcwd())
    branch = valid_unicode(repository.branch() or "") if repository else ""
    record = daemon(client().project).handoff(branch)
    if as_json:
        emit_json(record)
    elif record:
        say("\n".join(map(one_line, record["text"].splitlines())))
        say(one_line(f"({record['tool']}, {short_time(record['stated_at'])} UTC, {record['id']})"))
    else:
        say(f"No work is recorded here on {one_line(branch)} yet." if branch else "No work is recorded here yet.")


def why(
    limit: Annotated[int, Option("--limit", "-n", min=1, max=KEPT_INJECTIONS, help="How many.")] = 3,
    as_json: Json = False,
) -> None:
    """Show what agents were last given, with scores, and what was held back."""
    injections = daemon().injections(limit)
    if as_json:
        emit_json(injections)
        return
    say("\n\n".join(map(_explained, injections)) or "No agent has asked for notes yet.")


def _explained(injection: dict[str, Any]) -> str:
    at, prompt = short_time(injection["at"], seconds=True), injection["prompt"]
    lines = [f"{at} UTC, {injection['tool']} in {one_line(injection['project'])}, from the {injection['source']}"]
    lines.append("session start" if prompt is None else f"prompt: {one_line(prompt) or '(not kept)'}")
    lines += [_scored("given", entry) for entry in injection["given"]] or ["nothing was given"]
    lines += [_scored("held", entry) for entry in injection["held_back"]]
    return "\n  ".join(lines)


def _scored(fate: str, entry: dict[str, Any]) -> str:
    score = "" if entry["score"] is None else f"{entry['score']:.2f}"
    reason = f"({entry['reason']}) " if "reason" in entry else ""
    text = entry["text"] or "(forgotten, or not synced yet)"
    return f"{fate:5} {score:>5}  " + one_line(f"{entry['id']} {reason}{text}")
