"""Who is asking: their settings, tool, project and bank."""

from collections.abc import Sequence
from functools import cached_property

from atlaso.credentials.tokens import signed_out
from atlaso.daemon.runtime import Runtime
from atlaso.errors import BadInput
from atlaso.records import ID_LENGTH, MAX_TEXT, NO_PROJECT, SHORTEST_PREFIX, only_match, plain_id
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import clean
from atlaso.settings import Settings
from atlaso.store import revocations
from atlaso.store.account import Account, account_for
from atlaso.store.local_copy import LocalCopy
from atlaso.store.outbox import Outbox
from atlaso.sync.api import BrainApi

_READ_SECONDS = 8


class Request:
    def __init__(
        self, runtime: Runtime, env: dict[str, str], tool: str | None, project: str | None, workspace: str | None = None
    ) -> None:
        self.runtime, self.store, self.tool, self.workspace = runtime, runtime.store, tool, workspace
        self._env = env
        folder = self.store.projects.of_folder(workspace)
        self.project = folder.project if folder else self.store.projects.of_key(project or NO_PROJECT)
        self.settings = Settings(env, tool, self.store.folder)
        self.view = View(self.settings.bank_for(tool, self.project, None), self.project)
        runtime.brains.follow(env, replace=not tool)

    @cached_property
    def account(self) -> Account:
        """Raises if this caller may not use the memory."""
        account = account_for(self.settings)
        if account.ended == "disconnected":
            raise signed_out(account)
        if self.tool:
            self.refuse_if_revoked()
            self.settings.require_privacy()
            paused = self.store.projects.paused()
            if self.settings.disabled or paused.cover(self.project) or paused.of_path(self.workspace or ""):
                raise BadInput("the user has switched the memory off here, with ATLASO_DISABLED or `atlaso pause`")
        return account

    def in_project(self, project: str) -> "Request":
        return Request(self.runtime, self._env, self.tool, project)

    def require_access(self) -> None:
        _ = self.account

    @property
    def local_copy(self) -> LocalCopy:
        return self.store.local_copy(self.account)

    @property
    def outbox(self) -> Outbox:
        return self.store.outbox(self.account)

    def sync_once(self) -> bool:
        """Sends and pulls once, if the brain can be reached. Returns whether it was."""
        return self.runtime.sync_loop.flush()

    def catch_up(self) -> None:
        """Brings in what was said a moment ago, here or on another device."""
        self.require_access()
        self.runtime.close_due()
        self.sync_once()

    def refuse_if_revoked(self) -> None:
        if self.tool and revocations.is_revoked(self.store.folder, self.tool):
            raise revocations.error(self.tool)

    def brain(self, timeout: float = _READ_SECONDS) -> BrainApi:
        """On the caller's credential, and in the caller's bank."""
        self.require_access()
        return self.runtime.brains.connection().api(self.tool, bank=self.view.bank, timeout=timeout)

    def full_ids(self, given: Sequence[str]) -> list[str]:
        """Each prefix becomes the one id that it begins, among the records that this device knows."""
        ids = []
        for id_ in map(plain_id, given):
            if len(id_) < SHORTEST_PREFIX:
                raise BadInput(f"{id_} is too short for an id; give at least {SHORTEST_PREFIX} characters of it")
            if len(id_) < ID_LENGTH:
                id_ = only_match(id_, [*self.local_copy.starting_with("id", id_), *self.outbox.ids_starting_with(id_)])
            ids.append(id_)
        return list(dict.fromkeys(ids))

    def full_session(self, given: str | None) -> str | None:
        given = (given or "").strip()
        if len(given) < SHORTEST_PREFIX:
            return given or None
        return only_match(given, self.local_copy.starting_with("session", given))

    def whole_text(self, given: str) -> str:
        """A text to store, scrubbed. It is refused rather than cut."""
        if isinstance(given, str) and len(given.strip()) > MAX_TEXT:
            raise BadInput(f"the text has {len(given):,} characters, and a memory holds {MAX_TEXT:,}; split it")
        return self.text(given, "the text", MAX_TEXT)

    def text(self, given: object, what: str, limit: int) -> str:
        """The caller's text, scrubbed."""
        self.settings.require_privacy()
        text = clean(given, limit, self.settings.scrub_patterns) if isinstance(given, str) else ""
        if not text:
            raise BadInput(f"{what} is empty, or holds only private text; give some words")
        return text


def bounded(value: object, name: str, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise BadInput(f"{name} must be a whole number from {least} to {most}")
    return value
