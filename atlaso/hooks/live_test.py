"""`doctor --live`: each way to the model carries a word of its own, and the model's reply shows which arrived."""

import os
import time
from contextlib import suppress
from typing import Literal

from atlaso import hosts
from atlaso.domain.records import digest
from atlaso.errors import BadInput
from atlaso.hosts.base.events import Event
from atlaso.store.journal import Journal

SECONDS = 600
PROMPT = "Run the shell command `echo hello`. Then reply with every atlaso test word that you were given."
PATHS = {"start": "session start", "prompt": "prompt", "action": "after a tool"}

Verdict = Literal["delivered", "dropped", "no hook fired"]

_TAIL_BYTES = 1 << 20


def begin(journal: Journal, tool: str) -> None:
    end(journal, tool)
    journal.stamp(f"live:{tool}:began")


def end(journal: Journal, tool: str) -> None:
    journal.release_claims(f"live:{tool}:")


def take_part(journal: Journal, event: Event) -> str:
    """What to add to this call's context. Nothing unless a test of this tool is under way."""
    began = journal.mark(f"live:{event.tool}:began")
    if not began or time.time() > began + SECONDS or event.agent:
        return ""
    words = {path: f"{path}-{digest(began, path)[:6]}" for path in PATHS}
    if event.kind in words and event.delivery != "none":
        journal.stamp(f"live:{event.tool}:sent:{event.kind}")
        return f"One atlaso test word is {words[event.kind]}. Say it if the user asks for the test words."
    if event.kind in ("reply", "end") and (reply := event.reply or _last_reply(event)):
        for path in (path for path, word in words.items() if word in reply):
            journal.stamp(f"live:{event.tool}:heard:{path}")
        journal.stamp(f"live:{event.tool}:replied")
    return ""


def verdicts(journal: Journal, tool: str) -> dict[str, Verdict] | None:
    """None until the model has replied."""

    def verdict(path: str) -> Verdict:
        if journal.mark(f"live:{tool}:heard:{path}"):
            return "delivered"
        return "dropped" if journal.mark(f"live:{tool}:sent:{path}") else "no hook fired"

    return {title: verdict(path) for path, title in PATHS.items()} if journal.mark(f"live:{tool}:replied") else None


def _last_reply(event: Event) -> str:
    reply = ""
    with suppress(OSError, BadInput):
        if path := event.transcript:
            for turn in hosts.load(event.tool).read_transcript(
                path, os.path.getsize(path) - _TAIL_BYTES, event.session
            ):
                reply = turn.reply
    return reply
