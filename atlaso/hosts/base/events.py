"""What a host's payload is reduced to, so that nothing inward knows a host's field names."""

from typing import Literal, NamedTuple


class Action(NamedTuple):
    """One thing that the agent did. It never holds the contents of a file."""

    kind: Literal["command", "edit", "mcp"]
    subject: str  # the command line, the file's path, or "server.tool"
    failed: bool = False
    error: str = ""  # what a failed action printed


class Event(NamedTuple):
    """A hook call. Its texts are not scrubbed yet, and are free of the host's own wrappers and machine text.

    start    a session begins or resumes
    prompt   the user sent `prompt`; empty if the host, not the user, started the turn
    action   the agent used a tool; `actions` is empty if there is nothing to record
    reply    the agent answered or stopped; `reply` is empty if the payload has none
    compact  the model's context was emptied or summarised, so earlier notes may be given again
    end      the session is over
    """

    kind: Literal["start", "prompt", "action", "reply", "compact", "end"]
    tool: str
    session: str
    workspace: str | None = None
    turn: str | None = None  # the host's id for the turn
    prompt: str = ""  # on a reply too, where the host repeats it
    reply: str = ""
    actions: tuple[Action, ...] = ()
    action_id: str | None = None  # the host's id for the tool call
    transcript: str | None = None  # if set, it is read in the background for turns that no hook reported
    # What happens to context returned from this call. After "unsure", it is repeated once on the turn's first
    # action that can carry it.
    delivery: Literal["none", "unsure", "sure"] = "none"
    fresh_context: bool = False  # a start after which the model has none of the notes given before


class PastTurn(NamedTuple):
    """A turn read from a host's transcript, cleaned as an `Event` is."""

    session: str
    prompt: str
    reply: str
    turn: str | None = None  # only if the host's hooks give this same id
    workspace: str | None = None
    at: float | None = None
