"""Leaves a model's table of token vectors on disk. It is half or more of the model, and a user needs few of its rows.

The table becomes an input of the graph, and each run is given only the rows of its own tokens. An ONNX file is a
protobuf message, whose field numbers are in https://github.com/onnx/onnx/blob/main/onnx/onnx.proto.
"""

import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_GRAPH = 7  # of a model
_NODE, _CONSTANT, _INPUT, _VALUE_INFO = 1, 5, 11, 13  # of a graph
_OPERAND, _OPERATOR = 1, 4  # of a node
_DIMENSION, _TYPE, _NAME, _BYTES = 1, 2, 8, 9  # of a constant
_TYPES: dict[int, type[np.generic]] = {1: np.float32, 2: np.uint8, 3: np.int8, 10: np.float16}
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


class _Field(NamedTuple):
    number: int
    value: int  # for a message or a text, where its content starts
    start: int
    end: int


def split(path: Path) -> tuple[bytes, TokenTable] | None:
    """The model without its table, and the table. None unless the ids serve only to look rows up in one."""
    file = path.read_bytes()

    def inside(message: _Field, number: int | None = None) -> list[_Field]:
        return [field for field in _fields(file, message.value, message.end) if number in (None, field.number)]

    def texts(message: _Field, number: int) -> list[bytes]:
        return [file[field.value : field.end] for field in inside(message, number)]

    (graph,) = inside(_Field(0, 0, 0, len(file)), _GRAPH)
    nodes = [(*texts(node, _OPERATOR), *texts(node, _OPERAND)) for node in inside(graph, _NODE)]
    lookups = [node for node in nodes if _IDS in node and node[0] != b"Shape"]
    if [node[::2] for node in lookups] != [(b"Gather", _IDS)] or sum(lookups[0][1] in node for node in nodes) > 1:
        return None
    name = lookups[0][1]
    tables = [constant for constant in inside(graph, _CONSTANT) if texts(constant, _NAME) == [name]]
    stored = {field.number: field for table in tables for field in inside(table)}  # of the dimensions, the last
    if _BYTES not in stored or stored[_TYPE].value not in _TYPES or len(inside(tables[0], _DIMENSION)) != 2:
        return None
    kind, width = stored[_TYPE].value, stored[_DIMENSION].value
    described = [part for part in inside(graph) if part.number in (_INPUT, _VALUE_INFO) and texts(part, 1) == [name]]
    kept = (file[part.start : part.end] for part in inside(graph) if part not in (*tables, *described))
    shape = _message(1, _message(2, b"tokens")) + _message(1, _number(1, width))
    as_input = _message(1, name) + _message(2, _message(1, _number(1, kind) + _message(2, shape)))
    model = file[: graph.start] + _message(_GRAPH, b"".join([*kept, _message(_INPUT, as_input)])) + file[graph.end :]
    return model, TokenTable(path, name.decode(), stored[_BYTES].value, width, _TYPES[kind])


def _fields(file: bytes, place: int, end: int) -> Iterator[_Field]:
    while (start := place) < end:
        key, place = _read_varint(file, place)
        if (wire_type := key & 7) in (1, 5):  # eight bytes, or four
            value, place = 0, place + (8 if wire_type == 1 else 4)
        else:
            value, place = _read_varint(file, place)
            if wire_type == 2:  # that was a length
                value, place = place, place + value
        yield _Field(key >> 3, value, start, place)


def _read_varint(file: bytes, place: int) -> tuple[int, int]:
    last = next(at for at in range(place, place + 10) if file[at] < 128)
    return sum((file[at] & 127) << 7 * (at - place) for at in range(place, last + 1)), last + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _message(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content
