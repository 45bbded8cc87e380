"""Writes a batch norm that no product absorbed as arithmetic, which fuses with its neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.products import channel_axis
from tentacl.graph.value import Value


def batch_norm_terms(node: Node) -> tuple[NDArray[Any], ...] | None:
    """The float64 vectors of (x - mean) * scale + shift, if they are constant."""
    x, *vectors = node.operands
    if x.dtype != node.result.dtype or any(vector.constant is None for vector in vectors):
        return None
    names = node.parameters["operands"][1:]
    given = {n: v.constant.astype(np.float64) for n, v in zip(names, vectors, strict=True)}
    with np.errstate(all="ignore"):
        deviation = np.sqrt(given["running_var"] + node.parameters.get("eps", 1e-5))
        scale = given.get("weight", 1) / deviation
    return given["running_mean"], scale, given.get("bias", np.zeros_like(scale))


def expand_batch_norms(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        # A narrower dtype would round after each step.
        if node.op != "batch_norm" or node.result.dtype.itemsize < 4:
            return None
        if (terms := batch_norm_terms(node)) is None:
            return None
        x: Value = node.operands[0]
        shape = (-1, *[1] * (x.ndim - 1 - channel_axis(node)))
        mean, scale, shift = (graph.constant(v.astype(x.dtype).reshape(shape)) for v in terms)
        result: Value = (x - mean) * scale + shift
        return result

    graph.rewrite(rule)
