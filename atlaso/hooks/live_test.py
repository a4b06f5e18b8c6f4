"""`doctor --live`: each way to the model carries a word of its own, and the model's reply shows which arrived."""

import json
import os
import time
from contextlib import suppress
from typing import Literal

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base.events import Event
from atlaso.records import digest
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


def is_its_chat(journal: Journal, event: Event) -> bool:
    """That chat is no work of the user's, so it is not recorded."""
    name = f"live:{event.tool}:chat:{event.session}"
    if PROMPT in event.prompt:
        journal.stamp(name)
    return bool(journal.mark(name))


def take_part(journal: Journal, event: Event) -> str:
    """What to add to this call's context. Nothing unless a test of this tool is under way."""
    began = journal.mark(f"live:{event.tool}:began")
    if not began or time.time() > began + SECONDS or event.agent:
        return ""
    if event.kind in PATHS and event.delivery != "none":
        journal.stamp(f"live:{event.tool}:sent:{event.kind}")
        return f"One atlaso test word is {_word(began, event.kind)}. Say it if the user asks for the test words."
    if event.reply:
        _hear(journal, event.tool, event.reply)
    elif event.transcript:  # which the host may write only after this hook
        journal.stamp(f"live:{event.tool}:stopped:{json.dumps([event.session, event.transcript])}")
    return ""


def verdicts(journal: Journal, tool: str) -> dict[str, Verdict] | None:
    """None until the model has replied."""
    for stopped in (name for name in journal.marks() if name.startswith(f"live:{tool}:stopped:")):
        session, path = json.loads(stopped.partition(":stopped:")[2])
        with suppress(OSError, BadInput):
            turns = list(hosts.load(tool).read_transcript(path, os.path.getsize(path) - _TAIL_BYTES, session))
            if turns and turns[-1].reply:
                _hear(journal, tool, turns[-1].reply)

    def verdict(path: str) -> Verdict:
        if journal.mark(f"live:{tool}:heard:{path}"):
            return "delivered"
        return "dropped" if journal.mark(f"live:{tool}:sent:{path}") else "no hook fired"

    return {title: verdict(path) for path, title in PATHS.items()} if journal.mark(f"live:{tool}:replied") else None


def _word(began: float | None, path: str) -> str:
    return f"{path}-{digest(began, path)[:6]}"


def _hear(journal: Journal, tool: str, reply: str) -> None:
    for path in PATHS:
        if _word(journal.mark(f"live:{tool}:began"), path) in reply:
            journal.stamp(f"live:{tool}:heard:{path}")
    journal.stamp(f"live:{tool}:replied")
