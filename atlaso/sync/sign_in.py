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
from atlaso.credentials.device_token import SharedCredential
from atlaso.credentials.tool_token import ToolCredential
from atlaso.credentials.vault import Vault, in_keyring
from atlaso.errors import AtlasoError, AuthError, BadInput, SignedOut, StorageError, TokenRejected, Unavailable
from atlaso.records import EMBEDDED, TOOLS
from atlaso.settings import Settings
from atlaso.store import Store, revocations
from atlaso.store.account import Account, read_auth, saved_account
from atlaso.sync.api import BrainApi
from atlaso.system import processes

_FAULTS = ("signed-out", "approve", "brain", "protocol", "untaken")


class SignIn:
    def __init__(
        self, store: Store, vault: Vault, settings: Settings, may_change_user: Callable[[str, str], bool] | None = None
    ) -> None:
        """`may_change_user` is given the former user's name and the new one's, before anything is saved."""
        self._store, self._vault, self._settings, self._may_change_user = store, vault, settings, may_change_user
        self._shared = SharedCredential(store.folder, vault)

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
        self._shared.save_server(server)
        show(code)
        grant, name = device_flow.wait(http, code, sleep), ""
        with suppress(AtlasoError):  # the approval holds without the name
            name = BrainApi.on_token(http, grant.token).me().name
        if not self._is_wanted(server, grant, name):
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
            with replies.http_client(server := chosen_server()) as http:
                self.by_device_flow(http, server, show, sleep=sleep)
        except AtlasoError as failure:
            with suppress(StorageError):
                journal.resolve("approve")
                if not (account := saved_account(folder)) or not account.signed_in:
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
        if not self._is_wanted(server, grant, me.name):
            raise AuthError("nothing was changed; unset ATLASO_TOKEN, or give it a token of your own")
        return self._keep(server, grant, me.name)

    def end(self, account: Account) -> bool:
        """Signs out here in any case. Returns whether the brain has ended the tokens too."""
        token = self._token_of(account)
        self._shared.end("disconnected")
        for tool in TOOLS:
            self.drop_tool_token(tool)
        self._store.journal.resolve(*_FAULTS)
        return self._leave(account, token) or account.embedded or not account.signed_in

    def copy_left_of(self, account: Account) -> str | None:
        """The file, if a remote account's memories are still on this device."""
        path = self._store.local_copy(account).db.path
        return path if not account.embedded and os.path.exists(path) else None

    def _is_wanted(self, server: str, grant: Grant, name: str) -> bool:
        """The browser may be logged in as somebody else, who would then get all that this device captures."""
        old = read_auth(self._store.folder) or {}
        if not self._may_change_user or old.get("server") != server or old.get("user_id") in ("", grant.user_id):
            return True
        return self._may_change_user(old.get("name") or "another user", name or f"the user {grant.user_id}")

    def _is_same_person(self, server: str, name: str) -> bool:
        """A brain that was set up anew gives its users new ids, under the names that they had."""
        old = read_auth(self._store.folder) or {}
        return bool(name) and (old.get("server"), old.get("name")) == (server, name)

    def _keep(self, server: str, grant: Grant, name: str) -> Account:
        old, account = saved_account(self._store.folder), Account(server, grant.user_id, grant.device_id)
        leaving = old if old and old.user_id and old.key != account.key else None
        old_token = self._token_of(leaving) if leaving else None
        if leaving and self._is_same_person(server, name):
            processes.stop_daemon(self._store.folder)  # it has the copy open
            self._store.adopt(leaving, account)
        self._shared.save(account, grant.token, self._settings.keyring, name)
        self._store.adopt_unsigned(account)
        self._drop_unusable_tool_tokens(account)
        if leaving:
            self._leave(leaving, old_token)
        self._store.journal.resolve(*_FAULTS)
        self._store.journal.release_claims("told:")
        return account

    def _token_of(self, account: Account) -> str | None:
        with suppress(AtlasoError):
            return self._shared.token(account)
        return None

    def _leave(self, account: Account, token: str | None) -> bool:
        """Ends its tokens on the brain. Unless that brain still knows the account, the local copy may be the last."""
        hosts.withdraw_notes(self._store.folder)
        if account.embedded or not token:
            return False
        try:
            with replies.http_client(account.server) as http:
                http.timeout = httpx.Timeout(5)
                BrainApi.on_token(http, token).me()
                device_flow.revoke(http, token)
        except AtlasoError as failure:
            return isinstance(failure, TokenRejected)
        self._store.remove_copy(account)
        self._store.turns.erase_closed(before=time.time())
        self._store.journal.erase_prompts()
        self._store.db.erase_traces()
        return True

    def _drop_unusable_tool_tokens(self, account: Account) -> None:
        """Nothing else replaces a token that the keyring has lost, or moves one into the keyring or out of it."""
        keyring = in_keyring(read_auth(self._store.folder) or {})
        for tool in TOOLS:
            if not self._credential(tool).is_usable(account, keyring=keyring):
                self.drop_tool_token(tool)

    def drop_tool_token(self, tool: str) -> None:
        with suppress(Unavailable, StorageError):  # left behind, it is ignored or rejected, and then replaced
            self._credential(tool).drop()

    def _credential(self, tool: str) -> ToolCredential:
        return ToolCredential(self._store.folder, tool, self._vault, self._settings.lock_timeout_ms / 1000)


@contextmanager
def signing_in(settings: Settings, may_change_user: Callable[[str, str], bool] | None = None) -> Iterator[SignIn]:
    """For a command, which signs in by itself: the daemon has no terminal, and may not run at all."""
    vault = Vault()
    vault.follow(settings)
    with Store(settings.folder) as store:
        yield SignIn(store, vault, settings, may_change_user)
