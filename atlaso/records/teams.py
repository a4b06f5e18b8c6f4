"""What the brain and the local copy both know of a team's notes."""

import re
from collections.abc import Callable, Hashable, Sequence

from atlaso.records import Record


def _words(text: str) -> Hashable:
    return tuple(re.findall(r"[^\s.,;!]+(?:[.,]\w+)*", text.casefold()))


def said_once(records: Sequence[Record], key: Callable[[str], Hashable] = _words) -> list[Record]:
    """Without the teams' notes that only repeat another. A rule stays before a note, then one's own, then the first."""
    if not any("team" in record for record in records):
        return list(records)
    said, repeated = set(), set()
    for record in sorted(records, key=lambda record: (record["kind"] != "rule", "team" in record)):
        if record["kind"] in ("note", "rule") and not record["replaced_by"]:
            if (fact := key(record["text"])) in said and "team" in record:
                repeated.add(record["id"])
            said.add(fact)
    return [record for record in records if record["id"] not in repeated]
