"""Requests to one account's brain, each on the right credential, and what a verdict does to that credential."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import httpx

from atlaso.auth import replies
from atlaso.credentials.tokens import Tokens
from atlaso.credentials.vault import Vault, fingerprint, fingerprint_in
from atlaso.errors import BadInput, NotFound, StorageError, TokenRejected, ToolRevoked, Unavailable
from atlaso.settings import Settings
from atlaso.store import revocations
from atlaso.store.account import Account
from atlaso.sync.api import BrainApi

_MINT_AGAIN_SECONDS = 30


class TokenNotAtHand(Unavailable):
    """A hook's request would have had to wait for the keyring."""


class Connection:
    def __init__(self, account: Account, http: httpx.Client, vault: Vault, settings: Settings) -> None:
        self.account, self.http, self.settings, self._vault = account, http, settings, vault
        self._rejected: dict[str, str] = {}  # a tool's dead token, until it can be dropped under the lock
        self._at_hand: dict[str | None, str | None] = {}
        self._mint_after: dict[str, float] = {}

    def api(
        self, tool: str | None = None, *, bank: str | None = None, timeout: float | None = None, no_wait: bool = False
    ) -> BrainApi:
        """It uses `tool`'s credential, or the shared one. A `no_wait` call takes no lock and asks no keyring."""
        send = partial(self._send, tool, no_wait, timeout=timeout or self.http.timeout)
        return BrainApi(send, bank, may_mismatch=not self.account.embedded)

    def prepare(self, tool: str) -> None:
        """Mints the tool's token, or fetches it from the keyring, so that its hooks find it at hand."""
        self._token(tool, no_wait=False)

    def is_prepared(self, tool: str) -> bool:
        """Says whether its last `no_wait` call found its own token at hand, and the brain has not rejected that."""
        return self._at_hand.get(tool) not in (None, self._rejected.get(tool))

    def allow_minting(self) -> None:
        self._mint_after.clear()

    @property
    def _tokens(self) -> Tokens:
        return Tokens(self.settings, self._vault)

    def _send(self, tool: str | None, no_wait: bool, method: str, path: str, **options: Any) -> dict[str, Any]:
        for _ in range(3):
            token, is_own = self._token(tool, no_wait)
            try:
                headers = replies.bearer(token, None if is_own else tool)
                return replies.request(self.http, method, path, headers=headers, **options)
            except ToolRevoked:
                if not tool:
                    raise replies.unexpected() from None
                revocations.record(self.settings.folder, tool, self.account.device_id)
                raise revocations.error(tool) from None
            except TokenRejected as verdict:
                if tool and is_own:
                    self._rejected[tool] = token
                elif no_wait:
                    raise Unavailable(str(verdict)) from None
                else:
                    self._tokens.end_shared("rejected", token)
        raise Unavailable(f"{self.account.place} rejects each token that it issues; check the server")

    def _token(self, tool: str | None, no_wait: bool) -> tuple[str, bool]:
        """Gives the token to use, and whether it is the tool's own."""
        if tool and revocations.is_revoked(self.settings.folder, tool):
            raise revocations.error(tool)
        shared = self._tokens.shared_fields(self.account)
        own = self._tokens.tool_fields(tool, self.account) if tool else None
        if tool and fingerprint_in(own) == fingerprint(self._rejected.get(tool, "")):
            own = None
        if no_wait:
            own_token = self._at_hand[tool] = self._vault.at_hand(own)
            token = own_token or self._vault.at_hand(shared)
            if not token:
                raise TokenNotAtHand("the token has yet to be read from the OS keyring")
            return token, bool(own_token)
        if own:
            with suppress(Unavailable):  # a token that cannot be read starts no mint
                return self._vault.read(own), True
        elif tool and (token := self._mint(tool)):
            return token, True
        return self._vault.read(shared), False

    def _mint(self, tool: str) -> str | None:
        """Gives None if it cannot be done now, and the tool must go on with the shared token."""
        if time.monotonic() < self._mint_after.get(tool, 0):
            return None
        try:
            if dead := self._rejected.get(tool):
                self._tokens.drop(tool, dead)
                self._rejected.pop(tool, None)
            return self._tokens.mint(tool, self.account, lambda shared: BrainApi.on_token(self.http, shared).mint(tool))
        except (Unavailable, StorageError, BadInput, NotFound):
            self._mint_after[tool] = time.monotonic() + _MINT_AGAIN_SECONDS
            return None
