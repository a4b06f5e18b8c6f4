"""Stored text as it is shown, to a person or to a model."""

import re

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)


def one_line(text: str) -> str:
    """Gives valid Unicode on one line, with nothing in it that a reader cannot see."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    return " ".join(_INVISIBLE.sub("", text.encode(errors="replace").decode()).split())
