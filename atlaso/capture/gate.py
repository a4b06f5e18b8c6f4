"""Which statements of a turn are worth remembering."""

import re
from typing import Literal, NamedTuple

from atlaso.capture.polarity import Polarity, polarity
from atlaso.models import Scope


class Statement(NamedTuple):
    text: str
    scope: Scope
    polarity: Polarity
    source: Literal["user", "agent"]


def is_filler(text: str) -> bool:
    return text.startswith("/") or len(text.strip()) < 20


def conclusion(reply: str, limit: int) -> str:
    return reply.strip().rpartition("\n\n")[2][:limit]


def distill(prompt: str, reply: str) -> list[Statement]:
    if re.search(r"(?i)\b(always|never|decided|prefer|this repo|here)\b", prompt) and "?" not in prompt:
        scope: Scope = "personal" if re.search(r"(?i)\bI prefer|all my projects", prompt) else "project"
        return [Statement(prompt[:400], scope, polarity(prompt), "user")]
    if re.search(r"(?i)root cause|because", reply):
        return [Statement(conclusion(reply, 400), "project", polarity(reply), "agent")]
    return []
