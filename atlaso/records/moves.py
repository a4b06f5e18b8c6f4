"""One project's memories moved into another."""

import re
from typing import TypedDict


class Move(TypedDict):
    source: str
    target: str
    at: str
    lasting: bool  # asked for by the user, so the old key means the new one for good


def moved_bank(bank: str, source: str, target: str) -> str:
    """A bank's name may be made from the project's key."""
    return re.sub(rf"(?<![^\W_]){re.escape(source)}(?![^\W_])", lambda _: target, bank)
