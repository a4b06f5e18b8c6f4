"""The projects that the user has worked in lately, going by their tools' transcripts. Nothing of a chat is stored."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base.events import PastTurn
from atlaso.hosts.base.helper_chats import is_helpers_folder, is_helpers_prompt
from atlaso.hosts.base.transcripts import last_written
from atlaso.records import NO_PROJECT, record_id, summary_client_id
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.system import paths
from atlaso.transfer.places import Places
from atlaso.workspace.project import repository_of

MOST_READ = 100_000_000  # bytes. Of more, the same share of each file is read, and the rest is estimated.
_LEAST_SAMPLE = 100_000


class Transcript(NamedTuple):
    written_at: float
    tool: str
    path: str
    size: int


class PastChat(NamedTuple):
    transcript: Transcript
    session: str
    workspace: str | None
    remote: str | None
    turns: float
    scripted: bool | None = None


@dataclass
class RecentProject:
    key: str
    root: str  # empty if its folder is not known
    chats: int = 0
    turns: Counter[str] = field(default_factory=Counter)  # by tool
    transcripts: set[Transcript] = field(default_factory=set)


class Survey(NamedTuple):
    projects: list[RecentProject]  # also those whose chats are all stored already
    stray_chats: int  # in a temporary or deleted folder, or in none


def transcripts_since(tools: Iterable[str], since: float, env: Mapping[str, str]) -> list[Transcript]:
    """Gives the oldest first, so that a chat comes before its forks."""
    found = []
    for tool in tools:
        for path in hosts.load(tool).find_transcripts(env):
            with suppress(FileNotFoundError):  # the tool may be clearing out old ones
                written_at = last_written(path)
                if written_at >= since:
                    found.append(Transcript(written_at, tool, path, os.path.getsize(path)))
    return sorted(found)


def chats_in(transcripts: list[Transcript], since: float, on_read: Callable[[], object]) -> Iterator[PastChat]:
    share = MOST_READ / max(MOST_READ, sum(transcript.size for transcript in transcripts))
    for transcript in transcripts:
        with suppress(OSError, BadInput):  # `atlaso import` names the files that cannot be read
            yield from _chats_of(transcript, since, share)
        on_read()


def survey(chats: Iterable[PastChat], store: Store, account: Account) -> Survey:
    """Leaves out paused projects, and does not count the chats that are stored already or off the record."""
    chats = list(_with_workspaces(chats, Places(store)))
    # A deleted worktree is known by its repository, so that must be looked up before it.
    places = {(chat.workspace or "", chat.remote or "") for chat in chats}
    existing_first = sorted(places, key=lambda place: not os.path.isdir(place[0]))
    folders = {place: store.projects.of_folder(*place) for place in existing_first}
    projects: dict[str, RecentProject] = {}
    for folder in sorted(filter(None, folders.values()), key=lambda folder: (_is_temporary(folder.root), folder.root)):
        root = _lasting_root(folder.root)
        if root:
            projects.setdefault(folder.project, RecentProject(folder.project, root))
    paused, stray_chats, seen = store.projects.paused(), 0, set()
    for chat in chats:
        tool, found = chat.transcript.tool, folders[chat.workspace or "", chat.remote or ""]
        key = found.project if found else NO_PROJECT
        is_stored = store.local_copy(account).get([record_id(summary_client_id(tool, chat.session))])
        if is_stored or paused.cover(key) or store.sessions.is_off_the_record(tool, chat.session):
            continue
        is_first_sight = (tool, chat.session) not in seen  # a fork's file repeats the chat that it began as
        seen.add((tool, chat.session))
        if key in projects:
            projects[key].transcripts.add(chat.transcript)
            if is_first_sight:
                projects[key].chats += 1
                projects[key].turns[tool] += round(chat.turns)
        elif is_first_sight:
            stray_chats += 1
    return Survey(in_order(project for project in projects.values() if not paused.cover(project.key)), stray_chats)


def in_order(projects: Iterable[RecentProject]) -> list[RecentProject]:
    """Puts the busiest first, and clones in a temporary folder last."""
    return sorted(projects, key=lambda project: (_is_temporary(project.root), -project.turns.total()))


def _with_workspaces(chats: Iterable[PastChat], places: Places) -> Iterator[PastChat]:
    for chat in chats:
        workspace = chat.workspace
        with suppress(OSError, BadInput):
            workspace = workspace or places.workspace_of(chat.transcript.tool, chat.session, chat.transcript.path)
        yield chat._replace(workspace=workspace)


def _chats_of(transcript: Transcript, since: float, share: float) -> Iterator[PastChat]:
    host, path, size = hosts.load(transcript.tool), transcript.path, transcript.size
    # Only a plain file of lines can be entered in the middle.
    start = max(0, size - max(_LEAST_SAMPLE, int(size * share))) if path.endswith(".jsonl") else 0
    firsts: dict[str, PastTurn] = {}
    turns: Counter[str] = Counter()
    if start and (opening := next((e for e in host.entries(path, 0, None) if isinstance(e, PastTurn)), None)):
        firsts[opening.session] = opening  # it says where the chat began
    sampled = 0
    for turn in host.read_transcript(path, start):
        sampled += 1
        firsts.setdefault(turn.session, turn)
        if (turn.at or transcript.written_at) >= since:
            turns[turn.session] += 1
    for session, first in firsts.items():
        if is_helpers_folder(first.workspace) or is_helpers_prompt(first.prompt):
            continue
        if turns[session] or not sampled:  # the sample may lie within one long turn
            # A sample begins within a turn that is not counted, and on average holds half of it.
            estimate = (turns[session] + 0.5) * size / (size - start) if start else turns[session]
            yield PastChat(transcript, session, first.workspace, first.remote, max(1, estimate), first.scripted)


def _lasting_root(root: str) -> str:
    """Gives the main folder of a project, or nothing if it is gone or was only for trying something out."""
    if not os.path.isdir(root):
        return ""
    repository = repository_of(root)
    if _is_temporary(root) and not (repository and repository.remote_urls()):
        return ""
    return repository.main_root if repository and os.path.isdir(repository.main_root) else root


def _is_temporary(root: str) -> bool:
    def is_under(folder: str) -> bool:
        return Path(root).is_relative_to(paths.real(folder))

    return (is_under(tempfile.gettempdir()) or is_under("/tmp")) and not is_under(paths.home(os.environ))
