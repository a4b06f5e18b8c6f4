"""The way to the current account's brain: a warm connection, or the embedded brain itself."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import httpx

from atlaso.auth import replies
from atlaso.credentials.tokens import signed_out
from atlaso.credentials.vault import Vault
from atlaso.records import EMBEDDED
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account, saved_account
from atlaso.sync.connection import Connection
from atlaso.sync.sign_in import SignIn
from atlaso.system import importing, processes

if TYPE_CHECKING:
    from atlaso.brain.run.embedded import EmbeddedBrain


class Brains:
    def __init__(self, store: Store, variables: dict[str, str]) -> None:
        self._store, self._variables = store, variables
        self.vault = Vault()
        self.on_viewer_form: Callable[[], None] | None = None
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._embedded: EmbeddedBrain | None = None
        self.vault.follow(self.settings())

    def settings(self) -> Settings:
        """Gives those of background work: config.toml, and the few variables that requests last gave."""
        return Settings(self._variables, folder=self._store.folder)

    def follow(self, env: dict[str, str], *, replace: bool) -> None:
        """A command states these variables afresh. A hook only adds to them, as editors lack the shell's."""
        given = {name: env[name] for name in processes.BACKGROUND_VARIABLES if name in env}
        variables = given if replace else self._variables | given
        if "ATLASO_TOKEN" not in given and variables.get("ATLASO_SERVER") != self._variables.get("ATLASO_SERVER"):
            variables.pop("ATLASO_TOKEN", None)  # it came with another server
        if variables != self._variables:
            self._variables = variables
            self.vault.follow(self.settings())

    def account(self) -> Account:
        return saved_account(self._store.folder) or Account(self.settings().server or EMBEDDED)

    def ready(self, account: Account) -> Connection | None:
        """Gives the connection only if it is already made, since a hook cannot wait for that."""
        connection = self._connection
        return connection if connection and connection.account == account else None

    def connection(self) -> Connection:
        with self._lock:
            account, settings = self.account(), self.settings()
            if not account.signed_in:
                account = self._sign_in_unasked(account, settings)
            if not self._connection or self._connection.account != account:
                self._connection = Connection(account, self.http(account.server), self.vault, settings)
            self._connection.settings = settings
            return self._connection

    def http(self, server: str) -> httpx.Client:
        if server == EMBEDDED:
            return replies.http_client("http://127.0.0.1", self.embedded().transport)
        return replies.http_client(server)

    def sign_in_embedded(self, restore_tool: str | None = None) -> Account:
        """The embedded brain approves by itself, since only its owner can reach it."""
        with self._lock:
            sign_in = SignIn(self._store, self.vault, self.settings())
            return sign_in.by_device_flow(self.http(EMBEDDED), EMBEDDED, lambda _: None, restore_tool)

    def embedded(self) -> "EmbeddedBrain":
        with self._lock:
            if not self._embedded:
                with importing.quickly():  # a full collection over all of this would also stall a prompt
                    from atlaso.brain.run.embedded import EmbeddedBrain

                    self._embedded = EmbeddedBrain(
                        self._store.folder, self.settings().embedding_model, self._injections, self.settings
                    )
            return self._embedded

    def refresh_model(self) -> None:
        if self._embedded:
            self._embedded.set_model(self.settings().embedding_model)

    @property
    def busy(self) -> bool:
        return bool(self._embedded and self._embedded.busy)

    def close(self) -> None:
        if self._embedded:
            self._embedded.close()

    def _sign_in_unasked(self, account: Account, settings: Settings) -> Account:
        if account.ended != "disconnected":
            if account.embedded:
                return self.sign_in_embedded()
            if settings.token and settings.server in ("", account.server):
                with self.http(account.server) as http:
                    sign_in = SignIn(self._store, self.vault, settings)
                    return sign_in.by_token(http, account.server, settings.token, only_as=account.user_id)
        raise signed_out(account)

    def _injections(self) -> list[dict[str, object]]:
        return [dict(injection) for injection in self._store.journal.injections(Account(EMBEDDED).key)]
