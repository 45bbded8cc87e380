"""Operators on each element, with NumPy's broadcasting."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from numpy.typing import DTypeLike

from tentacl._core.errors import UnsupportedError
from tentacl._core.native import call
from tentacl.graph.value import Value
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops import arithmetic, logic, unary
from tentacl.ops.activation import Activation, ActivationLike, activate

Function = Callable[..., Any]


def _on_reals(function: Function, node: Node) -> Any:
    return function(node.real())


def _on_stored(function: Function, node: Node) -> Any:
    return function(node.raw(0), node.raw(1))


def _on_real_pair(function: Function, node: Node) -> Any:
    return function(node.real(0), node.real(1))


def _arithmetic(function: Function, node: Node) -> Any:
    if not node.is_quantized(0, 1):
        return node.activated(function(node.real(0), node.real(1)))
    a, b = node.quantized(0), node.quantized(1)
    return function(a, b, activation=node.activation, out_quant=node.out_quant)


def _divide(node: Node) -> Any:
    a, b = node.real(0), node.real(1)
    if a.dtype.kind in "iu":
        return node.activated(call("truncated_divide", (a, b), None, None, {}))
    return node.activated(arithmetic.divide(a, b))


def _activate(activation: ActivationLike, node: Node) -> Any:
    if node.is_quantized(0):
        return activate(node.quantized(), activation, out_quant=node.out_quant)
    return activate(node.real(), activation)


def _gelu(node: Node) -> Any:
    form = "tanh" if node.option("approximate") else "none"
    return _activate(Activation("gelu", approximate=form), node)


def _prelu(node: Node) -> Any:
    x = node.real(0)
    return logic.where(x >= 0, x, x * node.real(1))


def _select(node: Node) -> Any:
    """In the first version, a vector chooses among whole rows."""
    condition, a = node.raw(0), node.raw(1)
    if condition.ndim == 1 and a.ndim > 1:
        condition = condition.reshape(*condition.shape, *[1] * (a.ndim - 1))
    return logic.where(condition, a, node.raw(2))


def _cast(node: Node) -> Any:
    x, dtype = node.raw(), node.output.dtype
    return (real_part(x) if x.dtype.kind == "c" and dtype.kind != "c" else x).astype(dtype)


def _reinterpreted(x: Value, dtype: DTypeLike) -> Any:
    return call("bitcast", (x,), None, None, {"dtype": dtype})


def _bitcast(node: Node) -> Any:
    x, dtype = node.raw(), node.output.dtype
    if x.dtype.itemsize != dtype.itemsize:
        raise UnsupportedError("the two types must have the same size")
    return _reinterpreted(x, dtype)


def _quantize(node: Node) -> Any:
    if not node.output.is_quantized:
        raise UnsupportedError("the result must be int8, uint8 or int16, and have a scale")
    return node.quantized() if node.tensor(0).is_quantized else node.scaled(0)


def _part(shift: int, z: Value) -> Any:
    """One half of a complex number's bits."""
    if z.dtype != "complex64":
        raise UnsupportedError("complex numbers must be complex64")
    bits = logic.right_shift(_reinterpreted(z, "uint64"), shift)
    return _reinterpreted(bits.astype("uint32"), "float32")


real_part, imaginary_part = partial(_part, 0), partial(_part, 32)


_ACTIVATIONS: dict[str, ActivationLike] = {
    "ABS": "abs",
    "ELU": "elu",
    "HARD_SWISH": "hardswish",
    "LOGISTIC": "sigmoid",
    "RELU": "relu",
    "RELU6": "relu6",
    "RELU_0_TO_1": Activation("clip", low=0, high=1),
    "RELU_N1_TO_1": Activation("clip", low=-1, high=1),
    "SQRT": "sqrt",
    "SQUARE": "square",
    "TANH": "tanh",
}
_UNARY: dict[str, Function] = {
    "CEIL": unary.ceil,
    "COMPLEX_ABS": unary.abs,
    "COS": unary.cos,
    "EXP": unary.exp,
    "FLOOR": unary.floor,
    "IMAG": imaginary_part,
    "LOG": unary.log,
    "LOGICAL_NOT": logic.logical_not,
    "NEG": unary.negative,
    "REAL": real_part,
    "ROUND": unary.round,
    "RSQRT": unary.rsqrt,
    "SIGN": unary.sign,
    "SIN": unary.sin,
}
_BINARY: dict[str, Function] = {
    "EQUAL": logic.equal,
    "GREATER": logic.greater,
    "GREATER_EQUAL": logic.greater_equal,
    "LESS": logic.less,
    "LESS_EQUAL": logic.less_equal,
    "NOT_EQUAL": logic.not_equal,
    "POW": arithmetic.power,
    "SQUARED_DIFFERENCE": arithmetic.squared_difference,
}
# LiteRT applies these to the stored values, whatever their scales.
_STORED_BINARY: dict[str, Function] = {
    "BITWISE_XOR": logic.bitwise_xor,
    "FLOOR_DIV": arithmetic.floor_divide,
    "FLOOR_MOD": arithmetic.remainder,
    "LOGICAL_AND": logic.logical_and,
    "LOGICAL_OR": logic.logical_or,
    "MAXIMUM": arithmetic.maximum,
    "MINIMUM": arithmetic.minimum,
    "RIGHT_SHIFT": logic.right_shift,
}

OPERATORS: Table = {
    **{kind: partial(_activate, activation) for kind, activation in _ACTIVATIONS.items()},
    **{kind: partial(_on_reals, function) for kind, function in _UNARY.items()},
    **{kind: partial(_on_real_pair, function) for kind, function in _BINARY.items()},
    **{kind: partial(_on_stored, function) for kind, function in _STORED_BINARY.items()},
    "ADD": partial(_arithmetic, arithmetic.add),
    "ADD_N": lambda node: reduce(arithmetic.add, map(node.real, range(len(node.inputs)))),
    "BITCAST": _bitcast,
    "CAST": _cast,
    "DEQUANTIZE": lambda node: node.scaled(0),
    "DIV": _divide,
    "GELU": _gelu,
    "LEAKY_RELU": lambda node: _activate(
        Activation("leaky_relu", slope=node.option("alpha")), node
    ),
    "MUL": partial(_arithmetic, arithmetic.multiply),
    "PRELU": _prelu,
    "QUANTIZE": _quantize,
    "SELECT": _select,
    "SELECT_V2": lambda node: logic.where(node.raw(0), node.raw(1), node.raw(2)),
    "SUB": partial(_arithmetic, arithmetic.subtract),
}
