"""Elementwise operators."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import tentacl as tc
from tentacl._core.native import call
from tentacl.graph.value import Value
from tentacl.importers.onnx.ir import dtype_of
from tentacl.importers.onnx.table import Call, choose, like, operator, widened


def _native(name: str, *operands: Value, **parameters: Any) -> Any:
    return call(name, operands, None, None, parameters)


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *operands: function(*operands)


def _formula(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda _, x: like(x, function(widened(x)))


def _folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *operands: reduce(function, operands)


def _angle(y: Any, x: Any) -> Any:
    """That of a point with x >= 0. Each turn by the tangent of the error cubes that error."""
    angle = y / (abs(y) + x) * (math.pi / 2)
    for _ in range(y.dtype.itemsize // 4 + 1):
        sine, cosine = tc.sin(angle), tc.cos(angle)
        angle = angle + (y * cosine - x * sine) / (x * cosine + y * sine)
    return angle


def log1p(x: Any) -> Any:
    """The error of rounding 1 + x cancels in the ratio."""
    total = x + 1
    return tc.where((total == 1) | (x == math.inf), x, tc.log(total) * (x / (total - 1)))


def _sinh(x: Any) -> Any:
    half = _native("expm1", x * 0.5)
    other = _native("expm1", x * -0.5)
    return (half - other) * ((half + other + 2) * 0.5)


def _cosh(x: Any) -> Any:
    root = tc.exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / (root * root)


def _asinh(x: Any) -> Any:
    size = abs(x)
    near = log1p(size + size * size / (tc.sqrt(size * size + 1) + 1))
    return tc.sign(x) * tc.where(size > 1e9, tc.log(size) + math.log(2), near)


def _acosh(x: Any) -> Any:
    near = log1p(x - 1 + tc.sqrt(x - 1) * tc.sqrt(x + 1))
    return tc.where(x > 1e9, tc.log(x) + math.log(2), near)


_PLAIN = {
    "Abs": tc.abs, "Add": tc.add, "And": tc.logical_and, "BitwiseAnd": tc.bitwise_and,
    "BitwiseNot": tc.bitwise_not, "BitwiseOr": tc.bitwise_or, "BitwiseXor": tc.bitwise_xor,
    "Ceil": tc.ceil, "Cos": tc.cos, "Equal": tc.equal, "Exp": tc.exp, "Floor": tc.floor,
    "Greater": tc.greater, "GreaterOrEqual": tc.greater_equal, "HardSwish": tc.hardswish,
    "IsNaN": tc.isnan, "Less": tc.less, "LessOrEqual": tc.less_equal,
    "Mul": tc.multiply, "Neg": tc.negative, "Not": tc.logical_not, "Or": tc.logical_or,
    "Reciprocal": tc.reciprocal, "Relu": tc.relu, "Round": tc.round, "Sigmoid": tc.sigmoid,
    "Sign": tc.sign, "Sin": tc.sin, "Softplus": tc.softplus, "Sqrt": tc.sqrt, "Sub": tc.subtract,
    "Tanh": tc.tanh, "Where": tc.where, "Xor": tc.logical_xor, "Identity": lambda x: x,
}  # fmt: skip
_FORMULAS: dict[str, Callable[[Any], Any]] = {
    "Acos": lambda x: 2 * _angle(tc.sqrt(1 - x), tc.sqrt(1 + x)),
    "Acosh": _acosh,
    "Asin": lambda x: _angle(x, tc.sqrt((1 - x) * (1 + x))),
    "Asinh": _asinh,
    "Atan": lambda x: _angle(tc.clip(x, -1e30, 1e30), 1),
    "Atanh": lambda x: tc.sign(x) * 0.5 * log1p(2 * abs(x) / (1 - abs(x))),
    "Cosh": _cosh,
    "Erf": tc.erf,
    "Expm1": lambda x: _native("expm1", x),
    "Log1p": log1p,
    "Mish": lambda x: x * tc.tanh(tc.softplus(x)),
    "Sinh": _sinh,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Tan": lambda x: tc.sin(x) / tc.cos(x),
    "com.microsoft.Gelu": tc.gelu,
}
for _wrap, _table in [
    (_plain, _PLAIN),
    (_formula, _FORMULAS),
    (_folded, {"Max": tc.maximum, "Min": tc.minimum, "Sum": tc.add}),
]:
    for _name, _function in _table.items():  # type: ignore[attr-defined]
        operator(_name)(_wrap(_function))


@operator("Mean")
def mean(_: Call, *operands: Value) -> Value:
    return like(operands[0], reduce(tc.add, map(widened, operands)) / len(operands))


@operator("Div")
def divide(_: Call, a: Value, b: Value) -> Any:
    return _native("truncated_divide", a, b) if a.dtype.kind in "iu" else a / b


@operator("Mod")
def modulo(_: Call, a: Value, b: Value, *, fmod: int = 0) -> Any:
    return _native("fmod", a, b) if fmod else a % b


@operator("Pow")
def power(_: Call, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and exponent.size == 1 and exponent.ndim <= base.ndim:
        return like(base, base ** exponent.constant.item())
    if base.dtype.kind in "iu" and exponent.dtype.kind not in "iu":
        return like(base, base.astype("float64") ** exponent)
    wide = widened(base)
    return like(base, wide ** like(wide, exponent))


@operator("BitShift")
def shift(_: Call, x: Value, count: Value, *, direction: str) -> Value:
    choose("direction", direction, "LEFT", "RIGHT")
    return x << count if direction == "LEFT" else x >> count


@operator("IsInf")
def is_infinite(_: Call, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    return tc.isinf(x) & tc.where(x > 0, bool(detect_positive), bool(detect_negative))


# The last two attributes are only for 8-bit floats, which are refused.
@operator("Cast")
def cast(_: Call, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    return x if x.dtype == dtype_of(to) else x.astype(dtype_of(to))


@operator("CastLike")
def cast_like(
    _: Call, x: Value, other: Value, *, saturate: int = 1, round_mode: str = "up"
) -> Value:
    return like(other, x)


@operator("BitCast")
def bit_cast(_: Call, x: Value, *, to: int) -> Any:
    return _native("bitcast", x, dtype=dtype_of(to))


@operator("Clip")
def clip(
    _: Call, x: Value, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    return tc.clip(
        x, min if low is None else low.reshape(()), max if high is None else high.reshape(())
    )


@operator("LeakyRelu")
def leaky_relu(_: Call, x: Value, *, alpha: float = 0.01) -> Any:
    return tc.leaky_relu(x, alpha)


@operator("PRelu")
def prelu(_: Call, x: Value, slope: Value) -> Any:
    if x.dtype.kind in "iu":
        return tc.where(x < 0, x * slope, x)
    return tc.prelu(x, slope[None] if slope.ndim == 1 < x.ndim else slope)


@operator("Elu")
def elu(_: Call, x: Value, *, alpha: float = 1.0) -> Any:
    return tc.elu(x, alpha)


@operator("Selu")
def selu(_: Call, x: Value, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Value:
    return like(x, tc.elu(widened(x), alpha) * gamma)


@operator("ThresholdedRelu")
def thresholded_relu(_: Call, x: Value, *, alpha: float = 1.0) -> Any:
    return tc.where(x > alpha, x, 0)


@operator("HardSigmoid")
def hard_sigmoid(_: Call, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return like(x, tc.clip(widened(x) * alpha + beta, 0, 1))


@operator("Gelu")
def gelu(_: Call, x: Value, *, approximate: Any = "none") -> Any:
    choose("approximate", approximate, "none", "tanh")
    return tc.gelu(x, approximate)


@operator("Shrink")
def shrink(_: Call, x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    return like(x, tc.where(x < -lambd, x + bias, tc.where(x > lambd, x - bias, 0)))


@operator("Dropout")
def dropout(
    call: Call,
    x: Value,
    rate: Any = None,
    training: Any = None,
    *,
    ratio: float = 0.5,
    seed: int = 0,
) -> Any:
    if training is not None and call.replay.known(training, "training_mode").item():
        dropped = ratio if rate is None else call.replay.known(rate, "the ratio").item()
        choose("in training mode, ratio", dropped, 0)
    return x, call.replay.full(x.shape, 1, "bool" if call.opset >= 10 else x.dtype)
