"""Finds layer norms and RMS norms that are written out as arithmetic.

rms_norm(x) = x / sqrt(mean(x * x) + eps)
layer_norm(x) = rms_norm(x - mean(x))
"""

from typing import Any

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.matching import both_orders, is_number, is_plain
from tentacl.graph.value import Value


def _plain(graph: Graph, value: Any, *ops: str) -> Node | None:
    node = graph.producer(value, *ops)
    return node if is_plain(node) else None


def _mean_of_last_axis(graph: Graph, value: Any) -> Any:
    """x, if a value is mean(x, -1, keepdims=True); else None."""
    node = _plain(graph, value, "mean")
    if node is None or not node.parameters.get("keepdims"):
        return None
    axis, last = node.parameters.get("axis"), node.result.ndim - 1
    return node.operands[0] if axis in (-1, last, (-1,), (last,)) else None


def _is_square_of(graph: Graph, value: Any, x: Value) -> bool:
    node = _plain(graph, value, "square", "multiply", "power")
    if node is None or node.operands[0] is not x:
        return False
    return node.operands[-1] is x if node.op != "power" else node.parameters.get("exponent") == 2


def _epsilon(graph: Graph, total: Any, x: Value) -> float | None:
    """eps, if total = mean(x * x) + eps; else None."""
    node = _plain(graph, total, "add")
    for mean, eps in both_orders(node) if node else ():
        if is_number(eps) and eps >= 0 and _is_square_of(graph, _mean_of_last_axis(graph, mean), x):
            return float(eps)
    return None


def _under_root(graph: Graph, op: str, factor: Any) -> Any:
    """The value by whose root an operator divides, given its second operand."""
    if op == "multiply":
        if node := _plain(graph, factor, "rsqrt"):
            return node.operands[0]
        node = _plain(graph, factor, "reciprocal", "divide")
        if node is None or (
            node.op == "divide" and not (is_number(x := node.operands[0]) and x == 1)
        ):
            return None
        factor = node.operands[-1]
    node = _plain(graph, factor, "sqrt")
    return node and node.operands[0]


def _norm(graph: Graph, node: Node) -> Value | None:
    for x, factor in both_orders(node):
        eps = _epsilon(graph, _under_root(graph, node.op, factor), x)
        if eps is None or not isinstance(x.shape[-1], int) or x.shape[-1] == 0:
            continue
        centring = _plain(graph, x, "subtract")
        is_centred = (
            centring and _mean_of_last_axis(graph, centring.operands[1]) is centring.operands[0]
        )
        op, source = (
            ("layer_norm", centring.operands[0]) if centring and is_centred else ("rms_norm", x)
        )
        parameters = {"normalized_shape": x.shape[-1:], "eps": eps, "operands": ("x",)}
        return graph.add(op, [source], parameters)[0]
    return None


def _with_weight_or_bias(graph: Graph, node: Node) -> Value | None:
    for x, vector in both_orders(node):
        norm = graph.private_producer(x, "layer_norm", "rms_norm")
        if norm is None or type(vector) is not Value:
            continue
        names, shape = norm.parameters["operands"], norm.parameters["normalized_shape"]
        name = "weight" if node.op == "multiply" else "bias"
        is_free = (
            names == ("x",) if name == "weight" else norm.op == "layer_norm" and name not in names
        )
        if is_free and same(vector.shape, shape if isinstance(shape, tuple) else (shape,)):
            return graph.redo(norm, (*norm.operands, vector), operands=(*names, name))
    return None


def find_norms(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        if node.op not in ("add", "multiply", "divide") or not is_plain(node):
            return None
        found = None if node.op == "add" else _norm(graph, node)
        return _with_weight_or_bias(graph, node) if found is None and node.op != "divide" else found

    graph.rewrite(rule)
