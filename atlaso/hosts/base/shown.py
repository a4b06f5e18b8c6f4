"""What a tool call showed the agent. It is only searched for secrets that the agent may repeat, and never stored."""

from collections.abc import Iterator
from itertools import islice

from atlaso.hosts.base.payload import decoded
from atlaso.scrubbing.detectors.mentions import strength_of
from atlaso.scrubbing.tool_text import likely_parts

_MOST_STRINGS, _DEEPEST = 2_000, 8
_LONGEST_JSON = 200_000


def text_of(*values: object) -> str:
    """Joins the strings in a call's arguments and result, and keeps the parts that may hold a secret."""
    strings = dict.fromkeys(string for value in values for string in islice(_strings(value, 0), _MOST_STRINGS))
    return likely_parts("\n\n".join(filter(None, strings)))


def _strings(value: object, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        is_json = value.startswith('{"') and len(value) < _LONGEST_JSON
        inner = decoded(value) if is_json else None
        yield from _strings(inner, depth + 1) if isinstance(inner, dict) else [value]
    elif isinstance(value, list):
        if all(isinstance(word, str) and len(word) < 200 for word in value):
            yield " ".join(value)  # it may be a command's arguments
        for entry in value[:_MOST_STRINGS]:
            yield from _strings(entry, depth + 1)
    elif isinstance(value, dict):
        for name, entry in islice(value.items(), _MOST_STRINGS):
            if isinstance(entry, str) and strength_of(name[:80]):
                yield f'"{name}": "{entry}"'
            elif name not in ("id", "tool_use_id", "signature"):
                yield from _strings(entry, depth + 1)
