"""Quantisation. Operators between DequantizeLinear and QuantizeLinear turn integer in a pass."""

from collections.abc import Callable, Sequence
from typing import Any

import tentacl as tc
from tentacl._core.dims import same
from tentacl._core.native import call as native
from tentacl.graph.value import Value
from tentacl.importers.axes import along, spread
from tentacl.importers.onnx.ir import dtype_of
from tentacl.importers.onnx.operators import elementwise, layers, reductions, spatial  # noqa: F401
from tentacl.importers.onnx.table import OPERATORS, Call, like, operator, padded

_KERNEL_DTYPES = ("int8", "uint8", "int16")


def _is_single(parameter: Value) -> bool:
    return same(parameter.size, 1)


def _convert(name: str, x: Value, scale: Value, zero_point: Any, axis: int, **more: Any) -> Any:
    """By tentacl's operator, with one scale or a vector of them."""
    given = [scale, 0 if zero_point is None else zero_point]
    parameters = [p.reshape(()) if isinstance(p, Value) and _is_single(p) else p for p in given]
    is_single = all(getattr(p, "ndim", 0) == 0 for p in parameters)
    return native(name, (x, *parameters), None, None, {"axis": None if is_single else axis, **more})


def _expanded(call: Call, parameter: Any, x: Value, axis: int, block_size: int) -> Any:
    """A scale or zero point that broadcasts against x."""
    if parameter is None or _is_single(parameter):
        return 0 if parameter is None else parameter.reshape(())
    (axis,) = call.axes([axis], x.ndim)
    if not block_size:
        return spread(parameter, axis, x.ndim)
    shape = list(parameter.shape)
    blocks = parameter[along(axis + 1, None)].broadcast_to(
        [*shape[: axis + 1], block_size, *shape[axis + 1 :]]
    )
    shape[axis] *= block_size
    return blocks.reshape(shape)[along(axis, slice(x.shape[axis]))]


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(
    call: Call,
    x: Value,
    scale: Value,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # Only for 8-bit floats, which are refused.
) -> Any:
    dtype = dtype_of(output_dtype or 2) if zero_point is None else zero_point.dtype
    division = dtype_of(precision) if precision else scale.dtype
    if dtype in _KERNEL_DTYPES and not block_size and division == "float32":
        return _convert("quantize", x, scale, zero_point, axis, dtype=dtype)
    scale, zero_point = (_expanded(call, p, x, axis, block_size) for p in (scale, zero_point))
    steps = tc.round(x.astype(division) / scale.astype(division)).astype("float32")
    return (steps + zero_point).astype(dtype)


@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    call: Call,
    x: Value,
    scale: Value,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    if x.dtype in (*_KERNEL_DTYPES, "int32") and not block_size:
        y = _convert("dequantize", x, scale, zero_point, axis)
    else:
        scale, zero_point = (_expanded(call, p, x, axis, block_size) for p in (scale, zero_point))
        y = (x.astype("float32") - zero_point) * scale
    result: Value = y if y.dtype == dtype else y.astype(dtype)
    return result


@operator("DynamicQuantizeLinear")
def quantize_dynamically(_: Call, x: Value) -> Any:
    return native("dynamic_quantize", (x,), None, None, {})


def _integers(x: Value, zero_point: Any, axis: int) -> tc.QTensor:
    if zero_point is None:
        return tc.QTensor(x, 1.0)
    if _is_single(zero_point):
        zero_point = zero_point.reshape(())
    known = zero_point if zero_point.constant is None else zero_point.constant
    return tc.QTensor(x, 1.0, known, axis if zero_point.ndim else None)


@operator("MatMulInteger")
def integer_matmul(_: Call, a: Value, b: Value, a_zero: Any = None, b_zero: Any = None) -> Any:
    if (a_zero is None or _is_single(a_zero)) and (b_zero is None or b_zero.ndim <= 1):
        factors = _integers(a, a_zero, 0), _integers(b, b_zero, -1)
        return native("matmul", factors, None, None, {"sums": True})
    # Zero points for each row, or for each item of a batch.
    a_zero = 0 if a_zero is None else a_zero[:, None] if a_zero.ndim == 1 else a_zero
    return (a.astype("int32") - a_zero) @ (b.astype("int32") - (0 if b_zero is None else b_zero))


