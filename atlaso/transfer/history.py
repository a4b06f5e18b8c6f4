"""What the transcripts that a tool already has would have left, had its hooks seen them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

from atlaso import hosts
from atlaso.capture import episodes, from_transcript, rewinds, work
from atlaso.capture.close import items_of
from atlaso.capture.from_transcript import PausedPast, keyed
from atlaso.capture.handoff import summary_of
from atlaso.hosts.base.events import PastTurn
from atlaso.hosts.base.helper_chats import is_helpers_folder, is_helpers_prompt
from atlaso.hosts.base.transcripts import shown_to_subagents
from atlaso.recall.summary import MOST_EPISODES
from atlaso.records import Item, Record, record_of
from atlaso.scrubbing.echoes import Echoes
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.projects import Folder
from atlaso.store.sessions import CaptureSettings, Origin
from atlaso.store.turns import Work
from atlaso.transfer.places import Places

Withdraw = Callable[[Origin, rewinds.Tally], bool]


def items_in(
    path: str,
    tool: str,
    store: Store,
    settings: Settings,
    withdraw: Withdraw | None = None,
    places: Places | None = None,
) -> Iterator[tuple[Item, Origin]]:
    """Leaves out what touches a paused project, and sessions that ran while capture was off or were forgotten whole.

    It also leaves out other programs' helper chats, and the chats that `places` finds no project for.
    Turns that the user took back are left out too, and `withdraw` is told of them at the end of each session.
    """
    written_at = os.path.getmtime(path)
    paused = PausedPast(store.projects.paused(everywhere_too=False), tool, path)
    echoes = Echoes(path)
    echoes.learn_from_tools(shown_to_subagents(path), settings.scrub_patterns)
    places = places or Places(store)
    for session, chat in groupby(hosts.load(tool).read_transcript(path), lambda turn: turn.session):
        first = next(chat)
        if is_helpers_folder(first.workspace) or is_helpers_prompt(first.prompt):
            continue
        workspace = first.workspace or places.workspace_of(tool, session, path)
        said = (turn._replace(workspace=turn.workspace or workspace) for turn in chain([first], chat))
        if not path.endswith(".jsonl"):  # a database holds unrelated chats, where a file of lines holds a chat's forks
            echoes = Echoes(session)
        turns = from_transcript.learning(said, echoes, settings.scrub_patterns)
        if store.sessions.is_off_the_record(tool, session):
            for _ in keyed(store, tool, turns, settings.scrub_patterns, echoes):
                pass  # its turns are claimed, so that a fork of it cannot bring them in
        else:
            yield from _session(store, settings, tool, session, turns, written_at, echoes, withdraw, paused, places)


def _session(
    store: Store,
    settings: Settings,
    tool: str,
    session: str,
    turns: Iterable[PastTurn],
    written_at: float,
    echoes: Echoes,
    withdraw: Withdraw | None,
    paused: PausedPast,
    places: Places,
) -> Iterator[tuple[Item, Origin]]:
    done = Work()
    folders: dict[str | None, Folder | None] = {}
    withheld_todos: set[str] = set()  # later turns repeat the whole list
    last_reply, tally, origin = "", rewinds.Tally(), None
    kept: deque[Record] = deque(maxlen=MOST_EPISODES)
    for place, (key, turn) in enumerate(keyed(store, tool, turns, settings.scrub_patterns, echoes)):
        tally.add(key, turn)
        at = turn.at or written_at + place / 1000  # a thread is ordered by time
        if turn.workspace not in folders:
            folders[turn.workspace] = places.of_folder(turn.workspace, turn.remote)
        began_in = next(filter(None, folders.values()), None)
        places.note((tool, session), at, is_placed=bool(began_in))
        if not began_in:
            continue
        root, project = began_in
        now_in = folders[turn.workspace] or began_in
        if any(map(paused.reach.cover, (project, now_in.project))) or paused.holds(turn, root):
            withheld_todos |= {todo.text for todo in turn.todos or ()}
            continue
        if turn.todos:
            turn = turn._replace(todos=tuple(todo for todo in turn.todos if todo.text not in withheld_todos))
        capture_settings = CaptureSettings.of(settings, tool, project, session, root, "")
        scripted = settings.is_scripted(turn.scripted or store.turns.was_scripted(tool, session, key))
        origin = Origin(tool, session, capture_settings._replace(scripted=scripted))
        if turn.rewound:
            continue
        done = work.of_past(turn, done, origin.settings, echoes)
        episode = episodes.from_parts(origin, key, echoes.hide(turn.prompt), echoes.hide(turn.reply), at, done)
        for item in items_of(store, origin, key, episode, last_reply):
            yield item, origin
            if item["kind"] == "episode":
                kept.append(record_of(item))
        last_reply = episode.reply
    if not origin:
        return
    was_stored = bool(withdraw and withdraw(origin, tally))
    if kept and (summary := summary_of(origin, list(kept))):
        if was_stored:  # it takes the place of a summary that tells of those turns
            summary["revision"] = store.journal.rising("summary")
        yield summary, origin
