"""`atlaso connect`, `disconnect` and `revoke`."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from atlaso import hosts
from atlaso.auth import replies
from atlaso.auth.device_flow import Code
from atlaso.cli import common
from atlaso.cli.common import at_terminal, confirm, count, daemon, open_browser, say, settings, tool_named, warn
from atlaso.credentials.vault import fingerprint, fingerprint_in, in_keyring
from atlaso.errors import AtlasoError, BadInput, StorageError
from atlaso.records import EMBEDDED, item_of
from atlaso.settings import parsers
from atlaso.store import Store, revocations
from atlaso.store.account import Account, read_auth, saved_account
from atlaso.sync.sign_in import signing_in
from atlaso.system import processes
from atlaso.transfer import exports
from atlaso.transfer.importer import Importer


def connect(
    server: Annotated[str | None, Option(metavar="URL", help="The brain's address, or `embedded`.")] = None,
    tool: Annotated[str | None, Option(help="Also restore this revoked tool.")] = None,
    take_memories: Annotated[
        bool | None, Option(help="Copy the embedded brain's memories to the remote one. Default: ask.")
    ] = None,
    from_hook: Annotated[bool, Option("--from-hook", hidden=True)] = False,
) -> None:
    """Sign this device in to a brain, through your browser."""
    restore = tool_named(tool) if tool else None
    if from_hook:
        with signing_in(settings()) as signer:
            signer.for_a_hook(lambda: chosen_server(None), open_browser)
        daemon().warm_up()
        return
    sign_in(chosen_server(server), restore, take_memories)
    if restore:
        say(f"{restore} is restored.")
    elif revoked := revocations.revoked_tools(settings().folder):
        say(f"Still revoked: {', '.join(revoked)}. `atlaso connect --tool {revoked[0]}` restores one.")


def disconnect() -> None:
    """Sign this device out. Hooks then do nothing, and what is unsent waits for the same account."""
    account = saved_account(settings().folder)
    if not account:
        say("This device is not signed in.")
        return
    _try_to_sync(account)  # a last chance to send
    processes.stop_daemon(settings().folder)  # it holds the tokens in memory and the local copy open
    with signing_in(settings()) as signer:
        told, kept = signer.end(account), signer.copy_left_of(account)
    processes.stop_daemon(settings().folder)  # a hook may have started another meanwhile
    say(f"Signed out of {account.place}. `atlaso connect` signs in again.")
    if not told:
        say(f"The brain could not be told, so sign this device out at {account.server}/devices too.")
    if kept:
        say(f"The brain did not confirm that it still has your memories, so their local copy stays: {kept}")


def revoke(tool: Annotated[str, Argument(help=f"One of {common.TOOL_NAMES}.")]) -> None:
    """Cut one tool off from the memory."""
    tool, folder = tool_named(tool), settings().folder
    account = saved_account(folder)
    revocations.record(folder, tool, None)
    hosts.withdraw_notes(folder, tool)
    _try_to_sync(account)
    with signing_in(settings()) as signer:
        signer.drop_tool_token(tool)
    say(f"{tool} is revoked: it neither reads nor writes memory. `atlaso connect --tool {tool}` restores it.")
    if account and account.signed_in:
        common.say_if_unsent(tool not in revocations.unknown_to(folder, account.device_id))


def _try_to_sync(account: Account | None) -> None:
    if account and account.signed_in:
        with suppress(AtlasoError):
            daemon().warm_up()


def chosen_server(flag: str | None) -> str:
    """Takes the flag, else ATLASO_SERVER, else the brain in use. Here a bad address is an error, not a default."""
    for name, typed in (("--server", flag), ("ATLASO_SERVER", settings().env.get("ATLASO_SERVER"))):
        try:
            if typed and (server := parsers.server(typed)):
                return server
        except ValueError as error:
            raise BadInput(f"{name} {error}") from None
    saved = saved_account(settings().folder)
    return settings().server or (saved.server if saved else EMBEDDED)


def sign_in(server: str, restore_tool: str | None = None, take_memories: bool | None = None) -> None:
    folder = settings().folder
    before = saved_account(folder)
    leaving_embedded = bool(before and before.embedded and server != EMBEDDED)
    if leaving_embedded:
        with suppress(AtlasoError):
            daemon().gather_embedded()
    if restore_tool:
        _try_to_sync(before)  # so that what the tool captured while it was revoked is discarded first
    if server == EMBEDDED:
        daemon().connect_embedded(restore_tool=restore_tool)
        account = Account(EMBEDDED)
        say("Connected to the embedded brain.")
    else:
        account = _sign_in_remote(server, restore_tool)
    if before and before.user_id and before.key != account.key:
        processes.stop_daemon(folder)  # it has the former account's tokens in memory, and its local copy open
        _save_last_copy(before)
    if settings().server not in ("", server):
        source = "ATLASO_SERVER" if settings().sources["server"] == "environment" else "server in config.toml"
        warn(f"{source} still names {settings().server}; remove it, since memory is off wherever it applies")
    if not account.embedded and (take_memories or (leaving_embedded and take_memories is None)):
        _offer_to_take_memories(account, bool(take_memories))
    daemon().warm_up()


def _sign_in_remote(server: str, restore_tool: str | None) -> Account:
    folder = settings().folder
    with signing_in(settings(), _may_change_user) as signer, replies.http_client(server) as http:
        token = None if restore_tool else _token_for(server)
        if token:
            account = signer.by_token(http, server, token)
        else:
            account = signer.by_device_flow(http, server, _show_code, restore_tool)
    auth = read_auth(folder) or {}
    place = "the OS keyring" if in_keyring(auth) else f"owner-only files in {folder}"
    user = f" as {auth['name']}" if auth.get("name") else ""
    say(f"Signed in to {server}{user}. Tokens are kept in {place}.")
    return account


def _token_for(server: str) -> str | None:
    """Gives ATLASO_TOKEN, unless it is known to go with another server."""
    token, auth = settings().token, read_auth(settings().folder) or {}
    issuer = auth.get("server") if token and fingerprint_in(auth) == fingerprint(token) else settings().server
    return token if issuer in ("", server) else None


def _save_last_copy(former: Account) -> None:
    try:
        path = exports.save_last_copy(settings().folder, former)
        if path:
            say(f"{former.server} did not confirm that it still has the former account's memories.")
            say(f"They are saved in {path}: `atlaso import` it to take them along, or delete it.")
    except StorageError as failure:
        warn(f"the former account's local copy was left as it is: {failure}")


def _may_change_user(former: str, new: str) -> bool:
    """With no terminal there is nobody to ask, and running the command is the consent."""
    if former == new:
        warn(f"the brain has a new account named {new}, as when it is set up anew, and will be given the local copy")
    else:
        warn(f"this sign-in is for {new}, but this device was signed in as {former}")
    return not at_terminal() or confirm(f"Store this device's memories in the account of {new}?", default=False)


def _show_code(code: Code) -> None:
    say(f"Open {code.address} and enter the code\n\n    {code.user_code}\n\nWaiting for your approval…")
    open_browser(code.address_with_code)


def _offer_to_take_memories(account: Account, agreed: bool) -> None:
    folder = settings().folder
    number = sum(1 for _ in exports.everything(folder, Account(EMBEDDED)))
    if not number:
        return
    memories = count(number, "memory")
    if not confirm(f"Take the embedded brain's {memories} along to {account.server}?", agreed):
        say(f"The embedded brain keeps its {memories}. `atlaso connect --take-memories` copies them over.")
        return
    with Store(folder) as store:
        importer = Importer(store, account, daemon().flush)
        for record in exports.everything(folder, Account(EMBEDDED), revocations.revoked_tools(folder)):
            importer.add(item_of(record))
        importer.commit()
    daemon().flush()
    say(f"Took {count(importer.new, 'memory')} along.")
