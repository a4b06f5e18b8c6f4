"""Text to vectors, with a local ONNX model."""

import hashlib
import json
import os
import re

import numpy as np
from numpy.typing import NDArray

from atlaso.brain.retrieval.index import Vectors
from atlaso.brain.retrieval.model import ModelFiles

VERSION = 1  # raise it whenever the same model would give other vectors, so that they are made again
NOTE_TOKENS = 160
PASSAGE_CHARS = 500
MOST_PASSAGES = 8

_NOT_LATIN = re.compile("[\u0370-\u1cff\u1f00-\u1fff\u2e80-\U0010ffff]+")
_SENTENCE_END = re.compile(r"(?<=[.!?;。！？])\s+|\n+")


class Encoder:
    def __init__(self, files: ModelFiles) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, set_max_threads

        set_max_threads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # no pool, so nothing spins between calls
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both grow with each new text length
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(files.weights), options, providers=["CPUExecutionProvider"])
        self._inputs = {given.name for given in self._session.get_inputs()}
        self._tokenizer = Tokenizer.from_file(files.tokenizer).compile()
        pooling = json.loads(files.pooling.read_text("utf-8-sig")) if files.pooling.exists() else {}
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token"))
        with files.weights.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
        self.fingerprint = f"{digest[:24]}-{VERSION}-{self._first_token_only:d}"

    def query(self, text: str, tokens: int) -> Vectors | None:
        """None if there is nothing in it that the model can read."""
        text = self._readable(text)
        return _quantized(self._embed(text, tokens)) if any(map(str.isalpha, text)) else None

    def note(self, text: str) -> Vectors:
        """One vector for each passage."""
        vectors = [self.query(passage, NOTE_TOKENS) for passage in _passages(text)]
        return np.array([vector for vector in vectors if vector is not None], np.int8)

    def _readable(self, text: str) -> str:
        return _NOT_LATIN.sub(" ", text.encode(errors="replace").decode())

    def _embed(self, text: str, tokens: int) -> NDArray[np.float32]:
        # One text a call: a quantised model's output depends on what else is in the batch.
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        if len(ids) > tokens:  # a pasted log or traceback has its point at either end
            ids = ids[: tokens // 2] + ids[-tokens // 2 :]
        row = np.array([ids], np.int64)
        feed = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector = output if output.ndim == 1 else output[0] if self._first_token_only else output.mean(axis=0)
        unit: NDArray[np.float32] = vector / np.sqrt(np.square(vector).sum())
        return unit


def _quantized(vector: NDArray[np.float32]) -> Vectors:
    scaled: Vectors = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return scaled


def _passages(text: str) -> list[str]:
    size = max(PASSAGE_CHARS, len(text) // MOST_PASSAGES)
    passages = [""]
    for sentence in _SENTENCE_END.split(text):
        for start in range(0, len(sentence), size):
            piece = sentence[start : start + size]
            if len(passages[-1]) + len(piece) > size:
                passages.append("")
            passages[-1] += f" {piece}"
    return passages
