"""Joins a 1x1 convolution to the depthwise one that alone reads it, as in MobileNet's blocks.

A device may then run them as one kernel, so that the large image between them is never stored.
"""

from tentacl._core.dims import same
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.products import channel_axis, is_channels_first
from tentacl.graph.value import Value


def _is_float_layer(node: Node) -> bool:
    is_float = node.result.dtype.kind == "f" and "quantized" not in node.parameters
    return is_float and node.residual is None and len(node.values) == len(node.operands)


def _is_depthwise(node: Node) -> bool:
    if node.op != "conv2d":
        return node.op == "depthwise_conv2d"
    return same(node.parameters.get("groups", 1), node.result.shape[channel_axis(node)])


def _is_pointwise(node: Node) -> bool:
    shape = node.operands[1].shape
    return same(shape[2:] if is_channels_first(node) else shape[1:3], (1, 1))


def join_blocks(graph: Graph) -> None:
    def rule(node: Node) -> Value | None:
        first = _is_depthwise(node) and graph.private_producer(node.operands[0], "conv2d")
        if not (
            first and _is_float_layer(node) and _is_float_layer(first) and _is_pointwise(first)
        ):
            return None
        result = Value(graph, node.result.shape, node.result.dtype)
        result.order = node.result.order
        operands = (*first.operands, *node.operands[1:])
        graph.append(Node("block", operands, {}, (result,), layers=(first, node)))
        return result

    graph.rewrite(rule)
