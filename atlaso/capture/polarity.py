"""Whether a note says what holds, warns of something, or leaves a matter open."""

import re
from typing import Literal

Polarity = Literal["positive", "cautionary", "open"]


def polarity(text: str) -> Polarity:
    if re.search(r"(?i)\b(todo|undecided|not sure|open question)\b", text):
        return "open"
    return "cautionary" if re.search(r"(?i)\b(never|don't|do not|avoid|fails|breaks)\b", text) else "positive"
