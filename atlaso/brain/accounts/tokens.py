"""Random secrets, and the only form in which they are stored."""

import secrets
from hashlib import sha256


def new_token() -> str:
    """The prefix lets a scrubber recognise one that was pasted."""
    return f"atlaso_{secrets.token_urlsafe(32)}"


def new_id() -> str:
    return secrets.token_hex(8)


def hashed(secret: str) -> str:
    """A fast hash is enough: 256 random bits cannot be guessed."""
    return sha256(secret.encode(errors="replace")).hexdigest()
