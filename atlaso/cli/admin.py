"""`atlaso admin`: users and sign-ins, straight on the brain's database."""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, Option, Typer

from atlaso.cli import admin_data, admin_teams
from atlaso.cli.admin_database import Name, Url, Yes, opened
from atlaso.cli.common import at_terminal, confirm, count, emit_json, prompt, say, warn
from atlaso.cli.serve import issuer_address
from atlaso.errors import BadInput
from atlaso.system import files

app = Typer(help="Manage a served brain, on its own machine.", no_args_is_help=True)

ForUser = Annotated[str, Option("--user", help="The user's name.")]
FromStdin = Annotated[bool, Option("--password-stdin", help="Read the password from standard input.")]


@app.command()
def add_user(name: Name, password_stdin: FromStdin = False, url: Url = None) -> None:
    """Add a user who can log in and approve devices."""
    from atlaso.brain.accounts import users

    password = _password(password_stdin)
    with opened(url, create=True) as database:
        say(f"Added {users.add(database, name, password).name} to {database.name}.")


@app.command()
def list_users(url: Url = None, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """List the users, with their signed-in devices and last use."""
    from atlaso.brain.accounts import users

    with opened(url) as database:
        found = users.listing(database)
    if as_json:
        emit_json(found)
        return
    width = max((len(user["name"]) for user in found), default=0)
    for user in found:
        used = f"last used {user['last_used_at'][:10]}" if user["last_used_at"] else "never used"
        say(f"{user['name']:{width}}  {count(user['devices'], 'device'):11}  {used}")
    if not found:
        say("No users yet. Add one with `atlaso admin add-user NAME`.")


@app.command()
def remove_user(
    name: Name,
    yes: Yes = False,
    url: Url = None,
) -> None:
    """Remove a user with their devices and all their memories, for good. What they had shared stays with its team."""
    from atlaso.brain.accounts import devices, teams, users
    from atlaso.brain.memories import Memories
    from atlaso.brain.retrieval import Retrieval

    with opened(url) as database, closing(Retrieval(database, "", "none")) as retrieval:
        user, memories = users.named(database, name), Memories(database, retrieval)
        held = count(memories.count(user.id), "memory")
        for team, shared in teams.shared_by(database, user).items():
            say(f"The team {team} keeps the {count(shared, 'note')} that {user.name} shared, under that name.")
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

    with opened(url) as database:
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

    with opened(url) as database:
        user = users.named(database, name)
        users.link(database, user, issuer_address(issuer, "--issuer"), subject.strip())
    say(f"That account at the provider now logs in as {user.name}.")


@app.command()
def approve(
    code: Annotated[str, Argument(help="The code that `atlaso connect` printed.")], user: ForUser, url: Url = None
) -> None:
    """Approve a sign-in without a browser."""
    from atlaso.brain.accounts import codes, users

    with opened(url) as database:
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

    with opened(url) as database:
        say(devices.issue_token(database, users.named(database, user).id, label))
    if at_terminal():
        warn("this token is shown only once; set it as ATLASO_TOKEN on that one machine")


for _command in (*admin_teams.COMMANDS, admin_data.backup, admin_data.restore, admin_data.move):
    app.command()(_command)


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
