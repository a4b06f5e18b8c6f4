"""`setup` shows the notes that it has just learned, to keep or drop."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby

from atlaso.cli.choosing import named_numbers
from atlaso.cli.common import count, daemon, say
from atlaso.recall import eligibility
from atlaso.records import TRANSCRIPT, Record, one_line, timestamp
from atlaso.records.times import seconds_of
from atlaso.store import Store
from atlaso.store.account import Account

_MOST_SHOWN = 20  # of one project, unless more than that apply always
_WIDEST = 110
_LEARNED_AFTER = "setup-learned-after"


def start(store: Store, account: Account) -> None:
    """Marks what is there already, by the brain's clock. A run that was stopped has left its mark, which stays."""
    if store.journal.mark(_LEARNED_AFTER) is None:
        times = (seconds_of(note["created_at"]) for note in store.local_copy(account).notes_of_chats(""))
        store.journal.stamp(_LEARNED_AFTER, max(times, default=0))


def review(store: Store, account: Account, names: Mapping[str, str]) -> None:
    """Shows what was learned since `start`, if that was called. `names` has the name to show for a project's key."""
    if (after := store.journal.mark(_LEARNED_AFTER)) is None:
        return
    stored = store.local_copy(account).notes_of_chats(timestamp(after + 0.001))
    if notes := [note for note in stored if TRANSCRIPT not in note["tags"] and not eligibility.is_guess(note)]:
        _keep_or_drop(notes, names)
    else:
        say("No note has come of these chats so far.")
    store.journal.release_claims(_LEARNED_AFTER)


def _keep_or_drop(notes: Sequence[Record], names: Mapping[str, str]) -> None:
    """Keeping a note changes nothing: it does not become the user's own."""
    shown: list[Record] = []
    say("\nLearned so far (* is given in every chat, the others when they come up):")
    ordered = sorted(notes, key=lambda note: (note["project"] or "", not _is_always(note), note["stated_at"]))
    for project, group in groupby(ordered, lambda note: note["project"]):
        own = list(group)
        most = max(_MOST_SHOWN, sum(map(_is_always, own)))
        say(f"\n{names.get(project) or one_line(project)}" if project else "\nAbout you, in all projects")
        for note in own[:most]:
            shown.append(note)
            say(_entry(len(shown), note))
        if own[most:]:
            say(f"       and {len(own) - most:,} more; `atlaso review --new` in that project goes through them")
    say()
    numbers = named_numbers("Enter keeps them all, or type the numbers to drop", len(shown))
    if dropped := [shown[number - 1]["id"] for number in sorted(numbers)]:
        daemon().drop_notes(dropped)
        say(f"Dropped {count(len(dropped), 'note')}. The chats themselves stay stored and searchable.")


def _is_always(note: Record) -> bool:
    return note.get("applies") == "always"


def _entry(number: int, note: Record) -> str:
    text = f"{note['subject']}: {note['text']}" if note.get("subject") else note["text"]
    label = f"{number:>4} {'*' if _is_always(note) else ' '} "
    width = max(40, min(shutil.get_terminal_size().columns - 1, _WIDEST))
    return textwrap.fill(one_line(text), width, initial_indent=label, subsequent_indent=" " * len(label))
