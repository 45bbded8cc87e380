"""Elementwise operators."""

import math
from fractions import Fraction

import numpy as np


def promoted(*operands):
    """NumPy's result dtype, with float64 only where an array has it."""
    dtype = np.result_type(*operands)
    has_float64 = any(isinstance(x, np.ndarray) and x.dtype == np.float64 for x in operands)
    return np.dtype("float32") if dtype == np.float64 and not has_float64 else dtype


def floating(dtype):
    return dtype if dtype.kind in "fV" else np.dtype("float32")


def logistic(x):
    return np.exp(-np.logaddexp(0, -x))


float_erf = np.vectorize(math.erf, otypes=[float])


def float_gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + float_erf(x / math.sqrt(2)))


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
    "sigmoid": logistic,
    "tanh": lambda x, a=1, b=1: a * np.tanh(b * x),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x, beta=1: x * logistic(beta * x),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "gelu": float_gelu,
}


def widen(x, dtype):
    return np.asarray(x).astype(np.float64 if dtype.kind in "fV" else dtype)


def finish(y, dtype, activation):
    name = getattr(activation, "name", activation) or "identity"
    if name not in INTEGER_ACTIVATIONS:
        y, dtype = y.astype(np.float64), floating(dtype)
    y = ACTIVATIONS[name](np.asarray(y), **getattr(activation, "parameters", {}))
    return np.asarray(y).astype(dtype)


def activate(x, activation):
    return finish(widen(x, x.dtype), x.dtype, activation)


def arithmetic(function, result=lambda dtype: dtype):
    def oracle(a, b, activation=None):
        dtype = result(promoted(a, b))
        a, b = (widen(np.asarray(x).astype(dtype), dtype) for x in (a, b))
        return finish(function(a, b), dtype, activation)

    return oracle


def astype(x, dtype):
    if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    values = [
        0 if math.isnan(v) else int(min(max(v, limits.min), limits.max)) for v in x.ravel().tolist()
    ]
    return np.array(values, dtype).reshape(x.shape)


def named_activation(name, *parameters):
    def oracle(x, *values, **named):
        given = dict(zip(parameters, [*values, *named.values()], strict=False))
        dtype = x.dtype if name in INTEGER_ACTIVATIONS else floating(x.dtype)
        return np.asarray(ACTIVATIONS[name](widen(x, dtype), **given)).astype(dtype)

    return oracle


def real_function(function):
    return lambda x: np.asarray(function(x.astype(np.float64))).astype(floating(x.dtype))


def exact(function):
    """NumPy's own result, which the operator must give to the bit."""

    def oracle(*operands):
        integers = all(np.asarray(x).dtype.kind != "f" for x in operands)
        dtype = promoted(*operands)
        return np.asarray(
            function(*(x if integers else np.asarray(x).astype(dtype) for x in operands))
        )

    return oracle


ROUNDINGS = {
    "zero": math.trunc,
    "half_even": round,
    "half_away": lambda v: math.trunc(v + Fraction(1 if v > 0 else -1, 2)),
}


def with_overflow(function):
    """Integers go through Python's, which are exact."""

    def oracle(a, b, overflow="wrap", dtype=None, scale=1, rounding="half_even", activation=None):
        dtype = np.dtype(dtype or promoted(a, b))
        if dtype.kind == "c":
            return function(a, b).astype(dtype)
        if dtype.kind not in "iu":
            scaled = function if scale == 1 else lambda a, b: function(a, b) * scale
            return arithmetic(scaled, lambda _: dtype)(a, b, activation)
        limits, factor = np.iinfo(dtype), Fraction(scale).limit_denominator(2**15)

        def narrowed(value):
            value = ROUNDINGS[rounding](value * factor)
            if overflow == "saturate":
                return min(max(value, limits.min), limits.max)
            return (value - limits.min) % 2**limits.bits + limits.min

        whole = function(np.asarray(a).astype(object), np.asarray(b).astype(object))
        return finish(np.vectorize(narrowed, [dtype])(whole), dtype, activation)

    return oracle


def prelu(x, weight, layout="NHWC"):
    if weight.ndim == 1 and layout == "NCHW":
        weight = weight.reshape(-1, *[1] * (x.ndim - 2))
    return np.where(x < 0, x * weight, x)


def where(condition, a, b):
    return np.where(condition, a, b).astype(promoted(a, b))


EXACT = (
    "abs negative sign reciprocal floor ceil isnan isinf floor_divide remainder "
    "maximum minimum equal not_equal less less_equal greater greater_equal "
    "logical_and logical_or logical_xor logical_not bitwise_and bitwise_or "
    "bitwise_xor bitwise_not left_shift right_shift"
).split()
ORACLES = {
    **{name: exact(getattr(np, name)) for name in EXACT},
    **{name: named_activation(name) for name in ACTIVATIONS},
    **{name: real_function(getattr(np, name)) for name in ("exp", "log", "sin", "cos")},
    **{name: with_overflow(getattr(np, name)) for name in ("add", "subtract", "multiply")},
    "abs": np.abs,
    "activate": activate,
    "astype": astype,
    "clip": np.clip,
    "divide": arithmetic(np.divide, floating),
    "elu": named_activation("elu", "alpha"),
    "erf": real_function(float_erf),
    "gelu": named_activation("gelu", "approximate"),
    "leaky_relu": named_activation("leaky_relu", "slope"),
    "power": arithmetic(np.power),
    "prelu": prelu,
    "round": np.round,
    "rsqrt": real_function(lambda x: 1 / np.sqrt(x)),
    "squared_difference": arithmetic(lambda a, b: (a - b) ** 2),
    "where": where,
}
