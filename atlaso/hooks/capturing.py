"""Recording an event under the right project, or not at all if its turn touches a paused one."""

from atlaso.capture import paused_turns, record, roots
from atlaso.hooks.place import ChatPlace
from atlaso.hosts.base.events import Event
from atlaso.store import Store
from atlaso.store.sessions import Session


def capture(store: Store, session: Session, event: Event, place: ChatPlace) -> bool:
    """Returns False if the event's turn is withheld. The event's texts are scrubbed, and a transaction is open."""
    turn = paused_turns.turn_of(store, session, event)
    is_withheld = event.kind != "start" and paused_turns.is_withheld(store, session, turn)
    if not is_withheld:
        if place.touches_a_pause and event.kind == "action":
            paused_turns.withhold_current(store, session, event)
        else:
            _record(store, session, event, place)
            if place.touches_a_pause:  # in the same transaction, so the turn is counted and its text is never stored
                paused_turns.withhold_current(store, session, event)
    elif event.kind in ("reply", "end"):  # the transcript is still read for the other turns
        record.record(store, session, event._replace(prompt="", reply=""))
    is_withheld = is_withheld or place.touches_a_pause
    if is_withheld:
        paused_turns.note_unrecorded(store, event)
    if is_withheld or event.kind == "prompt":
        paused_turns.note_progress(store, session, is_at_work=is_withheld and event.kind not in ("reply", "end"))
    return not is_withheld


def _record(store: Store, session: Session, event: Event, place: ChatPlace) -> None:
    files, whole = place.files, session._replace(settings=place.settings)
    if not place.settings.window:
        record.record(store, session, event)
    elif event.kind == "action":
        turn = store.turns.last(session)
        capture_settings = roots.refile(store, session, turn, files.edited, files.read) if turn else place.settings
        own = (
            roots.of_action(capture_settings, files.edited, files.all) if capture_settings.window else capture_settings
        )
        record.record(store, session._replace(settings=own), event)
    else:
        record.record(store, whole, event)
        if files.read and (turn := store.turns.last(session)):
            roots.refile(store, session, turn, (), files.read)
