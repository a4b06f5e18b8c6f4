"""`atlaso share`, `unshare`, `hide` and `teams`."""

from typing import Annotated

from typer import Option

from atlaso.cli import outcomes
from atlaso.cli.common import Ids, Json, OptionalIds, client, count, daemon, emit_json, say
from atlaso.errors import BadInput, NotFound
from atlaso.records import one_line, plain_id, shares

_MOST_LISTED = 50
_STATES = {"waiting": "waits for approval", "declined": "declined", "removed": "taken out by a maintainer"}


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
        joined = (one for one in operations.teams() if one["name"] == team.strip().lower())
        if any(one["needs_approval"] and one["role"] != "maintainer" for one in joined):
            say("Each waits for a maintainer's approval.")
        return
    before = {(one["id"], one["team"]): one["state"] for one in operations.shares()}
    states = []
    for id_, state in operations.share(ids or [], team).items():
        if before.get((id_, team.strip().lower())) == state:
            say(f"{id_} is shared with {team} already." if state == "shared" else f"{id_} waits for approval already.")
        else:
            states.append(state)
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
    prefixes = tuple(map(plain_id, ids or []))
    kept = [one for one in operations.shares() if one["state"] == "kept" and one["id"].startswith(prefixes)]
    outcomes.say_effects_on_teams(kept, [one["id"] for one in kept])
    _report(operations.unshare(ids or [], team), "Unshared", "no note that is shared with your teams has the id")


def hide(
    ids: Ids,
    undo: Annotated[bool, Option("--undo", help="Show them again. The Team page lists hidden notes.")] = False,
) -> None:
    """Keep a team's notes from your own agents only."""
    _report(daemon().hide(ids, not undo), "Showing" if undo else "Hid", "no note of your teams has the id")


def teams(as_json: Json = False) -> None:
    """List your teams, the projects that you share automatically, and your notes that wait or were turned down."""
    found, offered = daemon().teams(), daemon().shares()
    for team in found:
        waiting = [one for one in offered if (one["team"], one["state"]) == (team["name"], "waiting")]
        team["offers"] = [*waiting, *shares.lately_turned_down(offered, team["name"])]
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
        listed = team["offers"][:_MOST_LISTED]
        notes = client().get([one["id"] for one in listed]).records if listed else []
        texts = {note["id"]: one_line(note["text"]) for note in notes}
        for one in listed:
            say(f"  {_STATES[one['state']]}: {one['id']} {texts.get(one['id'], '')}")
        if len(team["offers"]) > len(listed):
            say(f"  and {len(team['offers']) - len(listed):,} more, which --json lists")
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
