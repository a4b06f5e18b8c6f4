"""Each system's keyring: the Secret Service, the Keychain or the Credential Manager. Any call may hang."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

State = Literal["unlocked", "locked", "absent"]

# The Keychain asks the user to allow each new Python, and that takes a person's time.
DEADLINE_SECONDS = 90 if sys.platform == "darwin" else 4
NEEDS_BUS = sys.platform == "linux"


def backend() -> "KeyringBackend":
    chosen: Any
    if sys.platform == "linux":
        from keyring.backends.SecretService import Keyring

        chosen = Keyring()  # type: ignore[no-untyped-call]
    elif sys.platform == "win32":
        from keyring.backends.Windows import WinVaultKeyring

        chosen = WinVaultKeyring()  # type: ignore[no-untyped-call]
        chosen.persist = "local machine"  # by default a device's token would roam to the user's other machines
    else:
        import keyring

        chosen = keyring.get_keyring()
    found: KeyringBackend = chosen
    return found


def state() -> State:
    """Never prompts."""
    if sys.platform == "linux":
        import secretstorage

        try:
            with closing(secretstorage.dbus_init()) as bus:
                return "locked" if secretstorage.Collection(bus).is_locked() else "unlocked"
        except (secretstorage.SecretServiceNotAvailableException, secretstorage.ItemNotFoundException, OSError):
            return "absent"
    else:
        return "unlocked" if type(backend()).viable and backend().priority >= 1 else "absent"


def is_refusal(error: Exception) -> bool:
    """Says whether the keyring will not take a secret. Windows says so in its own errors, as for a logon over SSH."""
    from keyring.errors import PasswordSetError

    return isinstance(error, PasswordSetError) or hasattr(error, "winerror")
