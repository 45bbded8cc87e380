"""Products, convolutions, pooling, resizing and normalisation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from tentacl._core.dims import Size, derive
from tentacl._core.errors import UnsupportedError
from tentacl.importers.axes import same_padding
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops import convolution, linalg, movement, normalization, pooling
from tentacl.ops.activation import sqrt, square
from tentacl.ops.arithmetic import power
from tentacl.ops.quantized import QTensor

_PADDINGS: tuple[Literal["same", "valid"], ...] = ("same", "valid")
_L2_EPSILON = 1e-6  # LiteRT's.


def _padding(node: Node) -> Literal["same", "valid"]:
    if (code := node.option("padding")) not in (0, 1):
        raise ValueError(f"padding is {code}, but must be SAME or VALID")
    return _PADDINGS[int(code)]


def _strides(node: Node, axes: str = "hw") -> list[int]:
    return [node.option(f"stride_{axis}") for axis in axes]


def _window(node: Node, axes: str = "hw") -> dict[str, Any]:
    dilation = [node.option(f"dilation_{axis}_factor") for axis in axes]
    return {"stride": _strides(node, axes), "padding": _padding(node), "dilation": dilation}


def product(node: Node, function: Callable[..., Any], x: int = 0, bias: int = 2) -> Any:
    """Call function(x, weight, bias), on integers if it can. Input 1 is the weight."""
    has_bias = node.has(bias) and 0 not in node.tensor(bias).shape
    if node.is_quantized(x, 1):
        # LiteRT takes a bias as steps of the product, whatever scale it states.
        operands = node.quantized(x), node.quantized(1), node.raw(bias) if has_bias else None
        return function(*operands, activation=node.activation, out_quant=node.out_quant)
    if node.output.dtype.kind != "f":
        raise UnsupportedError("integers must be 8 or 16 bits wide, and have scales")
    reals = node.real(x), node.weight(1), node.scaled(bias) if has_bias else None
    return node.activated(function(*reals))


def _conv2d(node: Node) -> Any:
    # Some converters make even the channels dynamic.
    channels = node.raw(0).shape[3]
    channels = channels if isinstance(channels, int) else node.tensor(0).shape[3]
    groups = max(channels // int(node.raw(1).shape[3]), 1)
    return product(node, partial(convolution.conv2d, groups=groups, **_window(node)))


def _conv3d(node: Node) -> Any:
    def convolve(x: Any, weight: Any, bias: Any, **how: Any) -> Any:
        filters = movement.transpose(weight, (4, 0, 1, 2, 3))
        return convolution.conv3d(x, filters, bias, **_window(node, "dhw"), **how)

    return product(node, convolve)


def transposed_convolution(
    strides: Sequence[int],
    starts: Sequence[Size],
    sizes: Sequence[Size],
    x: Any,
    weight: Any,
    bias: Any,
    **how: Any,
) -> Any:
    """Return a window of the unpadded result, which may reach past its end."""
    convolve = partial(convolution.conv_transpose2d, x, weight, bias, stride=strides, **how)
    spare = [
        (length - 1) * stride + kernel - start - size
        for length, kernel, stride, start, size in zip(
            x.shape[1:3], weight.shape[1:3], strides, starts, sizes, strict=True
        )
    ]
    if all(isinstance(n, int) for n in (*starts, *spare)):
        padding: list[Any] = [(start, max(n, 0)) for start, n in zip(starts, spare, strict=True)]
        return convolve(padding=padding, output_padding=[max(-n, 0) for n in spare])
    whole = convolve(output_padding=[stride - 1 for stride in strides])
    begin: list[Any] = [0, *starts, 0]
    size: list[Any] = [-1, *sizes, -1]
    return movement.slice(whole, begin, size)


def _transpose_conv(node: Node) -> Any:
    _, *sizes, _ = node.sizes(0)
    strides, is_same = _strides(node), _padding(node) == "same"
    starts = [
        derive(same_padding, *axis) // 2 if is_same else 0
        for axis in zip(sizes, node.raw(1).shape[1:3], strides, strict=True)
    ]
    return product(node, partial(transposed_convolution, strides, starts, sizes), x=2, bias=3)


def _fully_connected(node: Node) -> Any:
    def multiply(x: Any, weight: Any, bias: Any, **how: Any) -> Any:
        if not node.option("keep_num_dims"):
            x = movement.reshape(x, (-1, weight.shape[1]))
        return linalg.linear(x, weight, bias, **how)

    return product(node, multiply)


def _adjoint(x: Any) -> Any:
    if not isinstance(x, QTensor):
        return x.swapaxes(-1, -2)
    swapped: dict[int | None, int] = {x.ndim - 1: x.ndim - 2, x.ndim - 2: x.ndim - 1}
    return replace(x, values=x.values.swapaxes(-1, -2), axis=swapped.get(x.axis, x.axis))


def _batch_matmul(node: Node) -> Any:
    def operand(i: int) -> Any:
        if node.is_quantized(0, 1):
            return node.quantized(i)
        return node.raw(i).astype("int32") if node.output.dtype == "int32" else node.real(i)

    a, b = (
        _adjoint(operand(i)) if node.option(name) else operand(i)
        for i, name in enumerate(("adj_x", "adj_y"))
    )
    return linalg.matmul(a, b, out_quant=node.out_quant if node.is_quantized(0, 1) else None)


def _pool(function: Callable[..., Any], node: Node) -> Any:
    kernel = node.option("filter_height"), node.option("filter_width")
    x = node.quantized() if node.is_quantized(0) else node.real()
    return node.activated(function(x, kernel, stride=_strides(node), padding=_padding(node)))


_average = partial(pooling.avg_pool2d, count_include_pad=False)


def _l2_pool(x: Any, kernel: Sequence[int], **window: Any) -> Any:
    return sqrt(_average(square(x), kernel, **window))


def _resize(mode: Literal["nearest", "bilinear"], node: Node) -> Any:
    corners, centres = bool(node.option("align_corners")), bool(node.option("half_pixel_centers"))
    if corners and centres:
        raise UnsupportedError("align_corners with half_pixel_centers is not implemented")
    x = node.quantized() if node.is_quantized(0) else node.real()
    return pooling.interpolate(
        x, node.sizes(1), None, mode, align_corners=corners, half_pixel=centres
    )


def _softmax(node: Node) -> Any:
    beta = node.option("beta")
    if node.is_quantized(0) and beta > 0:
        x = node.quantized()
        return normalization.softmax(replace(x, scale=x.scale * beta), out_quant=node.out_quant)
    return normalization.softmax(node.real() if beta == 1 else node.real() * beta)


def _l2_normalization(node: Node) -> Any:
    return node.activated(normalization.normalize(node.real(), axis=-1, eps=_L2_EPSILON))


def _local_response_normalization(node: Node) -> Any:
    x, radius = node.real(), node.option("radius")
    width, lines = 2 * radius + 1, square(x).reshape(-1, x.shape[-1], 1, 1)
    means = pooling.avg_pool2d(lines, (width, 1), stride=1, padding=(radius, 0)).reshape(x.shape)
    total = means * (node.option("alpha") * width) + node.option("bias")
    return x * power(total, -node.option("beta"))


OPERATORS: Table = {
    "AVERAGE_POOL_2D": partial(_pool, _average),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv2d,
    "CONV_3D": _conv3d,
    "DEPTHWISE_CONV_2D": lambda node: product(
        node, partial(convolution.depthwise_conv2d, **_window(node))
    ),
    "FULLY_CONNECTED": _fully_connected,
    "L2_NORMALIZATION": _l2_normalization,
    "L2_POOL_2D": partial(_pool, _l2_pool),
    "LOCAL_RESPONSE_NORMALIZATION": _local_response_normalization,
    "LOG_SOFTMAX": lambda node: normalization.log_softmax(node.real()),
    "MAX_POOL_2D": partial(_pool, pooling.max_pool2d),
    "RESIZE_BILINEAR": partial(_resize, "bilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "SOFTMAX": _softmax,
    "TRANSPOSE_CONV": _transpose_conv,
}
