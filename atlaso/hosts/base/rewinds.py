"""Finding the prompts that the user took back, in transcripts that keep them. It takes a pass of its own."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Literal, NamedTuple

_MOST_ROWS = 100_000  # whose place in a tree is remembered; a rewind to an earlier one is not seen
_ROOT = ""

# prompt   what the user sent
# rewind   says that the chat goes on from its parent
# answer   belongs to the latest prompt whatever its parent, since parallel tool calls and compaction branch too
# other    stays with its parent, and so may lead to a prompt on a new branch
Role = Literal["prompt", "rewind", "answer", "other"]


class Rewinds(NamedTuple):
    prompts: set[str]  # those taken back, by whatever the host names their rows
    marks: list[str]  # a name for each rewind, also for one that may go back to before the part that was read


class TreeRow(NamedTuple):
    """A row of a transcript that is a tree."""

    id: str
    parent: object  # None at a root
    role: Role


def in_tree(nodes: Iterable[TreeRow], *, is_whole: bool) -> Rewinds:
    """Gives the prompts that are not on the way from the root to the last one. A broken link takes nothing back."""
    turn_of: OrderedDict[str, str] = OrderedDict()  # for each row, the prompt that it follows
    before: dict[str, str] = {}  # for each prompt, the one that it follows
    latest, marks, is_linked = _ROOT, [], False
    for id_, parent, role in nodes:
        if not id_ or id_ in turn_of or id_ in before:  # a host may write a row again
            continue
        turn = latest
        if role != "answer":
            if isinstance(parent, str) and parent in turn_of:
                turn = turn_of[parent]
            elif parent is None and is_linked and role != "other":
                turn = _ROOT
            elif parent and turn_of and not is_whole:
                marks.append(id_)
        is_linked = is_linked or (isinstance(parent, str) and parent in turn_of)
        if role in ("prompt", "rewind") and turn != latest:
            marks.append(id_)
            latest = turn
        if role == "prompt":
            before[id_] = turn
            latest = turn = id_
        turn_of[id_] = turn
        if len(turn_of) > _MOST_ROWS:
            turn_of.popitem(last=False)
    while latest != _ROOT:
        latest = before.pop(latest)
    return Rewinds(set(before), marks)
