"""The commands of `atlaso admin` for teams."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from atlaso.cli.admin_database import Name, Url, Yes, opened
from atlaso.cli.common import Json, confirm, count, emit_json, say
from atlaso.errors import BadInput

TeamName = Annotated[str, Argument(help="The team's name.")]
Approval = Annotated[
    bool | None,
    Option("--require-approval/--no-approval", help="Whether a member's note waits for a maintainer."),
]
MemberGroup = Annotated[str | None, Option(help="The single sign-on group whose people are members.")]
MaintainerGroup = Annotated[str | None, Option(help="The single sign-on group whose people are maintainers.")]


def add_team(
    team: TeamName,
    approval: Approval = None,
    group: MemberGroup = None,
    maintainer_group: MaintainerGroup = None,
    url: Url = None,
) -> None:
    """Add a team, whose members can share notes."""
    from atlaso.brain.accounts import teams

    with opened(url) as database:
        added = teams.add(database, team)
        teams.configure(database, added, needs_approval=approval, member_group=group, maintainer_group=maintainer_group)
    say(f"Added the team {added.name}. Next: `atlaso admin add-member {added.name} NAME --maintainer`.")


def set_team(
    team: TeamName,
    approval: Approval = None,
    group: MemberGroup = None,
    maintainer_group: MaintainerGroup = None,
    url: Url = None,
) -> None:
    """Change a team's need for approval, or its groups. An empty group maps none."""
    from atlaso.brain.accounts import teams

    if (approval, group, maintainer_group) == (None, None, None):
        raise BadInput("nothing to change; `atlaso admin set-team --help` lists the options")
    with opened(url) as database:
        found = teams.named(database, team)
        teams.configure(database, found, needs_approval=approval, member_group=group, maintainer_group=maintainer_group)
    say(f"Changed the team {found.name}.")


def add_member(
    team: TeamName,
    name: Name,
    maintainer: Annotated[bool, Option("--maintainer", help="Let them approve, edit and remove notes.")] = False,
    url: Url = None,
) -> None:
    """Add a user to a team, or change their role in it."""
    from atlaso.brain.accounts import teams, users

    with opened(url) as database:
        found, user = teams.named(database, team), users.named(database, name)
        teams.add_member(database, found, user, maintainer)
    say(f"{user.name} is a {teams.role(maintainer)} of {found.name}.")


def remove_member(team: TeamName, name: Name, url: Url = None) -> None:
    """Take a user out of a team. What they had shared stays with it."""
    from atlaso.brain.accounts import teams, users

    with opened(url) as database:
        found, user = teams.named(database, team), users.named(database, name)
        teams.remove_member(database, found, user)
        shared = teams.shared_by(database, user).get(found.name, 0)
    say(f"Removed {user.name} from {found.name}. Their devices drop its notes at their next sync.")
    if shared:
        say(f"The team keeps the {count(shared, 'note')} that they had shared.")


def list_teams(url: Url = None, as_json: Json = False) -> None:
    """List the teams, with their members."""
    from atlaso.brain.accounts import teams

    with opened(url) as database:
        found = teams.listing(database)
    if as_json:
        emit_json(found)
        return
    for team in found:
        groups = [
            f"{role}s from the group {group}" for role in ("member", "maintainer") if (group := team[f"{role}_group"])
        ]
        facts = [count(team["notes"], "note"), *["needs approval"] * team["needs_approval"], *groups]
        say(f"{team['name']}  {', '.join(facts)}")
        for member in team["members"]:
            say(f"  {member['name']}" + " (maintainer)" * (member["role"] == "maintainer"))
    if not found:
        say("No teams yet. Add one with `atlaso admin add-team NAME`.")


def remove_team(team: TeamName, yes: Yes = False, url: Url = None) -> None:
    """Remove a team and its copies of shared notes, for good. Each author keeps their own."""
    from atlaso.brain.accounts import teams, users
    from atlaso.brain.memories import Memories
    from atlaso.brain.retrieval import Retrieval

    with opened(url) as database, closing(Retrieval(database, "", "none")) as retrieval:
        found, memories = teams.named(database, team), Memories(database, retrieval)
        held = count(memories.count(found.id), "shared note")
        if not confirm(f"Remove {found.name} and its {held} for good? Authors keep their own.", yes, default=False):
            raise BadInput(f"{found.name} was not removed; add --yes to remove it and its {held}")
        teams.dismiss_all(database, found)  # first, so that nothing new arrives
        memories.erase(found.id)
        users.remove(database, users.User(*found))
    say(f"Removed {found.name} and its {held}. Their authors keep their own.")


COMMANDS = (add_team, set_team, add_member, remove_member, list_teams, remove_team)
