"""The files that an agent's work names."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from atlaso.hosts.base.events import Action, PastTurn
from atlaso.system import paths

_MAX_SCRIPT, _MAX_PATH, _MOST_NAMED = 20_000, 4_000, 100
_WORD = r"""'([^'\n]*+)'|"([^"\n]*+)"|([^\s;|&<>()='"]++)"""


class Touched(NamedTuple):
    """Absolute paths."""

    edited: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # or attached
    named: tuple[str, ...] = ()  # in a command, which may do anything with them

    @property
    def all(self) -> tuple[str, ...]:
        return (*self.edited, *self.read, *self.named)


def touched(actions: Iterable[Action], reads: Iterable[str], prompt: str, folder: str | None) -> Touched:
    """`folder` is where a relative path starts."""
    edited, named = [], []
    for action in actions:
        if action.kind == "edit":
            edited.append(action.subject)
        elif action.kind == "command":
            named += _named_in(action.subject)
    attached = re.findall(r"(?<!\S)@([\w~./\\:-]+)", prompt[:_MAX_SCRIPT])[:_MOST_NAMED] if "@" in prompt else []
    files = (edited, [*reads, *filter(_is_path, attached)], named)
    return Touched(*(tuple(dict.fromkeys(_absolute(name, folder) for name in names)) for names in files))


def touched_in(turn: PastTurn, folder: str | None) -> Touched:
    """`folder` stands in where the transcript does not say where the turn took place."""
    return touched((*turn.more_actions, *turn.actions), turn.reads, turn.prompt, turn.workspace or folder)


def _named_in(script: str) -> list[str]:
    words = ["".join(parts) for parts in re.findall(_WORD, script[:_MAX_SCRIPT])]
    entered = [word for before, word in pairwise(words) if before in ("cd", "pushd", "-C")]
    return list(dict.fromkeys([*entered, *filter(_is_path, words)]))[:_MOST_NAMED]


def _is_path(word: str) -> bool:
    return ("/" in word or os.sep in word) and "://" not in word


def _absolute(name: str, folder: str | None) -> str:
    name = re.sub(r"^\$(?:HOME|\{HOME\})(?=/)", "~", name[:_MAX_PATH])
    return os.path.join(folder or "", os.path.expanduser(name) if name.startswith("~/") else paths.native(name))
