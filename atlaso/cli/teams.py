"""`atlaso share`, `unshare`, `hide` and `teams`."""

from typing import Annotated

from typer import Option

from atlaso.cli.common import Ids, Json, OptionalIds, client, count, daemon, emit_json, say
from atlaso.errors import BadInput, NotFound
from atlaso.records import one_line


def share(
    ids: OptionalIds = None,
    team: Annotated[str | None, Option(help="Needed if you are in several.")] = None,
    auto: Annotated[bool, Option("--auto", help="Share this project's future notes.")] = False,
) -> None:
    """Share notes of a project with a team."""
    _require_one(ids, auto)
    operations, team = daemon(client().project), team or _only_team()
    if auto:
        project = operations.share_automatically(team, True)
        say(f"Your new notes in {project} go to {team} from now on. Older notes and work history do not.")
        return
    states = list(operations.share(ids or [], team).values())
    if "shared" in states:
        say(f"Shared {count(states.count('shared'), 'note')} with {team}.")
    if "waiting" in states:
        say(f"Offered {count(states.count('waiting'), 'note')} to {team}, for a maintainer to approve.")


def unshare(
    ids: OptionalIds = None,
    team: Annotated[str | None, Option(help="Default: all of yours.")] = None,
    auto: Annotated[bool, Option("--auto", help="Stop sharing this project's future notes.")] = False,
) -> None:
    """Take notes back from a team. A maintainer can take out anyone's. The author keeps their own."""
    _require_one(ids, auto)
    operations = daemon(client().project)
    if auto:
        for name in [team] if team else [one["name"] for one in operations.teams()]:
            say(f"Your new notes in {operations.share_automatically(name, False)} do not go to {name}.")
        say("What is shared already stays so.")
        return
    _report(operations.unshare(ids or [], team), "Unshared", "no shared note has the id")


def hide(
    ids: Ids,
    undo: Annotated[bool, Option("--undo", help="Show them again. The Team page lists hidden notes.")] = False,
) -> None:
    """Keep a team's notes from your own agents only."""
    _report(daemon().hide(ids, not undo), "Showing" if undo else "Hid", "no note of your teams has the id")


def teams(as_json: Json = False) -> None:
    """List your teams, and the projects that you share automatically."""
    found = daemon().teams()
    if as_json:
        emit_json(found)
        return
    for team in found:
        facts = [count(len(team["members"]), "member"), count(team["notes"], "note")]
        if team["needs_approval"]:
            facts.append("needs approval")
        say(one_line(f"{team['name']} ({team['role']}): {', '.join(facts)}"))
        for project in team["auto"]:
            say(f"  gets your new notes in {one_line(project)}")
    if not found:
        say("You are in no team. Whoever runs the brain can add you, with `atlaso admin add-member`.")


def _require_one(ids: list[str] | None, auto: bool) -> None:
    if bool(ids) == auto:
        raise BadInput("give either the ids of notes or --auto; `atlaso recent` shows ids")


def _only_team() -> str:
    names = [team["name"] for team in daemon().teams()]
    if not names:
        raise BadInput("you are in no team; whoever runs the brain can add you, with `atlaso admin add-member`")
    if len(names) > 1:
        raise BadInput(one_line(f"you are in several teams; name one with --team: {', '.join(names)}"))
    return str(names[0])


def _report(outcome: dict[str, bool], verb: str, if_unknown: str) -> None:
    unknown = [id_ for id_, found in outcome.items() if not found]
    if len(unknown) < len(outcome):
        say(f"{verb} {count(len(outcome) - len(unknown), 'note')}.")
    if unknown:
        raise NotFound(f"{if_unknown} {', '.join(unknown)}; `atlaso recall` shows ids")
