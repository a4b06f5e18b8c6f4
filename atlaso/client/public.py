"""`atlaso.Client`: the memory, for programs."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from atlaso.client.daemon_calls import daemon_in
from atlaso.errors import BadInput
from atlaso.records import NO_PROJECT, TOOLS, Kind, NoteType, Record, Scope
from atlaso.settings import Settings
from atlaso.system import paths
from atlaso.workspace.project import project_key, project_root

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations
    from atlaso.forgetting.mentions import Mention
    from atlaso.sync.api import SearchFilters


class _Stored(NamedTuple):
    record: Record
    sent: bool  # False while it waits in the outbox


class Remembered(_Stored):
    """Unpacks as `record, sent`."""

    left_out: Sequence[str] = ()  # the fields of an agent's note from which secrets or private text were taken


class Found(NamedTuple):
    records: list[Record]
    offline: bool = False  # the brain was away, so these come from the local copy
    has_more: bool = False


class Forgotten(NamedTuple):
    ids: list[str]
    summaries: list[str]  # of the sessions that those came from, since a summary may quote them
    unknown: list[str]
    sent: bool  # False until the brain has heard; it is gone from this device in any case
    merged: list[str]  # the notes that a tidying had made from those, which went too
    mentions: "Sequence[Mention]" = ()  # sentences of chats that resemble them, which are kept but no longer given
    remaining: Sequence[str] = ()  # why the text is not yet gone from everywhere; empty once it is


class Reflection(NamedTuple):
    text: str
    records: list[Record]


class Client:
    """The memory of this machine's user, with the `ATLASO_*` settings of this process.

    It holds no connection, and threads may share it. The first call starts the daemon if it is not running.
    All text is scrubbed on its way in. Failures are the exceptions of `atlaso.errors`.

    `workspace` is a folder of the project, by default the working directory; `project` names its key outright.
    With `tool`, calls are made on that tool's credential and fail once it is revoked.
    """

    def __init__(
        self, *, workspace: str | os.PathLike[str] | None = None, project: str | None = None, tool: str | None = None
    ) -> None:
        if tool is not None and tool not in TOOLS:
            raise BadInput(f"{tool!r} is not a tool that atlaso knows; choose from {', '.join(TOOLS)}")
        settings = Settings(os.environ, tool)
        self._folder, self.tool = settings.folder, tool
        named = project or settings.project
        self._workspace = None if named else os.path.abspath(workspace or ".")
        self.project = named or project_key(self._workspace) or NO_PROJECT

    @property
    def _daemon(self) -> "Operations":
        return daemon_in(self._folder, tool=self.tool, project=self.project, workspace=self._workspace)

    def remember(
        self,
        text: str,
        *,
        personal: bool = False,
        rule: bool = False,
        tags: Sequence[str] = (),
        type: NoteType | None = None,
        files: Sequence[str] = (),
        ends_at: str | None = None,
        replaces: Sequence[str] = (),
        subject: str | None = None,
        triggers: Sequence[str] = (),
        on_commands: Sequence[str] = (),
    ) -> Remembered:
        """Stores text as it is given. A rule is part of every session's briefing. With `tool`, a note is the agent's.

        `files` are absolute, or from the repository's root. `ends_at` is an ISO 8601 date or time, after which the
        note is no longer given unasked. `replaces` are the ids of notes that this one makes untrue. `subject` is a few
        words by which a briefing can list it. With `triggers`, it is given when one of those phrases comes up,
        and with `on_commands`, when the agent runs one of those.
        """
        details = {"type": type, "files": list(map(_from_root, _several(files))), "ends_at": ends_at}
        details |= {"subject": subject, "triggers": _several(triggers), "on_commands": _several(on_commands)}
        answer = self._daemon.remember(text, personal, rule, list(tags), details, _several(replaces))
        remembered = Remembered(answer["record"], answer["sent"])
        remembered.left_out = answer["left_out"]
        return remembered

    def recall(self, query: str, *, limit: int = 5) -> Found:
        """The best matches among this project's notes and the personal ones."""
        return Found(**self._daemon.recall(query=query, limit=limit))

    def recent(self, *, limit: int = 10, kinds: Sequence[Kind] = ("note", "rule")) -> Found:
        return Found(**self._daemon.recent(limit=limit, kinds=list(kinds)))

    def search(
        self,
        query: str | None = None,
        *,
        all_projects: bool = False,
        kinds: Sequence[Kind] = (),
        tags: Sequence[str] = (),
        session: str | None = None,
        since: str | None = None,
        until: str | None = None,
        order: Literal["relevance", "newest", "oldest"] | None = None,
        limit: int = 20,
        offset: int = 0,
    ) -> Found:
        """Records of any kind. `since` and `until` are ISO 8601 dates or times, inclusive."""
        filters: SearchFilters = {"all_projects": all_projects, "kinds": list(kinds), "tags": list(tags)}
        filters |= {"session": session or None, "since": since or None, "until": until or None}
        filters["order"] = order or ("relevance" if query else "newest")
        return Found(**self._daemon.search(query=query, filters=filters, limit=limit, offset=offset))

    def get(self, ids: Sequence[str]) -> Found:
        return Found(**self._daemon.get(ids=_several(ids)))

    def timeline(self, id: str, *, before: int = 5, after: int = 5) -> Found:
        """A record and its neighbours in time, oldest first."""
        return Found(**self._daemon.timeline(id_=id, before=before, after=after))

    def reflect(self, topic: str, *, limit: int = 12) -> Reflection:
        """A dated digest, with ids, of what is known on a topic."""
        return Reflection(**self._daemon.reflect(topic=topic, limit=limit))

    def edit(self, id: str, *, text: str | None = None, scope: Scope | None = None) -> Record:
        return self._daemon.edit(id, text, scope)

    def pin(self, ids: Sequence[str], *, pinned: bool = True) -> list[Record]:
        """Makes notes rules, which every session is given; or rules notes again."""
        return self._daemon.pin(_several(ids), pinned)

    def forget(self, ids: Sequence[str] = (), *, session: str | None = None, project: str | None = None) -> Forgotten:
        """Forgets, everywhere and for good, by exactly one of: ids, a session's id, a project's key."""
        return Forgotten(**self._daemon.forget(ids=_several(ids), session=session, project=project))

    def sync(self) -> None:
        """Returns once the outbox is sent, the brain has indexed it and the local copy is current."""
        self._daemon.sync()


def _from_root(path: str) -> str:
    if os.path.isabs(path):
        path = paths.relative(path, project_root(os.path.dirname(path))) or path
    if not os.path.isabs(path):
        path = os.path.normpath(path.strip()).replace(os.sep, "/")
    if os.path.isabs(path) or path.split("/")[0] in (".", ".."):
        raise BadInput(f"files: {path} is not inside a project; give a path from the repository's root")
    return path


def _several(ids: Sequence[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)
