"""One call to a language model, whichever program or server carries it, and the form of its answer."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from atlaso.errors import Unavailable
from atlaso.language.sentences import shorten
from atlaso.records import Details, details_of, one_line

Entry = dict[str, Any]

MOST_OPERATIONS = 60
MOST_CHARACTERS = 800
_LEAST_BYTES = 12
_LONGEST_SUBJECT, _MOST_TRIGGERS = 60, 4

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
APPLIES = {"type": "string", "enum": ["always", "when"]}


_CHARACTERS_A_TOKEN = 4


class ModelCall(NamedTuple):
    instructions: str
    data: str
    schema: dict[str, Any]  # of the answer. The instructions show its form too, since not every model takes a schema.

    def tokens(self, answer: str = "") -> int:
        """Estimates the tokens of the call and its answer."""
        return estimate_tokens(self.instructions, self.data, answer)


class Reply(NamedTuple):
    text: str
    tokens: int  # sent and received, as the model counted them, or else by `estimate_tokens`


class BadAnswer(Unavailable):
    """The model was reached, so quota was spent, but it gave nothing usable for this input."""


class BrokenRule(Exception):
    """An operation breaks a rule. The message holds no text of the chat, since it is kept."""


def estimate_tokens(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_A_TOKEN


def answer_tokens(context: int) -> int:
    """Gives how much of a model's context is kept free for its answer."""
    return min(context // 4, 8_000)


def object_of(**properties: object) -> dict[str, Any]:
    """Gives a JSON Schema. OpenAI's strict mode wants every property required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def parse(reply: str) -> tuple[list[Entry], Entry]:
    """Gives the operations and the whole answer. Models put code fences, remarks and their reasoning around it."""
    reply = reply.rpartition("</think>")[2]
    with suppress(ValueError, RecursionError):
        answer, _ = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))
        operations = answer.get("operations")
        if isinstance(operations, list):
            if len(operations) > MOST_OPERATIONS:
                raise BadAnswer(f"it gave {len(operations)} operations, and {MOST_OPERATIONS} is the most")
            return [entry if isinstance(entry, dict) else {} for entry in operations], answer
    raise BadAnswer("its answer was not the JSON that was asked for")


def text_of(entry: object, name: str) -> str:
    value = entry.get(name) if isinstance(entry, dict) else None
    return one_line(value) if isinstance(value, str) else ""


def texts_of(entry: Entry, name: str) -> list[str]:
    values = entry.get(name)
    if not isinstance(values, list):
        return []
    texts = dict.fromkeys(one_line(value) for value in values if isinstance(value, str))
    return [text for text in texts if text]


def note_text(entry: Entry) -> str:
    text = text_of(entry, "text")
    if len(text.encode()) < _LEAST_BYTES:
        raise BrokenRule("it has no text")
    if len(text) > MOST_CHARACTERS:
        raise BrokenRule(f"its text is over {MOST_CHARACTERS} characters")
    return text


def marks_of(entry: Entry, former: Details) -> Details:
    """Gives a note's subject and when it applies. What the entry leaves out stays as the former note had it."""
    triggers = [one for one in texts_of(entry, "triggers") if len(one) <= _LONGEST_SUBJECT][:_MOST_TRIGGERS]
    applies = text_of(entry, "applies").lower()
    if applies not in ("always", "when"):
        applies = "when" if triggers else former.get("applies", "always")
    subject = shorten(text_of(entry, "subject"), _LONGEST_SUBJECT) or former.get("subject")
    triggers = (triggers or former.get("triggers", [])) if applies == "when" else []
    return details_of({"subject": subject, "applies": applies, "triggers": triggers})
