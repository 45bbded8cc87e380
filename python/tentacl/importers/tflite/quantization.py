"""Between the integers that a tensor stores and the numbers that they stand for."""

from typing import Any

from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.importers.tflite.structure import Tensor
from tentacl.ops.activation import activate
from tentacl.ops.quantized import QTensor, dequantize, quantize


def quantized(values: Any, tensor: Tensor) -> QTensor:
    if tensor.quantization is None:
        raise ValueError(f"tensor {tensor.name!r} has no scale")
    return QTensor(values, *tensor.quantization)


def dequantized(replay: Replay, value: Value, tensor: Tensor) -> Value:
    """Return float32, or the value itself if it has no scale. Constants give a constant."""
    if tensor.quantization is None:
        return value
    if value.dtype.itemsize > 2:  # A bias, whose zero point is 0.
        scale = replay.constant(tensor.quantization.scale, "float32")
        result: Value = value.astype("float32") * scale
    elif value.constant is not None:
        replay.graph.constant_budget.spend(value.constant.size * 4)
        result = replay.constant(dequantize(quantized(value.constant, tensor), device="cpu"))
    else:
        result = dequantize(quantized(value, tensor))
    return result


def stored(result: Value | QTensor, tensor: Tensor) -> Value:
    """Return an operator's result as its output tensor holds it.

    Floats and QTensors are brought to the tensor's quantisation. Integers are taken as stored.
    """
    y: Any = result
    if tensor.quantization is not None and tensor.is_quantized:
        scale, zero_point, axis = tensor.quantization
        if isinstance(y, QTensor) and (axis is not None or y.is_per_channel):
            y = dequantize(y)
        if y.dtype.kind == "f":
            y = quantize(y, scale, zero_point, tensor.dtype, axis=axis, rounding="half_away")
        elif isinstance(y, QTensor) and not y.has_quantization(scale, zero_point, tensor.dtype):
            y = activate(y, "identity", out_quant=(scale, zero_point, tensor.dtype))
    elif isinstance(y, QTensor) and tensor.dtype.kind == "f":
        y = dequantize(y)
    value: Value = y.values if isinstance(y, QTensor) else y
    return value if value.dtype == tensor.dtype else value.astype(tensor.dtype)
