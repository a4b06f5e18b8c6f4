"""Which notes go when the user takes turns back. The brain decides it, and a client can tell beforehand."""

from collections.abc import Collection, Iterable

from atlaso.records.authority import Fields, is_vouched_for


def rests_only_on(note: Fields, gone: Collection[str], replaced: Iterable[Fields]) -> bool:
    """`gone` has the ids of what the turns left. Sources that a note took over from `replaced` do not count."""
    if note["kind"] != "note" or is_vouched_for(note) or note.get("merged"):
        return False
    sources = note.get("sources", [])
    if not sources:  # episodes are not kept
        return note["id"] in gone and not note.get("confirmations")
    inherited = {source for former in replaced for source in former.get("sources", [])}
    return sources[0] in gone and all(source in gone or source in inherited for source in sources)
