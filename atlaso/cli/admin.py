"""`atlaso admin`, which works straight on a served brain's database.

Each command imports the brain for itself, since `atlaso --help` loads this module.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from atlaso.brain.config import MULTI_TENANT
from atlaso.cli.common import Json, at_terminal, confirm, count, emit_json, prompt, say, warn
from atlaso.cli.serve import checked_url
from atlaso.errors import BadInput, NotFound
from atlaso.system import files

if TYPE_CHECKING:
    from atlaso.brain.db.database import Database
    from atlaso.brain.memories import Memories

app = Typer(help="Manage a served brain, on its own machine.", no_args_is_help=True)

ForUser = Annotated[str, Option("--user", help="The user's name.")]
FromStdin = Annotated[bool, Option("--password-stdin", help="Read the password from standard input.")]
Name = Annotated[str, Argument(help="The user's name.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Url = Annotated[
    str | None, Option("--database", envvar="ATLASO_DATABASE", help="The database that `atlaso serve` uses.")
]
SqliteUrl = Annotated[
    str | None,
    Option("--database", envvar="ATLASO_DATABASE", help="The SQLite file that `atlaso serve` uses."),
]
TeamName = Annotated[str, Argument(help="The team's name.")]
Approval = Annotated[
    bool | None,
    Option("--require-approval/--no-approval", help="Whether a member's note waits for a maintainer."),
]
MemberGroup = Annotated[str | None, Option(help="The single sign-on group whose people are members.")]
MaintainerGroup = Annotated[str | None, Option(help="The single sign-on group whose people are maintainers.")]


@app.command()
def add_user(name: Name, password_stdin: FromStdin = False, url: Url = None) -> None:
    """Add a user who can log in and approve devices."""
    from atlaso.brain.accounts import users

    password = _password(password_stdin)
    with _opened(url, create=True) as database:
        say(f"Added {users.add(database, name, password).name} to {database.name}.")


@app.command()
def list_users(url: Url = None, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """List the users, with their signed-in devices and last use."""
    from atlaso.brain.accounts import users

    with _opened(url) as database:
        found = users.listing(database)
        if as_json:  # `link-user` needs the subject, which Entra ID shows nowhere
            emit_json([user | {"identities": users.identities_of(database, user["id"])} for user in found])
            return
    width = max((len(user["name"]) for user in found), default=0)
    for user in found:
        used = f"last used {user['last_used_at'][:10]}" if user["last_used_at"] else "never used"
        say(f"{user['name']:{width}}  {count(user['devices'], 'device'):11}  {used}")
    if not found:
        say("No users yet. Add one with `atlaso admin add-user NAME`.")


@app.command()
def remove_user(name: Name, yes: Yes = False, url: Url = None) -> None:
    """Remove a user with their devices and all their memories, for good. What they had shared stays with its team."""
    from atlaso.brain.accounts import devices, teams, users

    with _opened(url) as database, _memories_of(database) as memories:
        user = users.named(database, name)
        held = count(memories.count(user.id), "memory")
        for team, shared in teams.shared_by(database, user).items():
            say(f"The team {team} keeps the {count(shared, 'note')} that {user.name} shared, under that name.")
        if users.identities_of(database, user.id):
            warn(f"single sign-on gives {user.name} a new account, with their groups' teams; bar them at the provider")
        if not confirm(f"Remove {user.name} and their {held} for good?", yes, default=False):
            raise BadInput(f"{user.name} was not removed; add --yes to remove them and their {held}")
        # Devices first, so that nothing new arrives; the user last, so that a run cut short can be repeated.
        devices.remove_all(database, user.id)
        teams.leave_all(database, user)
        memories.erase(user.id)
        users.remove(database, user)
    say(f"Removed {user.name} and their {held}.")


@app.command()
def set_password(name: Name, password_stdin: FromStdin = False, url: Url = None) -> None:
    """Change a user's password and end their web logins. Their devices stay signed in."""
    from atlaso.brain.accounts import users

    with _opened(url) as database:
        user = users.named(database, name)
        users.set_password(database, user, _password(password_stdin))
    say(f"Changed the password of {user.name}.")


