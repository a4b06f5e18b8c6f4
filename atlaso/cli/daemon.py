"""`atlaso start`, `stop`, `restart`, `sync` and `ui`."""

import sys
from typing import Annotated

from atlaso.cli.common import count, daemon, open_browser, say, settings, warn
from atlaso.cli.declaring import Option
from atlaso.client import daemon_calls
from atlaso.store.account import account_for
from atlaso.system import processes

_MOST_FAILURES = 3  # in a row, of the session writer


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
    if _write_notes():
        synced = daemon().sync()
    say(f"In sync with {account_for(settings()).place}: {count(synced['memories'], 'memory', 'memories')}.")
    if synced["refused"]:
        warn(f"the brain refused {count(synced['refused'], 'item')}; `atlaso status` says why")
    if synced["held_back"]:
        warn(f"the brain is too old for {count(synced['held_back'], 'item')}, held back here; upgrade it")


def _write_notes() -> bool:
    """Returns whether anything was read. The writer's trouble is no failure of the sync: it will try again."""
    episodes = notes = failures = 0
    first, problem = True, None
    while failures < _MOST_FAILURES:
        progress, first = daemon().write_notes(first), False
        episodes, notes = episodes + progress["episodes"], notes + progress["notes"]
        failures = failures + 1 if progress["problem"] else 0
        problem = progress["problem"] or problem
        if not progress["more"]:
            break
        if progress["waiting"] and sys.stderr.isatty():
            warn(f"the session writer has read {count(episodes, 'exchange')}; {progress['waiting']:,} to go")
    if episodes:
        say(f"The session writer read {count(episodes, 'exchange')} and wrote {count(notes, 'note')}.")
    if problem:
        warn(f"{problem}. Waiting to be read: {count(progress['waiting'], 'exchange')}")
    return bool(episodes)


def ui() -> None:
    """Open the memory in your browser."""
    account = account_for(settings())
    address = daemon().viewer_link() if account.embedded else f"{account.server}/"
    say(address)
    if account.embedded:
        say("This link works once.")
    open_browser(address)
