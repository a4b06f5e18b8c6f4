"""`atlaso start`, `stop`, `restart`, `sync` and `ui`."""

from typing import Annotated

import typer

from atlaso.cli.common import count, daemon, open_browser, say, settings, warn
from atlaso.client import daemon_calls
from atlaso.store import Store
from atlaso.store.account import account_for
from atlaso.system import processes


def start() -> None:
    """Start the daemon. Hooks and commands do this by themselves."""
    account_for(settings())
    daemon_calls.ensure_running(settings().folder)
    daemon().warm_up()
    say("The daemon is running.")


def stop() -> None:
    """Stop the daemon, and wait until it is gone. The next hook starts it again."""
    say("The daemon has stopped." if processes.stop_daemon(settings().folder) else "The daemon was not running.")


def restart() -> None:
    """Stop the daemon and start it again."""
    processes.stop_daemon(settings().folder)
    start()


def sync(
    retry: Annotated[bool, typer.Option("--retry", help="Also send the items that were set aside.")] = False,
) -> None:
    """Send all that waits, and bring the local copy up to date."""
    daemon().sync(retry=retry)
    account = account_for(settings())
    with Store(settings().folder) as store:
        say(f"In sync with {account.place}: {count(store.copy(account).count(), 'memory', 'memories')}.")
        if refusals := store.outbox(account).refusals():
            warn(f"the brain refused {count(len(refusals), 'item')}; `atlaso status` says why")


def ui() -> None:
    """Open the memory in your browser."""
    account = account_for(settings())
    address = daemon().viewer_link() if account.embedded else f"{account.server}/"
    say(address)
    if account.embedded:
        say("This link works once.")
    open_browser(address)