@app.command()
def link_user(
    name: Name,
    issuer: Annotated[str, Option(envvar="ATLASO_OIDC_ISSUER", help="The single sign-on provider's address.")],
    subject: Annotated[str, Option(help="The person's id there: the claim `sub`.")],
    url: Url = None,
) -> None:
    """Let a user who exists already log in through single sign-on."""
    from atlaso.brain.accounts import users

    issuer, subject = checked_url(issuer, "--issuer"), subject.strip()
    if not subject or issuer.endswith(MULTI_TENANT):
        raise BadInput("give the --subject, and the --issuer of the person's own tenant; see `list-users --json`")
    with _opened(url) as database:
        user = users.named(database, name)
        users.link(database, user, issuer, subject)
    say(f"That account at the provider now logs in as {user.name}.")


@app.command()
def approve(
    code: Annotated[str, Argument(help="The code that `atlaso connect` printed.")], user: ForUser, url: Url = None
) -> None:
    """Approve a sign-in without a browser."""
    from atlaso.brain.accounts import codes, users

    with _opened(url) as database:
        owner = users.named(database, user)
        asker = codes.decide(database, code, owner.id, approved=True)
    say(f"Approved {asker.label} (from {asker.address}) for {owner.name}.")
    if asker.restore_tool:
        say(f"If {asker.restore_tool} was revoked on that device, this lets it back in.")


@app.command()
def issue_token(
    user: ForUser,
    label: Annotated[str, Option(help="The machine's name in the list of devices.")] = "Unattended machine",
    url: Url = None,
) -> None:
    """Print a token for ATLASO_TOKEN. Each one is a new device."""
    from atlaso.brain.accounts import devices, users

    with _opened(url) as database:
        say(devices.issue_token(database, users.named(database, user).id, label))
    if at_terminal():
        warn("this token is shown only once; set it as ATLASO_TOKEN on that one machine")


@app.command()
def add_team(
    team: TeamName,
    approval: Approval = None,
    group: MemberGroup = None,
    maintainer_group: MaintainerGroup = None,
    url: Url = None,
) -> None:
    """Add a team, whose members can share notes."""
    from atlaso.brain.accounts import teams

    with _opened(url) as database:
        added = teams.add(database, team)
        teams.configure(database, added, needs_approval=approval, member_group=group, maintainer_group=maintainer_group)
    say(f"Added the team {added.name}. Next: `atlaso admin add-member {added.name} NAME --maintainer`.")


@app.command()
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
    with _opened(url) as database:
        found = teams.named(database, team)
        teams.configure(database, found, needs_approval=approval, member_group=group, maintainer_group=maintainer_group)
    say(f"Changed the team {found.name}.")


@app.command()
def add_member(
    team: TeamName,
    name: Name,
    maintainer: Annotated[bool, Option("--maintainer", help="Let them approve, edit and remove notes.")] = False,
    url: Url = None,
) -> None:
    """Add a user to a team, or change their role in it."""
    from atlaso.brain.accounts import teams, users

    with _opened(url) as database:
        found, user = teams.named(database, team), users.named(database, name)
        teams.add_member(database, found, user, maintainer)
    say(f"{user.name} is a {teams.role(maintainer)} of {found.name}.")


@app.command()
def remove_member(team: TeamName, name: Name, url: Url = None) -> None:
    """Take a user out of a team. What they had shared stays with it."""
    from atlaso.brain.accounts import teams, users

    with _opened(url) as database:
        found, user = teams.named(database, team), users.named(database, name)
        teams.remove_member(database, found, user)
        shared = teams.shared_by(database, user).get(found.name, 0)
        groups = teams.groups_of(database, found) if users.identities_of(database, user.id) else []
    say(f"Removed {user.name} from {found.name}. Their devices drop its notes at their next sync.")
    if shared:
        say(f"The team keeps the {count(shared, 'note')} that they had shared.")
    if groups:
        warn(
            f"their next single sign-on adds {user.name} back while they are in the group {' or '.join(groups)}; "
            "remove them from it at the provider too"
        )


@app.command()
def list_teams(url: Url = None, as_json: Json = False) -> None:
    """List the teams, with their members."""
    from atlaso.brain.accounts import teams

    with _opened(url) as database:
        found = teams.listing(database)
    if as_json:
        emit_json(found)
        return
    for team in found:
        facts = [count(team["notes"], "note")]
        if team["needs_approval"]:
            facts.append("needs approval")
        for role in ("member", "maintainer"):
            if team[f"{role}_group"]:
                facts.append(f"{role}s from the group {team[f'{role}_group']}")
        say(f"{team['name']}  {', '.join(facts)}")
        for member in team["members"]:
            mark = " (maintainer)" if member["role"] == "maintainer" else ""
            say(f"  {member['name']}{mark}")
    if not found:
        say("No teams yet. Add one with `atlaso admin add-team NAME`.")


