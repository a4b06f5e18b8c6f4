"""Notes from the transcripts that a tool already has, made exactly as its hooks would have made them."""

import os
from collections.abc import Iterator
from functools import lru_cache

from atlaso import hosts
from atlaso.capture.close import notes_of
from atlaso.capture.from_transcript import keyed
from atlaso.domain.records import NO_PROJECT, Item
from atlaso.extractors import Episode
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.sessions import CaptureSettings, Origin
from atlaso.workspace.project import project_key

_project_key = lru_cache(1000)(project_key)


def notes_in(path: str, tool: str, store: Store, settings: Settings) -> Iterator[Item]:
    """Leaves out paused projects, and sessions that ran while capture was off or that were forgotten whole."""
    written_at, paused = os.path.getmtime(path), pauses.read(store.folder).projects
    for key, turn in keyed(hosts.load(tool).read_transcript(path), settings.scrub_patterns):
        project = _project_key(turn.workspace) or NO_PROJECT
        if project in paused or store.sessions.is_off_the_record(tool, turn.session):
            continue
        labels = CaptureSettings.of(settings, tool, project, turn.session)
        reply = clean(turn.reply, MAX_TURN_TEXT, labels.patterns)
        yield from notes_of(
            Origin(tool, turn.session, labels), key, Episode("", turn.prompt, reply, turn.at or written_at, {})
        )
