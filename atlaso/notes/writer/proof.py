"""One call that shows whether a model can write notes: an invented chat, through the real instructions and checks."""

import time

from atlaso.notes.writer import operations, request
from atlaso.notes.writer.calls import BadAnswer
from atlaso.notes.writer.jobs import JobOutcome
from atlaso.records import NO_PROJECT
from atlaso.records.episodes import Episode
from atlaso.store.sessions import CaptureSettings, Origin

_PROMPT = "No, not floats. Prices in this shop are always stored as whole cents, because rounding broke the invoices."
_REPLY = "Understood. The price column now holds whole cents."
_REMEDY = "choose a larger model with writer_model, or llm_model for a server"


class Proof:
    """A job that stores nothing."""

    def __init__(self, context: int) -> None:
        self.origin = Origin("", "", CaptureSettings(NO_PROJECT, None, (), False, ()))
        self._request = request.build([Episode("proof", _PROMPT, _REPLY, time.time(), {})], [], [], context)
        self.call = self._request.call

    def apply(self, reply: str) -> JobOutcome:
        try:
            answer = operations.check(reply, self._request, NO_PROJECT)
        except BadAnswer as failure:
            raise BadAnswer(f"{failure}; {_REMEDY}") from None
        if answer.refusals and not answer.operations:
            raise BadAnswer(f"its note was refused ({answer.refusals[0].reason}); {_REMEDY}")
        if not answer.operations:
            raise BadAnswer(f"it wrote no note of a chat that plainly holds one; {_REMEDY}")
        return JobOutcome(episodes=1, notes=len(answer.operations))

    def fail(self, *, was_asked: bool) -> None:
        """There is no work to put off."""
