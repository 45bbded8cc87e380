"""What the passes know of convolutions and matrix products."""

from tentacl.graph.graph import Graph, Node
from tentacl.graph.value import Value

FORWARD_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d", "depthwise_conv2d")
CONVOLUTIONS = (*FORWARD_CONVOLUTIONS, "conv_transpose2d")
PRODUCTS = (*CONVOLUTIONS, "linear", "matmul")


def is_channels_first(node: Node) -> bool:
    return bool(node.parameters.get("layout", "NHWC").startswith("NC"))


def channel_axis(node: Node) -> int:
    """That of the result."""
    rank = node.result.ndim
    return 1 if is_channels_first(node) and rank > 1 else rank - 1


def linear_weight(graph: Graph, matrix: Value) -> Value:
    """Return a matmul's second factor as the weight of a linear layer. A constant stays one."""
    return matrix.T if matrix.constant is None else graph.constant(matrix.constant.T)


def ends_in_sums(node: Node) -> bool:
    """Whether a product's result is its float sums, so that more can be folded into it."""
    is_float = node.result.dtype.kind == "f" or node.result.dtype.name == "bfloat16"
    return is_float and not node.parameters.keys() & {"activation", "quantized"}
