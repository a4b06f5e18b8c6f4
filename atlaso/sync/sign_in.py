"""Signing this device in and out, and what a change of account means for the files."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

from atlaso import hosts
from atlaso.auth import device_flow, replies
from atlaso.auth.device_flow import Code, Grant
from atlaso.credentials.tokens import Tokens
from atlaso.credentials.vault import Vault
from atlaso.errors import AtlasoError, AuthError, BadInput, SignedOut, StorageError, TokenRejected, Unavailable
from atlaso.records import EMBEDDED, TOOLS
from atlaso.settings import Settings
from atlaso.store import Store, revocations
from atlaso.store.account import Account, account_in, read_auth, saved_account
from atlaso.sync.api import BrainApi
from atlaso.system import processes

_FAULTS = ("signed-out", "approve", "brain", "protocol", "untaken")


class SignIn:
    def __init__(
        self, store: Store, vault: Vault, settings: Settings, may_change_user: Callable[[str, str], bool] | None = None
    ) -> None:
        """`may_change_user` is given the former user's name and the new one's, before anything is saved."""
        self._store, self._vault, self._settings, self._may_change_user = store, vault, settings, may_change_user
        self._tokens = Tokens(settings, vault)

    def by_device_flow(
        self,
        http: httpx.Client,
        server: str,
        show: Callable[[Code], None],
        restore_tool: str | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> Account:
        if server != EMBEDDED:
            self._vault.wants_keyring(self._settings.keyring)  # a locked keyring is found before the user approves
        old = saved_account(self._store.folder)
        device_id = old.device_id if old and old.server == server else None
        code = device_flow.ask(http, socket.gethostname(), device_id, restore_tool)
        self._tokens.save_server(server)
        show(code)
        grant, name = device_flow.wait(http, code, sleep), ""
        with suppress(AtlasoError):  # the approval holds without the name
            name = BrainApi.on_token(http, grant.token).me().name
        if not self._may_replace_user(server, grant, name):
            with suppress(AtlasoError):
                device_flow.revoke(http, grant.token)
            raise AuthError("nothing was changed; log out in the browser, then run `atlaso connect` again")
        account = self._keep(server, grant, name)
        if restore_tool:
            self.drop_tool_token(restore_tool)
            revocations.lift(self._store.folder, restore_tool)
        return account

    def for_a_hook(self, chosen_server: Callable[[], str], open_browser: Callable[[str], None]) -> None:
        """There is no terminal, so the code, or what went wrong, reaches the user as a hook's notice."""
        folder, journal = self._store.folder, self._store.journal

        def show(code: Code) -> None:
            journal.report("approve", f"to sign in, open {code.address} and enter the code {code.user_code}")
            open_browser(code.address_with_code)

        def sleep(seconds: float) -> None:
            time.sleep(seconds)
            if saved_account(folder) != Account(server):  # the user has run `connect` or `disconnect` instead
                raise SystemExit

        try:
            server = chosen_server()
            with replies.http_client(server) as http:
                self.by_device_flow(http, server, show, sleep=sleep)
        except AtlasoError as failure:
            with suppress(StorageError):
                journal.resolve("approve")
                account = saved_account(folder)
                if not (account and account.signed_in):
                    journal.report("approve", f"signing in failed: {failure}")
            raise

    def by_token(self, http: httpx.Client, server: str, token: str, only_as: str | None = None) -> Account:
        """`only_as` is the user whose token it must be."""
        if not replies.is_token(token):
            raise BadInput("ATLASO_TOKEN is not a token; get one with `atlaso admin issue-token`")
        try:
            me = BrainApi.on_token(http, token).me()
        except TokenRejected:
            raise SignedOut(f"{server} does not accept ATLASO_TOKEN; get one with `atlaso admin issue-token`") from None
        if only_as and me.user_id != only_as:
            raise SignedOut("ATLASO_TOKEN belongs to another account; run `atlaso connect` to change account")
        grant = Grant(token, me.user_id, me.device_id)
        if not self._may_replace_user(server, grant, me.name):
            raise AuthError("nothing was changed; unset ATLASO_TOKEN, or give it a token of your own")
        return self._keep(server, grant, me.name)

    def end(self, account: Account) -> bool:
        """Signs out here in any case. Returns whether the brain has ended the tokens too."""
        token = self._token_of(account)
        self._tokens.end_shared("disconnected")
        for tool in TOOLS:
            self.drop_tool_token(tool)
        self._store.journal.resolve(*_FAULTS)
        return self._leave(account, token) or account.embedded or not account.signed_in

    def copy_left_of(self, account: Account) -> str | None:
        """Gives the file, if a remote account's memories are still on this device."""
        path = self._store.local_copy(account).db.path
        return path if not account.embedded and os.path.exists(path) else None

    def _may_replace_user(self, server: str, grant: Grant, name: str) -> bool:
        """The browser may be logged in as somebody else, who would then get all that this device captures."""
        old = read_auth(self._store.folder) or {}
        if not self._may_change_user or old.get("server") != server or old.get("user_id") in ("", grant.user_id):
            return True
        return self._may_change_user(old.get("name") or "another user", name or f"the user {grant.user_id}")

    def _keep(self, server: str, grant: Grant, name: str) -> Account:
        auth, account = read_auth(self._store.folder) or {}, Account(server, grant.user_id, grant.device_id)
        former = account_in(auth)
        is_leaving = bool(former.user_id) and former.key != account.key
        former_token = self._token_of(former) if is_leaving else None
        # A brain that was set up anew gives its users new ids, under the names that they had.
        if is_leaving and name and (former.server, auth.get("name")) == (server, name):
            processes.stop_daemon(self._store.folder)  # it has the local copy open
            self._store.adopt(former, account)
        self._tokens.save_shared(account, grant.token, name)
        self._store.adopt_unsigned(account)
        # Nothing else replaces a token that the keyring has lost, or moves one into the keyring or out of it.
        for tool in self._tokens.unusable_tools(account):
            self.drop_tool_token(tool)
        if is_leaving:
            self._leave(former, former_token)
        self._store.journal.resolve(*_FAULTS)
        self._store.journal.release_claims("told:")
        return account

    def _token_of(self, account: Account) -> str | None:
        with suppress(AtlasoError):
            return self._vault.read(self._tokens.shared_fields(account))
        return None

    def _leave(self, account: Account, token: str | None) -> bool:
        """Ends its tokens on the brain. Unless that brain still knows the account, the local copy may be the last."""
        hosts.withdraw_notes(self._store.folder)
        if account.embedded or not token:
            return False
        is_known = False
        try:
            with replies.http_client(account.server) as http:
                http.timeout = httpx.Timeout(5)
                with suppress(replies.ProtocolMismatch):
                    is_known = bool(BrainApi.on_token(http, token).me())
                device_flow.revoke(http, token)
        except AtlasoError as failure:
            return isinstance(failure, TokenRejected)
        if is_known:
            self._store.remove_copy(account)
            self._store.turns.erase_closed(before=time.time())
            self._store.journal.erase_prompts()
            self._store.db.erase_traces()
        return True

    def drop_tool_token(self, tool: str) -> None:
        with suppress(Unavailable, StorageError):  # left behind, it is ignored or rejected, and then replaced
            self._tokens.drop(tool)


@contextmanager
def signing_in(settings: Settings, may_change_user: Callable[[str, str], bool] | None = None) -> Iterator[SignIn]:
    """A command signs in by itself, since the daemon has no terminal, and may not run at all."""
    vault = Vault()
    vault.follow(settings)
    with Store(settings.folder) as store:
        yield SignIn(store, vault, settings, may_change_user)
