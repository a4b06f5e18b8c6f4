"""Leaves a model's table of token vectors on disk. It is half or more of the model, and a user needs few of its rows.

The table becomes an input of the graph, and each run is given only the rows of its own tokens.
"""

import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlaso.brain.retrieval.embedding.graph import Graph

_IDS = b"input_ids"


class TokenTable:
    def __init__(self, path: Path, name: str, offset: int, width: int, kind: type[np.generic]) -> None:
        self.name, self._offset, self._width, self._kind = name, offset, width, kind
        self._rows: dict[int, bytes] = {}
        self._file, self._lock = path.open("rb", buffering=0), threading.Lock()
        weakref.finalize(self, self._file.close)

    def rows(self, ids: Sequence[int]) -> NDArray[Any]:
        content = b"".join([self._rows.get(token) or self._read(token) for token in ids])
        return np.frombuffer(content, self._kind).reshape(len(ids), self._width)

    def _read(self, token: int) -> bytes:
        size = self._width * np.dtype(self._kind).itemsize
        with self._lock:
            self._file.seek(self._offset + token * size)
            return self._rows.setdefault(token, self._file.read(size))


def take_out(graph: Graph, path: Path) -> TokenTable | None:
    """None, and the graph is left whole, unless the ids serve only to look rows up in one table."""
    lookups = [node for node in graph.nodes if _IDS in node.operands and node.operator != b"Shape"]
    if [(node.operator, node.operands[1:]) for node in lookups] != [(b"Gather", [_IDS])]:
        return None
    name = lookups[0].operands[0]
    if name in graph.makers or sum(name in node.operands for node in graph.nodes) > 1:
        return None
    if not (table := graph.stored(name)) or table.values.ndim != 2:
        return None
    graph.make_input(name, table.values)
    return TokenTable(path, name.decode(), table.offset, table.values.shape[1], table.values.dtype.type)
