"""`atlaso start`, `stop`, `restart`, `sync` and `ui`."""

from typing import Annotated

from typer import Option

from atlaso.cli.common import count, daemon, open_browser, say, settings, warn
from atlaso.cli.writer_run import WriterRun
from atlaso.client import daemon_calls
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
    retry: Annotated[bool, Option("--retry", help="Also send the items that were set aside.")] = False,
) -> None:
    """Send all that waits, have the session writer read what it has not, and bring the local copy up to date."""
    synced = daemon().sync(retry=retry)
    run = WriterRun()  # the writer's trouble is no failure of the sync, since it will try again
    try:
        run.read()
    finally:
        run.report()
    if run.cap:
        warn(run.cap)
    if run.waiting:
        say(f"Waiting to be read: {count(run.waiting, 'exchange')}.")
    if run.exchanges or run.notes or run.tidied:
        synced = daemon().sync()
    say(f"In sync with {account_for(settings()).place}: {count(synced['memories'], 'memory', 'memories')}.")
    if synced["refused"]:
        warn(f"the brain refused {count(synced['refused'], 'item')}; `atlaso status` says why")


def ui() -> None:
    """Open the memory in your browser."""
    account = account_for(settings())
    address = daemon().viewer_link() if account.embedded else f"{account.server}/"
    say(address)
    if account.embedded:
        say("This link works once.")
    open_browser(address)
