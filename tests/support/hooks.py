import math

from atlaso.hooks.handler import Hook, Outcome


def handle_in(runtime, call):
    """Takes a hook's steps as the daemon does, with no socket."""
    event = call.event()
    if not event:
        return Outcome()
    hook = Hook(call._replace(by_daemon=True), event, runtime.store)
    return hook.respond(runtime.hook_recall.answer(hook.store_event()), math.inf)
