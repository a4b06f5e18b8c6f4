"""Who is asking: users, their devices, and a token for each tool. All of it lives in the database."""

from atlaso.brain.accounts.caller import Caller, authenticate, note_capture
from atlaso.brain.accounts.routes import ROUTERS

__all__ = ["ROUTERS", "Caller", "authenticate", "note_capture"]
