"""Rescales only those inputs of a concatenation that need it. The rest are then in place."""

from typing import Any

from tentacl._core.native import call
from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value
from tentacl.ops.quantized import QTensor


def known(operand: Any) -> Any:
    """Return a constant's array, and any other operand as it is."""
    return operand.constant if type(operand) is Value and operand.constant is not None else operand


def requantized(x: QTensor, out_quant: tuple[Any, ...]) -> Any:
    """Return the values of x in another quantisation."""
    if x.has_quantization(*out_quant):
        return x.values
    parameters = {"activation": "identity", "out_quant": out_quant}
    return call("activate", (x,), None, None, parameters).values


def separate_requantization(graph: Graph) -> None:
    def rule(node: Node) -> Any:
        if node.op != "concatenate" or "dtype" not in node.parameters:
            return None
        count = node.parameters["quantized"]
        pairs = list(zip(*[map(known, node.operands[count:])] * 2, strict=True))
        out_quant = (*pairs.pop(), node.result.dtype)
        pieces = [
            requantized(QTensor(values, *pair), out_quant)
            for values, pair in zip(node.operands, pairs, strict=False)
        ]
        return graph.add("concatenate", pieces, {"axis": node.parameters["axis"]})

    graph.rewrite(rule)