@operator("ConvInteger", attributes=spatial.convolution_parameters)
def integer_convolution(
    _: Call, x: Value, weight: Value, x_zero: Any = None, weight_zero: Any = None, **attributes: Any
) -> Any:
    name, parameters = spatial.convolution_parameters(x, weight, **attributes)
    factors = _integers(x, x_zero, 1), _integers(weight, weight_zero, 0)
    return native(name, factors, None, None, parameters | {"sums": True})


def _real(call: Call, parts: Sequence[Any], axis: int = 1) -> Any:
    """From values, a scale and a zero point."""
    x, scale, zero_point = padded(parts, 3)
    if scale.ndim > 1 and not _is_single(scale):
        return (x.astype("float32") - zero_point) * scale
    return dequantize(call, x, scale.astype("float32"), zero_point, axis=axis)


def _stored(call: Call, y: Value, parameters: Sequence[Any], like_this: Value) -> Any:
    scale, zero_point = padded(parameters, 2)
    zero_point = call.replay.constant(0, like_this.dtype) if zero_point is None else zero_point
    return quantize(call, y, like(y, scale), zero_point)


def _real_bias(call: Call, bias: Any, x_scale: Value, weight_scale: Value) -> Any:
    return None if bias is None else _real(call, (bias, x_scale * weight_scale), 0)


@operator("QLinearMatMul")
def quantized_matmul(call: Call, *operands: Any) -> Any:
    product = _real(call, operands[:3], -2) @ _real(call, operands[3:6], -1)
    return _stored(call, product, operands[6:], operands[0])


@operator("QLinearConv", attributes=spatial.convolution_parameters)
def quantized_convolution(call: Call, *operands: Any, **attributes: Any) -> Any:
    x, weight = _real(call, operands[:3]), _real(call, operands[3:6], 0)
    bias = _real_bias(call, padded(operands, 9)[8], operands[1], operands[4])
    y = spatial.convolution(call, x, weight, bias, **attributes)
    return _stored(call, y, operands[6:8], operands[0])


# What follows is ONNX Runtime's, whose quantiser writes it beside the standard's operators.


@operator("com.microsoft.QGemm")
def quantized_gemm(
    call: Call, *operands: Any, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Any:
    a, b = _real(call, operands[:3]), _real(call, operands[3:6], int(not transB))
    bias, *result = padded(operands[6:], 3)
    bias = _real_bias(call, bias, operands[1], operands[4])
    y = layers.gemm(call, a, b, bias, alpha=alpha, transA=transA, transB=transB, beta=alpha)
    return y if result[0] is None else _stored(call, y, result, operands[0])


@operator("com.microsoft.QLinearConcat")
def quantized_concatenate(
    call: Call, scale: Value, zero_point: Value, *rest: Any, axis: int
) -> Any:
    pieces = [_real(call, rest[i : i + 3]) for i in range(0, len(rest), 3)]
    return _stored(call, tc.concatenate(pieces, axis), (scale, zero_point), rest[0])


@operator("com.microsoft.QLinearWhere")
def quantized_where(call: Call, condition: Value, *operands: Any) -> Any:
    y = tc.where(condition, _real(call, operands[:3]), _real(call, operands[3:6]))
    return _stored(call, y, operands[6:], operands[0])


def _between_conversions(plain: Callable[..., Any], count: int) -> Callable[..., Any]:
    def replay(
        call: Call, *operands: Any, channels_last: int = 0, opset: int = 13, **attributes: Any
    ) -> Any:
        real = [_real(call, operands[i : i + 3]) for i in range(0, 3 * count, 3)]
        last = real[0].ndim - 1
        if channels_last:
            real[0] = real[0].transpose(0, last, *range(1, last))
        y = plain(Call(call.replay, opset, call.outputs, call.run), *real, **attributes)
        y = y.transpose(0, *range(2, last + 1), 1) if channels_last else y
        return _stored(call, y, operands[3 * count :], operands[0])

    return replay


for _name in "Add Mul Sigmoid LeakyRelu AveragePool GlobalAveragePool Softmax".split():
    _plain = OPERATORS[_name]
    operator(f"com.microsoft.QLinear{_name}", attributes=_plain)(
        _between_conversions(_plain, 2 if _name in ("Add", "Mul") else 1)
    )
