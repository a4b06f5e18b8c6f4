"""Every error that atlaso raises on purpose. The message is one line: the cause, then the remedy.

AtlasoError
├── BadInput        what the caller gave cannot be used
├── NotFound        no such memory, user, device or code
├── StorageError    a file or database cannot be used: full, read-only, damaged, or from a newer release
├── Unavailable     passing trouble with the brain, the daemon or the keyring; nothing was changed or lost
└── AuthError
    ├── SignedOut       this device has no working shared token
    ├── TokenRejected   the brain's verified verdict on one token
    └── ToolRevoked     the tool is revoked on this device
"""


class AtlasoError(Exception):
    pass


class BadInput(AtlasoError):
    pass


class NotFound(AtlasoError):
    pass


class StorageError(AtlasoError):
    pass


class Unavailable(AtlasoError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class AuthError(AtlasoError):
    pass


class SignedOut(AuthError):
    pass


class TokenRejected(AuthError):
    pass


class ToolRevoked(AuthError):
    pass
