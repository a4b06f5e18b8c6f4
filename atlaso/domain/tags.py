"""The tags that atlaso sets and acts on. A user's own must not pass for one of them."""

MANUAL = "manual"  # stored on purpose, and so never folded into another note
TRANSCRIPT = "transcript"  # a whole turn, kept with `capture = "full"`
FAILED = "failed"  # an observation of a failure
UNFINISHED = "unfinished"  # a summary that leaves work to do

RESERVED = (MANUAL, TRANSCRIPT, FAILED, UNFINISHED)
RESERVED_PREFIXES = ("scope:", "project:", "polarity:", "source:", "action:")


def is_reserved(tag: str) -> bool:
    tag = "".join(tag.lower().split())
    return tag in RESERVED or tag.startswith(RESERVED_PREFIXES)
