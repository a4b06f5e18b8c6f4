"""Text to vectors, with a local ONNX model."""

import hashlib
import json
import math
import os
import re
import threading
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from atlaso.brain.download import ModelFiles, load_model
from atlaso.brain.retrieval.index import Vectors, cosines
from atlaso.language.sentences import split_verbatim

VERSION = 1  # raise it whenever the same model would give other vectors, so that they are made again
NOTE_TOKENS = 160
SIDE_TOKENS = 96  # of each side of an episode, from its two ends
FULL_SIDE = 80  # characters; a shorter side, such as "Done.", counts for less
PASSAGE_CHARS = 500
MOST_PASSAGES = 8
LONG_PROMPT, PART = 280, 200  # characters; past the first, one vector blurs what is asked with what is pasted
AT_ONCE = (os.cpu_count() or 1) + 1  # more runs would be no faster, and the runtime keeps the memory of each

COMMON_PART = 0.15  # the length that is left of what all vectors share, so that cosines mean the same for any model

# The tokenizer cuts a word of the model's language into about one piece, and a foreign one into two or more.
OWN_PIECES, FOREIGN_PIECES = 1.3, 1.8
LEAST_KNOWN = 0.2

_TRANSLATIONS = {
    "数据库的端口": "the database port",
    "テストを実行する": "run the tests",
    "пароль пользователя": "a user's password",
}
_NOT_LATIN = re.compile("[\u0370-\u1cff\u1f00-\u1fff\u2e80-\U0010ffff]+")
_PLAIN_WORD = re.compile(r"(?<!\S)[a-zß-ž]{3,14}(?=[.,;:!?]*(?!\S))")  # no name, path or code
_ENGLISH = frozenset(["the", "this", "that", "these", "what", "how", "when", "which", "with", "and", "for", "you"])


class Encoder:
    def __init__(self, files: ModelFiles) -> None:
        self._session, self._tokenizer = load_model(files)
        self._running = threading.Semaphore(AT_ONCE)
        self._inputs = [given.name for given in self._session.get_inputs()]
        pooling = json.loads(files.pooling.read_text("utf-8-sig")) if files.pooling.exists() else {}
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))
        lines = resources.files(__package__).joinpath("background.txt").read_text("utf-8").splitlines()
        prompts = [line for line in lines if line and not line.startswith("#")]
        background = np.array([self.embed(prompt, NOTE_TOKENS) for prompt in prompts])
        self.width: int = background.shape[1]
        mean = background.mean(axis=0)
        self._centre = mean * max(1 - COMMON_PART / _length(mean), 0)
        self._background = np.array([_quantized(vector - self._centre) for vector in background])
        self._multilingual = all(self._translates(*pair) for pair in _TRANSLATIONS.items())
        with files.weights.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256")
        digest.update(repr((VERSION, self._first_token_only, prompts)).encode())
        self.fingerprint = digest.hexdigest()[:32]

    def query(self, text: str, tokens: int) -> Vectors | None:
        """Gives None if there is nothing in it that the model can read."""
        text = text.encode(errors="replace").decode()
        if not (self._multilingual or text.isascii()):
            text = _NOT_LATIN.sub(" ", text)  # to an English model, any two Chinese sentences look alike
        return _quantized(self.embed(text, tokens) - self._centre) if any(map(str.isalpha, text)) else None

    def prompt(self, text: str, tokens: int, parts: int) -> list[Vectors]:
        """Gives the vector of the whole text, and then those of a long one's last and first sentences."""
        vectors = [self.query(part, tokens) for part in [text, *_from_the_ends(text)[:parts]]]
        return [vector for vector in vectors if vector is not None]

    def readable_share(self, text: str) -> float:
        """Says how much of a text is in a script that the model can read."""
        if self._multilingual or text.isascii():
            return 1
        # Two characters of Chinese or Japanese say about as much as six Latin letters.
        foreign = sum(
            3 if char >= "\u2e80" else 1 for run in _NOT_LATIN.findall(text) for char in run if char.isalpha()
        )
        latin = sum(map(str.isalpha, _NOT_LATIN.sub("", text))) if foreign else 1
        return latin / (latin + foreign)

    def known_share(self, text: str) -> float:
        """Says how far it reads as the model's own language. To a model, any two sentences of another look alike."""
        words = _PLAIN_WORD.findall(text[:1_000])
        if self._multilingual or len(words) < 3 or 10 * sum(word in _ENGLISH for word in words) >= len(words):
            return 1
        pieces = len(self._tokenizer.encode(" ".join(words), padding=None, truncation=None).ids) - 2
        return min(max((FOREIGN_PIECES - pieces / len(words)) / (FOREIGN_PIECES - OWN_PIECES), LEAST_KNOWN), 1)

    def likeness_to_background(self, vector: Vectors) -> float:
        """Says how much a prompt resembles those that need no memory."""
        return float(np.sort(cosines(self._background, vector))[-2:].mean())

    def exchange(self, said: str, answer: str) -> Vectors:
        """Gives one vector for both sides, so that a prompt which only repeats the user's matches half as well."""
        units = []
        for text in (said, answer):
            vector = self.query(text, SIDE_TOKENS)
            if vector is not None:
                units.append(vector * (min(len(text), FULL_SIDE) / _length(vector.astype(np.float32))))
        return np.array([_quantized(np.sum(units, axis=0))] if units else [], np.int8)

    def note(self, text: str) -> Vectors:
        """Gives one vector for each passage."""
        vectors = [self.query(passage, NOTE_TOKENS) for passage in _passages(text)]
        return np.array([vector for vector in vectors if vector is not None], np.int8)

    def _translates(self, foreign: str, english: str) -> bool:
        one, other = (_quantized(self.embed(text, NOTE_TOKENS) - self._centre) for text in (foreign, english))
        return bool(cosines(one[None], other)[0] > 0.5)

    def embed(self, text: str, tokens: int) -> NDArray[np.float32]:
        # One text a call: a quantised model's output depends on what else is in the batch.
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        if len(ids) > tokens:  # a pasted log or traceback has its point at either end
            ids = ids[: tokens // 2] + ids[-tokens // 2 :]
        inputs = {"input_ids": ids, "attention_mask": [1] * len(ids), "token_type_ids": [0] * len(ids)}
        with self._running:
            output = self._session.run(None, {name: np.array([inputs[name]], np.int64) for name in self._inputs})[0][0]
        if output.ndim > 1:  # a row for each token
            output = output[0] if self._first_token_only else output.sum(axis=0)
        unit: NDArray[np.float32] = output / _length(output)
        return unit


def _length(vector: NDArray[np.float32]) -> float:
    return math.sqrt((vector * vector).sum())


def _quantized(vector: NDArray[np.float32]) -> Vectors:
    scaled: Vectors = np.rint(vector * (127 / abs(vector).max())).astype(np.int8)
    return scaled


def _passages(text: str) -> list[str]:
    size = max(PASSAGE_CHARS, len(text) // MOST_PASSAGES)
    passages = [""]
    for sentence in split_verbatim(text.replace("; ", ";\n")):
        for start in range(0, len(sentence), size):
            part = sentence[start : start + size]
            if len(passages[-1]) + len(part) > size:
                passages.append("")
            passages[-1] += f" {part}"
    return passages


def _from_the_ends(text: str) -> list[str]:
    """Gives a long text's last sentence, its first, its last but one, and so on."""
    if len(text) <= LONG_PROMPT:
        return []
    said = [sentence[:PART] for sentence in split_verbatim(text) if len(sentence.split()) > 3]
    return list(dict.fromkeys(sentence for pair in zip(reversed(said), said, strict=True) for sentence in pair))
