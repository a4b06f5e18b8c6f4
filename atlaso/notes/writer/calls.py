"""One call to a language model, whichever program or server carries it."""

from typing import Any, NamedTuple

from atlaso.errors import Unavailable

_CHARACTERS_A_TOKEN = 4


class ModelCall(NamedTuple):
    instructions: str
    data: str
    schema: dict[str, Any]  # of the answer. The instructions show its form too, since not every model takes a schema.


class Reply(NamedTuple):
    text: str
    tokens: int  # sent and received, as the model counted them, or else by `estimate_tokens`


class BadAnswer(Unavailable):
    """The model was reached, so quota was spent, but it gave nothing usable for this input."""


def estimate_tokens(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_A_TOKEN


def answer_tokens(context: int) -> int:
    """How much of a model's context is kept free for its answer."""
    return min(context // 4, 8_000)
