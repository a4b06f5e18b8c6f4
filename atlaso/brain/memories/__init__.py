"""All that can be done with one user's memories. The routes and the viewer both call this and nothing below it."""

from atlaso.brain.memories.reports import Reports
from atlaso.brain.memories.service import Memories

__all__ = ["Memories", "Reports"]
