"""What a host's payload is reduced to, so that nothing inward knows a host's field names."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

EventKind = Literal["start", "prompt", "before", "action", "subagent", "reply", "compact", "end"]
Delivery = Literal["none", "unsure", "sure"]
TodoStatus = Literal["open", "doing", "done", "dropped", ""]


class ToolCall(NamedTuple):
    name: str
    given: object = None  # its arguments
    failed: bool = False
    output: str = ""
    exit_code: int | None = None
    result: object = None  # as the host gave it


class Action(NamedTuple):
    """One thing that the agent did. It never holds the contents of a file that was read or edited."""

    kind: Literal["command", "edit", "mcp"]
    subject: str  # the command line, the file's path, or "server.tool"
    failed: bool = False
    output: str = ""  # what a command printed, failed or not, less its middle if long; the error of a failed MCP call
    exit_code: int | None = None  # None where the host does not give it
    deletes: bool = False  # the edit removes its file


class Todo(NamedTuple):
    """An entry of the agent's own to-do list. In a change to an entry, what stays as it was is empty."""

    text: str
    status: TodoStatus = "open"
    id: str = ""


class Event(NamedTuple):
    """A hook call. Its texts are not scrubbed yet, and are free of the host's own wrappers and machine text.

    start     a session begins or resumes
    prompt    the user sent `prompt`; empty if the host, not the user, started the turn
    before    the agent is about to run `scripts`, or to make the edits in `actions`; the call can still be denied
    action    the agent used a tool; `actions` is empty if there is nothing to record
    subagent  the subagent `agent` starts on `task`; context returned from this call goes to it alone
    reply     the agent answered or stopped; `reply` is empty if the payload has none
    compact   the model's context was emptied or summarised, so earlier notes may be given again
    end       the session is over
    """

    kind: EventKind
    tool: str
    session: str  # the user's session, also for what a subagent does
    workspace: str | None = None  # the folder that the session started in
    turn: str | None = None  # the host's id for the turn
    prompt: str = ""  # on a reply too, where the host repeats it
    reply: str = ""
    actions: tuple[Action, ...] = ()
    scripts: tuple[str, ...] = ()  # the command lines of a call, whole; never to be stored
    action_id: str | None = None  # the host's id for the tool call
    transcript: str | None = None  # if set, it is read in the background for turns that no hook reported
    # What happens to context returned from this call. After "unsure", it is repeated once, with the next
    # action or `replaces_start` that can carry it.
    delivery: Delivery = "none"
    fresh_context: bool = False  # a start after which the model has none of the notes given before
    replaces_start: bool = False  # a start whose context takes the place of the last start's; the chat keeps the rest
    may_lack_a_start: bool = False  # the host does not report every chat's start
    shows_line: bool = False  # a line returned from this call is shown to a person, and not to the model or a script
    roots: tuple[str, ...] = ()  # every folder of a window that holds several, with `workspace` first
    cwd: str | None = None  # where the agent is now, if it has left `workspace`; relative paths start here
    reads: tuple[str, ...] = ()  # the files that an action opened, or that were attached to a prompt
    shown: str = ""  # of an action's arguments and result, the parts that may hold a secret; never to be stored
    todos: tuple[Todo, ...] | None = None  # None if the call leaves the list alone; see `todo_list`
    merges_todos: bool = False
    plan: str = ""  # a plan that the agent wrote; on a prompt, the one that the user accepted
    agent: str | None = None  # the subagent that starts or acts; its context is not the session's
    task: str = ""  # the agent's words, never the user's; empty if the host does not give them
    may_be_subagent: bool = False  # if `session` is new, it is a subagent's id, and the host has not said whose
    remembered: tuple[str, ...] = ()  # the ids of the new notes that the action saved through atlaso's MCP server
    is_the_writers: bool = False  # the action shows that this turn's agent works as the session writer
    scripted: bool | None = None  # a script sends the prompts; None if this call does not show who does

    def todo_list(self, before: Sequence[Todo]) -> list[Todo]:
        """Gives the agent's to-do list after this call. Some hosts send the whole list, and others one change to it."""
        return updated_todos(before, self.todos, self.merges_todos)


class PastTurn(NamedTuple):
    """A turn read from a host's transcript, cleaned as an `Event` is.

    What the user says within a turn is a turn of its own. A message typed meanwhile may share the turn's id, and
    takes its reply. A refusal or an answer has the tool call's id, and its reply says what the agent had asked.
    """

    session: str
    prompt: str
    reply: str
    turn: str | None = None  # the host's id; a hook that reports the turn gives the same
    workspace: str | None = None
    at: float | None = None  # a fork keeps this and `turn`
    branch: str | None = None
    remote: str | None = None  # the repository's address
    actions: tuple[Action, ...] = ()
    todos: tuple[Todo, ...] | None = None  # the whole list as the turn left it; None if it did not touch it
    plan: str = ""
    is_the_writers: bool = False  # its agent worked as the session writer
    scripted: bool | None = None  # a script sent the prompt; None if the transcript does not show who did
    rewound: bool = False  # the user took it back
    shown: tuple[str, ...] = ()  # as in an `Event`, for each tool call
    reads: tuple[str, ...] = ()  # the files that the agent opened
    # Those beyond what `actions` holds, those with no result, or those of the turn that this was said in.
    more_actions: tuple[Action, ...] = ()
    other_folders: tuple[str, ...] = ()  # that its window held, or that a command ran in


def updated_todos(before: Sequence[Todo], changes: Sequence[Todo] | None, merge: bool) -> list[Todo]:
    if changes is None or not merge:
        return list(before if changes is None else changes)
    merged = {todo.id or todo.text: todo for todo in before}
    for change in changes:
        key = change.id or change.text
        old = merged.get(key, Todo(""))
        merged[key] = Todo(change.text or old.text, change.status or old.status, change.id)
    return [todo for todo in merged.values() if todo.text]
