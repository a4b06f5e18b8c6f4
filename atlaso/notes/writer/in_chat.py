"""The agent in a chat as the session writer: it fetches a job with a ticket, and later submits its answer."""

import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypedDict

from atlaso.errors import BadInput
from atlaso.notes.writer import calls, choice
from atlaso.notes.writer.calls import BadAnswer, estimate_tokens
from atlaso.notes.writer.jobs import Job
from atlaso.notes.writer.queue import WriterQueue
from atlaso.notes.writer.reading import Reading, offer_old_notes
from atlaso.notes.writer.tidying import Tidying
from atlaso.recall import render
from atlaso.records import Record, writer_of
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.sessions import Origin

MOST_BYTES = 18_000  # of instructions and data, so that a whole answer stays under 20,000
_CONTEXTS = (7_000, 3_500, 2_000)  # tokens; the smaller ones are for markup, which grows when it is escaped
_TICKET_SECONDS, _MOST_TICKETS = 3_600, 20
_FETCH_AGAIN = "Nothing was stored and nothing is lost; call `unread_chats` again"


class ChatAgent(NamedTuple):
    """The agent that asks. `origin` has its tool, and its open project and bank."""

    account: Account
    queue: WriterQueue
    settings: Settings
    background: Settings  # the daemon's own, which say what its models read
    origin: Origin
    flush: Callable[[], object]  # brings the local copy up to date


class Assignment(TypedDict):
    ticket: str
    instructions: str
    data: str  # in the block that marks it as data
    waiting: int  # exchanges, these included


class Taken(TypedDict):
    stored: list[Record]
    removed: list[str]  # the ids of the notes that are no longer in force
    refusals: list[str]
    waiting: int
    more: bool  # whether `fetch` has another job


class _Ticket(NamedTuple):
    job: Job
    place: tuple[object, ...]  # the account, project and bank
    tool: str
    issued_at: float


class Tickets:
    """Tickets live in the daemon's memory. Fetching takes nothing out of the backlog, so none is costly to lose."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, _Ticket] = {}
        self._lock = threading.Lock()

    def fetch(self, agent: ChatAgent) -> Assignment | None:
        tools = _served_tools(agent)
        with self._lock:
            offer_old_notes(self._store, agent.account)
            self._store.backlog(agent.account).hurry(tools)
            job = self._next_job(agent, tools)
            if not job:
                return None
            tokens = job.call.tokens()
            if cap := agent.queue.cap_reached(agent.settings, 1, tokens):
                raise BadInput(f"the rest must wait until tomorrow: {cap}")
            self._store.writer_log(agent.account).count_call(tokens)
            if isinstance(job, Reading):
                job.hand_to_an_agent()
            ticket = secrets.token_hex(5)
            self._open[ticket] = _Ticket(job, _place(agent), agent.origin.tool, time.time())
            self._open = dict(list(self._open.items())[-_MOST_TICKETS:])
        data, waiting = _fenced(job.call.data), self._waiting(agent, tools)
        return Assignment(ticket=ticket, instructions=job.call.instructions, data=data, waiting=waiting)

    def submit(self, agent: ChatAgent, ticket: str, answer: str) -> Taken:
        tools = _served_tools(agent)
        with self._lock:
            job = self._job_of(agent, ticket, tools)
            self._store.writer_log(agent.account).count_tokens(estimate_tokens(answer))
            before = {note["id"] for note in job.notes_in_force()}
            try:
                outcome = agent.queue.apply(job, answer)
            except BadAnswer as fault:
                raise BadInput(f"nothing was stored: {fault}. Mend it, and submit it with the same ticket") from None
            # Another chat may have been given the same exchanges, and its notes would double these.
            self._open = {name: other for name, other in self._open.items() if other.place != _place(agent)}
            was_nothing_to_tidy = isinstance(job, Tidying) and not calls.parse(answer)[0]
            if not any(outcome) and not was_nothing_to_tidy:
                raise BadInput(f"the chat or its notes have changed since that ticket was given. {_FETCH_AGAIN}")
            agent.flush()
            after = {note["id"]: note for note in job.notes_in_force()}
        waiting = self._waiting(agent, tools)
        return Taken(
            stored=[note for id_, note in after.items() if id_ not in before and writer_of(note) == "session"],
            removed=sorted(before - after.keys()),
            refusals=list(outcome.refusals),
            waiting=waiting,
            more=bool(waiting or self._due_tidying(agent, tools, _CONTEXTS[0])),
        )

    def _next_job(self, agent: ChatAgent, tools: list[str]) -> Job | None:
        for context in _CONTEXTS:
            job = agent.queue.next_job(dict.fromkeys(tools, context), agent.settings, view=agent.origin.settings.view)
            job = job or self._due_tidying(agent, tools, context)
            if not job or len((job.call.instructions + _fenced(job.call.data)).encode()) <= MOST_BYTES:
                break
        return job

    def _due_tidying(self, agent: ChatAgent, tools: list[str], context: int) -> Job | None:
        """The queue offers a tidying once, right after a reading, and that chat's agent may have stopped there."""
        if agent.origin.tool not in tools:
            return None
        tidying = agent.queue.tidying(agent.origin, agent.settings, context)
        return tidying if tidying.is_due else None

    def _job_of(self, agent: ChatAgent, name: str, tools: list[str]) -> Job:
        ticket = self._open.get(name.strip())
        if not ticket or time.time() - ticket.issued_at > _TICKET_SECONDS:
            raise BadInput(f"that ticket is unknown, used or expired, or another chat answered first. {_FETCH_AGAIN}")
        if (ticket.tool, ticket.place) != (agent.origin.tool, _place(agent)):
            raise BadInput(f"that ticket was given to another tool, or in another project. {_FETCH_AGAIN}")
        if ticket.job.origin.tool not in tools:
            raise BadInput(f"the chats of {ticket.job.origin.tool} are no longer read here. {_FETCH_AGAIN}")
        return ticket.job

    def _waiting(self, agent: ChatAgent, tools: list[str]) -> int:
        return self._store.backlog(agent.account).count_in(agent.origin.settings.view, tools)


def tools_left_to_the_agent(settings: Settings) -> dict[str, Settings]:
    """Gives the tools whose chats may be read and that no background model reads, each with its own settings."""
    with_a_model = choice.by_tool(settings)
    return {tool: own for tool, own in choice.allowed_tools(settings).items() if tool not in with_a_model}


def _served_tools(agent: ChatAgent) -> list[str]:
    allowed = choice.allowed_tools(agent.settings)
    if agent.origin.tool not in allowed:
        raise BadInput(
            f"auto_capture is off for {agent.origin.tool}, so its agent neither reads chats nor writes notes"
        )
    return [tool for tool in tools_left_to_the_agent(agent.background) if tool in allowed]


def _place(agent: ChatAgent) -> tuple[object, ...]:
    return agent.account.key, agent.origin.settings.view


def _fenced(data: str) -> str:
    """The block spells a tag's bracket as in HTML. JSON's own escape lets the agent quote the chat word for word."""
    return render.fenced([data.replace("&lt;", r"\u0026lt;")]).replace("&lt;", r"\u003c")
