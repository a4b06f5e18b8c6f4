"""Signing this device in and out, and what a change of account means for the files."""

import socket
from collections.abc import Callable
from contextlib import suppress

import httpx

from atlaso.auth import device_flow, replies
from atlaso.auth.device_flow import Code, Grant
from atlaso.credentials.shared import SharedCredential, identity
from atlaso.credentials.tools import ToolCredential
from atlaso.credentials.vault import Vault
from atlaso.errors import AtlasoError, BadInput, SignedOut, TokenRejected, Unavailable
from atlaso.models import EMBEDDED, TOOLS
from atlaso.settings import Settings
from atlaso.store import Store, revocations
from atlaso.store.account import Account, saved_account


class SignIn:
    def __init__(self, store: Store, vault: Vault, settings: Settings) -> None:
        self._store, self._vault, self._settings = store, vault, settings
        self._shared = SharedCredential(store.folder, vault)

    def by_device_flow(
        self, http: httpx.Client, server: str, show: Callable[[Code], None], restore_tool: str | None = None
    ) -> Account:
        if server != EMBEDDED:
            self._vault.wants_keyring(self._settings.keyring)  # a locked keyring is found before the user approves
        old = saved_account(self._store.folder)
        device_id = old.device_id if old and old.server == server else None
        code = device_flow.ask(http, socket.gethostname(), device_id, restore_tool)
        self._shared.save_server(server)
        show(code)
        account = self._keep(server, device_flow.wait(http, code))
        if restore_tool:
            self.drop_tool_token(restore_tool)
            revocations.lift(self._store.folder, restore_tool)
        return account

    def by_token(self, http: httpx.Client, server: str, token: str, only_as: str | None = None) -> Account:
        """`only_as` is the user whose token it must be."""
        if not token.isascii() or not token.isprintable():
            raise BadInput("ATLASO_TOKEN is not a token; get one with `atlaso admin issue-token`")
        try:
            me = replies.request(http, "GET", "/v1/me", headers=replies.bearer(token))
        except TokenRejected:
            raise SignedOut(f"{server} does not accept ATLASO_TOKEN; get one with `atlaso admin issue-token`") from None
        if not all(isinstance(me.get(name), str) for name in ("user_id", "device_id")):
            raise replies.unexpected()
        if only_as and me["user_id"] != only_as:
            raise SignedOut("ATLASO_TOKEN belongs to another account; run `atlaso connect` to change account")
        return self._keep(server, Grant(token, me["user_id"], me["device_id"]))

    def end(self, account: Account) -> bool:
        """Signs out here in any case. Returns whether the brain has ended the tokens too."""
        told = account.embedded or not account.signed_in or self._revoke_on_brain(account, self._token_of(account))
        self._shared.end("disconnected")
        self._clear_out(account, keep_copy=account.embedded)
        self._store.journal.resolve("signed-out", "brain")
        return told

    def _keep(self, server: str, grant: Grant) -> Account:
        old, account = saved_account(self._store.folder), Account(server, grant.user_id, grant.device_id)
        leaving = old if old and old.user_id and identity(old) != identity(account) else None
        changes_user = leaving and not leaving.embedded and leaving.key != account.key
        old_token = self._token_of(leaving) if leaving and changes_user else None
        self._shared.save(account, grant.token, self._settings.keyring)
        self._store.adopt_unsigned(account)
        if leaving:
            self._clear_out(leaving, keep_copy=not changes_user)
            self._revoke_on_brain(leaving, old_token)
        self._store.journal.resolve("signed-out", "approve", "brain")
        self._store.journal.release_claims("told:")
        return account

    def _token_of(self, account: Account) -> str | None:
        with suppress(AtlasoError):
            return self._shared.token(account)
        return None

    def _revoke_on_brain(self, account: Account, token: str | None) -> bool:
        with suppress(AtlasoError):
            if token:
                with replies.http_client(account.server) as http:
                    http.timeout = httpx.Timeout(5)
                    device_flow.revoke(http, token)
                return True
        return False

    def _clear_out(self, account: Account, *, keep_copy: bool) -> None:
        for tool in TOOLS:
            self.drop_tool_token(tool)
        if not keep_copy:
            self._store.remove_copy(account)

    def drop_tool_token(self, tool: str) -> None:
        with suppress(Unavailable):  # left behind, it is ignored or rejected, and then replaced
            ToolCredential(self._store.folder, tool, self._vault, self._settings.lock_timeout_ms / 1000).drop()