@app.command()
def remove_team(team: TeamName, yes: Yes = False, url: Url = None) -> None:
    """Remove a team and its copies of shared notes, for good. Each author keeps their own."""
    from atlaso.brain.accounts import teams, users

    with _opened(url) as database, _memories_of(database) as memories:
        found = teams.named(database, team)
        held = count(memories.count(found.id), "shared note")
        if not confirm(f"Remove {found.name} and its {held} for good? Authors keep their own.", yes, default=False):
            raise BadInput(f"{found.name} was not removed; add --yes to remove it and its {held}")
        teams.dismiss_all(database, found)  # first, so that nothing new arrives
        memories.erase(found.id)
        users.remove(database, users.User(*found))
    say(f"Removed {found.name} and its {held}. Their authors keep their own.")


@app.command()
def backup(file: Annotated[Path, Argument(help="The new file to write.")], url: SqliteUrl = None) -> None:
    """Copy an SQLite brain to one file. The brain may be running."""
    from atlaso.brain.run import backups

    memories = backups.back_up(backups.sqlite_path(url), file.expanduser())
    say(f"Backed up {count(memories, 'memory')} to {file}.")


@app.command()
def restore(
    file: Annotated[Path, Argument(help="A file from `atlaso admin backup`.")],
    url: SqliteUrl = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Replace an existing database without asking.")] = False,
) -> None:
    """Put a backup in the place of an SQLite brain, which must be stopped."""
    from atlaso.brain.run import backups

    target = backups.sqlite_path(url)
    if target.exists() and not confirm(f"Replace {target}?", yes, default=False):
        raise BadInput(f"{target} exists and was left as it is; add --yes to replace it")
    restored = backups.restore(file.expanduser(), target)
    say(f"Restored {count(restored.memories, 'memory')} to {target}.")
    if restored.set_aside:
        say(f"The database that was there is now {restored.set_aside}. Delete it once you are satisfied.")
    say("As devices sync, they give back later memories and repeat the later forgets and revocations that they know.")
    say("Any other change since the backup is undone, such as a sign-out, a password or a team's members: repeat it.")


@app.command()
def move(
    to: Annotated[str, Argument(help="The postgresql:// URL of an empty database.")], url: SqliteUrl = None
) -> None:
    """Copy a stopped SQLite brain into PostgreSQL. Devices stay signed in."""
    from atlaso.brain.run import backups

    source = backups.sqlite_path(url)
    copied = backups.move_to_postgres(source, to)
    say(f"Copied {count(copied['users'], 'user')} and {count(copied['memories'], 'memory')}.")
    say(f"Now give that URL to `atlaso serve --database`. {source} is still there; delete it once you are satisfied.")


@contextmanager
def _opened(url: str | None, create: bool = False) -> Iterator["Database"]:
    from atlaso.brain.db.database import database_url, open_database, sqlite_file

    file = sqlite_file(database_url(url))
    if file and not create and not file.exists():
        raise NotFound(f"there is no brain at {file}; give the --database that `atlaso serve` uses")
    with closing(open_database(url)) as database:
        yield database


@contextmanager
def _memories_of(database: "Database") -> Iterator["Memories"]:
    from atlaso.brain.memories import Memories
    from atlaso.brain.retrieval import Retrieval

    with closing(Retrieval(database, "", "none")) as retrieval:
        yield Memories(database, retrieval)


def _password(from_stdin: bool) -> str:
    if not from_stdin:
        if not at_terminal():
            raise BadInput("there is no terminal to ask for a password; pipe it in with --password-stdin")
        return prompt("Password", hide_input=True, confirmation_prompt=True)
    try:
        lines = [line for line in files.decode(sys.stdin.buffer.read(65_536)).split("\n") if line.strip()]
    except UnicodeError:
        raise BadInput("the password is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    if len(lines) != 1:
        raise BadInput(f"standard input holds {count(len(lines), 'line')}; give the password as one line")
    return lines[0]
