"""What is worth keeping of a turn, and what must never be kept. Standard library only."""

from atlaso.capture.scrubber import scrub

__all__ = ["scrub"]
