"""An ONNX model's graph, to be changed before it is loaded.

The file is a protobuf message, whose field numbers are in https://github.com/onnx/onnx/blob/main/onnx/onnx.proto.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_GRAPH, _OPERATOR_SET = 7, 8  # of a model
_NODE, _CONSTANT, _INPUT, _OUTPUT, _VALUE_INFO = 1, 5, 11, 12, 13  # of a graph
_OPERAND, _RESULT, _OPERATOR, _ATTRIBUTE, _DOMAIN = 1, 2, 4, 5, 7  # of a node
_LABEL, _INTEGER, _TENSOR, _HOLDS = 1, 3, 5, 20  # of an attribute
_DIMENSION, _TYPE, _FLOATS, _INTEGERS, _NAME, _BYTES = 1, 2, 4, 5, 8, 9  # of a tensor
_TYPES: dict[int, type[np.generic]] = {1: np.float32, 2: np.uint8, 3: np.int8, 7: np.int64, 10: np.float16}
_TYPE_NUMBERS = {kind: number for number, kind in _TYPES.items()}
_RUNTIMES_OWN = b"com.microsoft"

Encoded = bytes | memoryview


class Node(NamedTuple):
    operator: bytes
    operands: list[bytes]
    results: list[bytes]
    encoded: Encoded


class Stored(NamedTuple):
    values: NDArray[Any]
    offset: int  # in the file


class _Field(NamedTuple):
    number: int
    value: int  # for a message or a text, where its content starts
    start: int
    end: int


class Graph:
    def __init__(self, file: bytes) -> None:
        self._file, view = file, memoryview(file)
        (self._whole,) = self._inside(_Field(0, 0, 0, len(file)), _GRAPH)
        self.nodes: list[Node] = []
        self._tensors: dict[bytes, _Field] = {}
        self._constants: dict[bytes, Encoded] = {}
        self._descriptions: dict[bytes, Encoded] = {}
        self._outputs: set[bytes] = set()
        self._rest: list[Encoded] = []
        self._inputs: dict[bytes, Encoded] = {}
        for part in self._inside(self._whole):
            encoded = view[part.start : part.end]
            if part.number == _NODE:
                self._read_node(part, encoded)
            elif part.number == _CONSTANT:
                (name,) = self._texts(part, _NAME)
                self._tensors[name], self._constants[name] = part, encoded
            elif part.number in (_INPUT, _VALUE_INFO):
                (self._inputs if part.number == _INPUT else self._descriptions)[self._texts(part, 1)[0]] = encoded
            else:
                self._rest.append(encoded)
                self._outputs.update(self._texts(part, 1) if part.number == _OUTPUT else ())
        self.makers = {result: node for node in self.nodes for result in node.results}

    def stored(self, name: bytes) -> Stored | None:
        """A constant's values. None if it is no constant, or is not kept as a plain run of them."""
        fields = self._inside(self._tensors[name]) if name in self._tensors else []
        by_number, shape = {f.number: f for f in fields}, [f.value for f in fields if f.number == _DIMENSION]
        content = by_number.get(_BYTES) or by_number.get(_FLOATS) or by_number.get(_INTEGERS)
        if not content or not (kind := _TYPES.get(by_number[_TYPE].value)):
            return None
        run = memoryview(self._file)[content.value : content.end]
        if content.number == _INTEGERS and any(run):  # each has a length of its own, unless all are zero
            return None
        is_whole = len(run) == np.prod(shape) * np.dtype(kind).itemsize
        return Stored(np.frombuffer(run, kind).reshape(shape), content.value) if is_whole else None

    def add_constant(self, name: bytes, values: NDArray[Any]) -> bytes:
        shape = b"".join(_number(_DIMENSION, length) for length in values.shape)
        head = shape + _number(_TYPE, _TYPE_NUMBERS[values.dtype.type]) + _message(_NAME, name)
        self._constants[name] = _message(_CONSTANT, head + _message(_BYTES, values.tobytes()))
        return name

    def make_input(self, name: bytes, table: NDArray[Any]) -> None:
        """The constant becomes an input, of any number of its rows."""
        shape = _message(1, _message(2, b"rows")) + _message(1, _number(1, table.shape[1]))
        tensor = _message(1, _number(1, _TYPE_NUMBERS[table.dtype.type]) + _message(2, shape))
        self._inputs[name] = _message(_INPUT, _message(1, name) + _message(2, tensor))
        del self._constants[name]
        self._descriptions.pop(name, None)

    def replace(self, node: Node, operator: bytes, operands: Sequence[bytes], **integers: int) -> None:
        """With one of onnxruntime's own operators, which gives the same results."""
        parts = [*(_message(_OPERAND, name) for name in operands), *(_message(_RESULT, name) for name in node.results)]
        for label, value in integers.items():
            attribute = _message(_LABEL, label.encode()) + _number(_INTEGER, value) + _number(_HOLDS, 2)
            parts.append(_message(_ATTRIBUTE, attribute))
        encoded = _message(_NODE, b"".join([*parts, _message(_OPERATOR, operator), _message(_DOMAIN, _RUNTIMES_OWN)]))
        self.nodes = [
            Node(operator, list(operands), node.results, encoded) if each is node else each for each in self.nodes
        ]

    def encoded(self) -> bytes:
        """The model, without whatever no output needs."""
        needed, nodes = set(self._outputs), list[Encoded]()
        # An inner graph may use any name without listing it.
        keeps_all = any(node.operator in (b"If", b"Loop", b"Scan") for node in self.nodes)
        for node in reversed(self.nodes):
            if keeps_all or needed.intersection(node.results):
                needed.update(node.operands)
                nodes.append(node.encoded)
        named = (*self._constants.items(), *self._descriptions.items())
        parts = [*reversed(nodes), *(part for name, part in named if keeps_all or name in needed)]
        parts += [*self._inputs.values(), *self._rest]
        head = self._file[: self._whole.start] + _head(_GRAPH, sum(map(len, parts)))
        operators = _message(_OPERATOR_SET, _message(1, _RUNTIMES_OWN) + _number(2, 1))
        return b"".join([head, *parts, self._file[self._whole.end :], operators])

    def _read_node(self, part: _Field, encoded: Encoded) -> None:
        fields = self._inside(part)
        (operator,), operands, results = (
            [self._file[f.value : f.end] for f in fields if f.number == number]
            for number in (_OPERATOR, _OPERAND, _RESULT)
        )
        self.nodes.append(Node(operator, operands, results, encoded))
        if operator == b"Constant":
            tensors = [tensor for f in fields if f.number == _ATTRIBUTE for tensor in self._inside(f, _TENSOR)]
            self._tensors.update(zip(results, tensors, strict=False))

    def _inside(self, message: _Field, number: int | None = None) -> list[_Field]:
        return [field for field in _fields(self._file, message.value, message.end) if number in (None, field.number)]

    def _texts(self, message: _Field, number: int) -> list[bytes]:
        return [self._file[field.value : field.end] for field in self._inside(message, number)]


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
    if file[place] < 128:
        return file[place], place + 1
    rest, end = _read_varint(file, place + 1)
    return file[place] & 127 | rest << 7, end


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _head(field: int, length: int) -> bytes:
    return _varint(field << 3 | 2) + _varint(length)


def _message(field: int, content: bytes) -> bytes:
    return _head(field, len(content)) + content
