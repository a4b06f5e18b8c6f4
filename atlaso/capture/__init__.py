"""The way from a hook's event to an item in the outbox. Standard library only."""

from atlaso.scrubbing.scrubber import scrub

__all__ = ["scrub"]
