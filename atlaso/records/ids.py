"""Ids as people type them: any beginning that only one id has."""

from collections.abc import Iterable

from atlaso.errors import BadInput

ID_LENGTH = 12
SHORTEST_PREFIX = 4


def is_id_prefix(text: str) -> bool:
    return SHORTEST_PREFIX <= len(text) <= ID_LENGTH and text.isascii() and text.isalnum()


def only_match(prefix: str, matches: Iterable[str]) -> str:
    """The one id among those that begin with `prefix`, or the prefix itself if there is none."""
    found = sorted(set(matches))
    if len(found) > 1 and prefix not in found:
        raise BadInput(f"several ids begin with {prefix}, such as {' and '.join(found[:2])}; give more of it")
    return found[0] if found else prefix


def plain_id(given: str) -> str:
    """Ids are typed and pasted, and one becomes part of a URL."""
    id_ = given.strip().strip("[]`'\"").lower()
    if not (id_.isascii() and id_.replace("-", "").replace("_", "").isalnum() and len(id_) <= 64):
        raise BadInput("that is not a memory's id; `atlaso recall` and `atlaso recent` show ids")
    return id_
