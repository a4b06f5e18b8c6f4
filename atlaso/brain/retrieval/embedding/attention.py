"""Makes one operator of each attention layer in a quantised BERT, which an export spells out in some sixty.

For a text as short as a prompt, going from one operator to the next is a tenth of the model's time. A layer of any
other shape is left as it is. No text is padded, so the mask is dropped.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atlaso.brain.retrieval.embedding.graph import Graph, Node


class _OtherShape(Exception):
    pass


class _Projection(NamedTuple):
    source: tuple[bytes, bytes, bytes]  # the quantised input, its scale and its zero point
    heads: int
    weights: NDArray[Any]
    scales: NDArray[Any]
    bias: NDArray[Any]


def fuse(graph: Graph) -> int:
    """Gives the number of layers."""
    fused = 0
    for node in [node for node in graph.nodes if node.operator == b"Reshape"]:
        try:
            projections = _layer(graph, node)
        except _OtherShape:
            continue
        sources, heads, *parts = zip(*projections, strict=True)
        weights, scales, bias = (
            graph.add_constant(node.results[0] + label, np.concatenate(part, axis=-1))
            for label, part in zip((b"/weights", b"/scales", b"/bias"), parts, strict=True)
        )
        values, scale, zero = sources[0]
        graph.replace(node, b"QAttention", [values, weights, bias, scale, scales, b"", zero], num_heads=heads[0])
        fused += 1
    return fused


def _layer(graph: Graph, last: Node) -> list[_Projection]:
    """Its query, key and value."""
    weighted, values = _behind(graph, last.operands[0], b"Transpose", b"MatMul")
    scores, mask = _behind(graph, weighted, b"Softmax", b"Add")
    product, divisor = _behind(graph, scores, b"Div")
    one, allowed = _behind(graph, mask, b"Mul", b"Sub")
    query, key, value = (_projection(graph, name) for name in (*_behind(graph, product, b"MatMul"), values))
    _expect(_behind(graph, allowed, b"Cast", b"Unsqueeze", b"Unsqueeze")[0] == b"attention_mask")
    _expect(np.array_equal(_values(graph, one), 1))
    _expect(len({(each.source, each.heads, each.weights.shape) for each in (query, key, value)}) == 1)
    _expect(np.allclose(_values(graph, divisor), math.sqrt(len(query.bias) / query.heads)))
    return [query, key, value]


def _projection(graph: Graph, name: bytes) -> _Projection:
    projected, shape = _behind(graph, name, b"Transpose", b"Reshape")
    heads = _behind(graph, shape, b"Concat")[2:3]
    bias, product = _behind(graph, projected, b"Add")
    whole_numbers, both_scales = _behind(graph, product, b"Mul")
    scale, scales = _behind(graph, both_scales, b"Mul")
    operands = _behind(graph, whole_numbers, b"Cast", b"MatMulInteger")
    _expect(len(operands) == 4 and len(heads) == 1)
    source, weights, zero, zeros = operands
    matrix, count = _values(graph, weights), int(_values(graph, heads[0]).sum())
    _expect(matrix.dtype == np.int8 and not _values(graph, zeros).any() and count > 0)
    columns = (np.broadcast_to(_values(graph, each), matrix.shape[1]) for each in (scales, bias))
    return _Projection((source, scale, zero), count, matrix, *columns)


def _behind(graph: Graph, name: bytes, *operators: bytes) -> list[bytes]:
    """The operands of the last of these operators, each of which makes the first operand of the one before."""
    operands = [name]
    for operator in operators:
        if not (node := graph.makers.get(operands[0])) or node.operator != operator:
            raise _OtherShape
        operands = node.operands
    return operands


def _values(graph: Graph, name: bytes) -> NDArray[Any]:
    if not (stored := graph.stored(name)):
        raise _OtherShape
    return stored.values


def _expect(holds: bool) -> None:
    if not holds:
        raise _OtherShape
