"""What each operator should give, from NumPy alone. Floats are computed in float64."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def promoted(*operands):
    """NumPy's result dtype, with float64 only where an array has it."""
    dtype = np.result_type(*operands)
    has_float64 = any(isinstance(x, np.ndarray) and x.dtype == np.float64 for x in operands)
    return np.dtype("float32") if dtype == np.float64 and not has_float64 else dtype


def floating(dtype):
    return dtype if dtype.kind == "f" else np.dtype("float32")


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


erf = np.vectorize(math.erf, otypes=[float])


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


INTEGER_ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "relu6": lambda x: np.clip(x, 0, 6),
    "abs": np.abs,
    "square": lambda x: x * x,
}
ACTIVATIONS = {
    **INTEGER_ACTIVATIONS,
    "clip": lambda x, low=-np.inf, high=np.inf: np.clip(x, low, high),
    "leaky_relu": lambda x, slope=0.01: np.where(x < 0, slope * x, x),
    "elu": lambda x, alpha=1: np.where(x < 0, alpha * np.expm1(x), x),
    "affine": lambda x, a=1, b=0: a * x + b,
    "sqrt": np.sqrt,
    "sigmoid": sigmoid,
    "tanh": lambda x, a=1, b=1: a * np.tanh(b * x),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x, beta=1: x * sigmoid(beta * x),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "gelu": gelu,
}


def widen(x, dtype):
    return np.asarray(x).astype(np.float64 if dtype.kind == "f" else dtype)


def finish(y, dtype, activation):
    name = getattr(activation, "name", activation) or "identity"
    if name not in INTEGER_ACTIVATIONS:
        y, dtype = y.astype(np.float64), floating(dtype)
    y = ACTIVATIONS[name](np.asarray(y), **getattr(activation, "parameters", {}))
    return np.asarray(y).astype(dtype)


def activate(x, activation):
    return finish(widen(x, x.dtype), x.dtype, activation)


def relu(x):
    return activate(x, "relu")


def arithmetic(function, result=lambda dtype: dtype):
    def oracle(a, b, activation=None):
        dtype = result(promoted(a, b))
        a, b = (widen(np.asarray(x).astype(dtype), dtype) for x in (a, b))
        return finish(function(a, b), dtype, activation)

    return oracle


add = arithmetic(np.add)
subtract = arithmetic(np.subtract)
multiply = arithmetic(np.multiply)
divide = arithmetic(np.divide, floating)


def astype(x, dtype):
    if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    values = [
        0 if math.isnan(v) else int(min(max(v, limits.min), limits.max)) for v in x.ravel().tolist()
    ]
    return np.array(values, dtype).reshape(x.shape)


def concatenate(arrays, axis=0):
    return np.concatenate(arrays, axis).astype(promoted(*arrays))


def matmul(a, b):
    dtype = promoted(a, b)
    return np.asarray(widen(a, dtype) @ widen(b, dtype)).astype(dtype)


def with_bias(y, operands, bias, activation):
    dtype = promoted(*operands) if bias is None else promoted(*operands, bias)
    y = y(*(widen(x, dtype) for x in operands))
    return finish(y if bias is None else y + widen(bias, dtype), dtype, activation)


def linear(x, weight, bias=None, activation=None):
    return with_bias(lambda x, w: x @ w.T, (x, weight), bias, activation)


def pair(value):
    return (value, value) if np.ndim(value) == 0 else tuple(value)


def windows(x, kernel, stride, padding, dilation, fill, ceil_mode=False, beyond=None):
    """Of an NHWC image, as (N, H, W, C, kernel H, kernel W)."""
    spans = [(k - 1) * d + 1 for k, d in zip(pair(kernel), pair(dilation), strict=True)]
    pads, extras = [], []
    for axis, (size, span, step) in enumerate(zip(x.shape[1:3], spans, pair(stride), strict=True)):
        if padding == "same":
            total = max((math.ceil(size / step) - 1) * step + span - size, 0)
            before, after = total // 2, total - total // 2
        else:
            sides = (padding, padding) if isinstance(padding, int) else padding
            before, after = (0, 0) if padding == "valid" else pair(sides[axis])
        last_start = math.ceil((size + before + after - span) / step) * step
        rounds_up = ceil_mode and last_start < size + before
        pads.append((before, after))
        extras.append((0, max(last_start + span - size - before - after, 0) if rounds_up else 0))
        if ceil_mode:
            spans[axis] = (span, min(last_start, size + before - 1) + 1)
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    x = np.pad(x, [(0, 0), *extras, (0, 0)], constant_values=fill if beyond is None else beyond)
    spans, ends = zip(*spans, strict=True) if ceil_mode else (spans, (None, None))
    (sy, sx), (dy, dx) = pair(stride), pair(dilation)
    return sliding_window_view(x, spans, (1, 2))[:, : ends[0] : sy, : ends[1] : sx, :, ::dy, ::dx]


def in_nhwc(function, layout, *images):
    if layout == "NHWC":
        return function(*images)
    return function(*(x.transpose(0, 2, 3, 1) for x in images)).transpose(0, 3, 1, 2)


def conv2d(
    x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, activation=None, layout="NHWC"
):
    def products(x, w):
        patches = windows(x, w.shape[1:3], stride, padding, dilation, 0)
        parts = zip(np.split(patches, groups, 3), np.split(w, groups), strict=True)
        return np.concatenate([np.tensordot(p, f, [(4, 5, 3), (1, 2, 3)]) for p, f in parts], 3)

    return in_nhwc(lambda *xw: with_bias(products, xw, bias, activation), layout, x, weight)


def depthwise_conv2d(x, weight, bias=None, layout="NHWC", **parameters):
    weight = weight.transpose(3, 1, 2, 0) if layout == "NHWC" else weight
    return conv2d(x, weight, bias, groups=x.shape[layout.index("C")], layout=layout, **parameters)


def max_pool2d(x, kernel, stride=None, padding=0, dilation=1, ceil_mode=False, layout="NHWC"):
    lowest = {"f": -np.inf, "b": False}.get(x.dtype.kind)
    lowest = np.iinfo(x.dtype).min if lowest is None else lowest
    geometry = (kernel, stride or kernel, padding, dilation, lowest, ceil_mode)
    return in_nhwc(lambda x: windows(x, *geometry).max((4, 5)), layout, x)


def avg_pool2d(
    x,
    kernel,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    count_include_pad=True,
    layout="NHWC",
):
    def average(x):
        geometry = (kernel, stride or kernel, padding, dilation)
        sums = windows(x.astype(np.float64), *geometry, 0, ceil_mode).sum((4, 5))
        counts = windows(np.ones(x.shape), *geometry, count_include_pad, ceil_mode, 0).sum((4, 5))
        return (sums / counts).astype(floating(x.dtype))

    return in_nhwc(average, layout, x)
