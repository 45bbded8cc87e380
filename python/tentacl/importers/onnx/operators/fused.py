"""The fused operators that ONNX Runtime's optimisers and its dynamic quantiser write."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import tentacl as tc
from tentacl._core.dims import differ
from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.operators import layers, quantized, recurrent, spatial
from tentacl.importers.onnx.table import OPERATORS, Call, choose, like, operator, padded, widened

# The attributes of each, in the order in which a fused operator lists their values.
_ACTIVATIONS = {
    "Clip": ("min", "max"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
    **dict.fromkeys(["HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], ()),
}


def _plus(x: Any, *terms: Any) -> Any:
    return reduce(tc.add, [term for term in terms if term is not None], x)


def _activated(call: Call, x: Value, name: str, values: Sequence[float | None]) -> Any:
    if not name:
        return x
    choose("activation", name, *_ACTIVATIONS)
    given = zip(_ACTIVATIONS[name], values, strict=False)
    return OPERATORS[name](call, x, **{key: value for key, value in given if value is not None})


@operator("com.microsoft.BiasGelu")
def bias_gelu(_: Call, x: Value, bias: Value) -> Any:
    return tc.gelu(x + bias)


@operator("com.microsoft.FastGelu")
def fast_gelu(_: Call, x: Value, bias: Any = None) -> Any:
    return tc.gelu(_plus(x, bias), "tanh")


@operator("com.microsoft.QuickGelu")
def quick_gelu(_: Call, x: Value, *, alpha: float = 1.702) -> Any:
    return x * tc.sigmoid(x if alpha == 1 else x * alpha)


@operator("com.microsoft.FusedConv", attributes=spatial.convolution_parameters)
def convolution(
    call: Call, *operands: Any, activation: str = "", activation_params: Any = (), **attributes: Any
) -> Any:
    x, weight, bias, residual = padded(operands, 4)
    y = _plus(spatial.convolution(call, x, weight, bias, **attributes), residual)
    return _activated(call, y, activation, activation_params)


@operator("com.microsoft.FusedGemm", attributes=layers.gemm)
def gemm(
    call: Call,
    *operands: Any,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    **attributes: Any,
) -> Any:
    y = layers.gemm(call, *operands, **attributes)
    return _activated(call, y, activation, (activation_alpha, activation_beta))


@operator("com.microsoft.FusedMatMul")
def matmul(
    _: Call,
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Any:
    def arranged(x: Value, has_rows_first: int, is_transposed: int) -> Value:
        x = x.transpose(*range(1, x.ndim - 1), 0, x.ndim - 1) if has_rows_first else x
        return x.swapaxes(-1, -2) if is_transposed and x.ndim > 1 else x

    y = arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB)
    return y if alpha == 1 else y * alpha


@operator("com.microsoft.MatMulIntegerToFloat")
def scaled_integer_matmul(call: Call, a: Value, b: Value, *rest: Any) -> Any:
    a_scale, b_scale, a_zero, b_zero, bias = padded(rest, 5)
    sums = quantized.integer_matmul(call, a, b, a_zero, b_zero).astype("float32")
    return like(a_scale, _plus(sums * (widened(a_scale) * widened(b_scale)), bias))


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    call: Call, x: Value, b: Value, b_scale: Value, b_zero: Any = None, bias: Any = None
) -> Any:
    a, a_scale, a_zero = quantized.quantize_dynamically(call, x)
    return scaled_integer_matmul(call, a, b, a_scale, b_scale, a_zero, b_zero, bias)


def _skipped(call: Call, y: Value, total: Value) -> Any:
    if call.wants(1) or call.wants(2):
        raise UnsupportedError("the statistics for training are not implemented")
    return y, None, None, total


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(call: Call, *operands: Any, epsilon: float = 1e-12) -> Any:
    x, skip, scale, shift, bias = padded(operands, 5)
    total = _plus(x, bias, skip)
    return _skipped(call, tc.layer_norm(total, scale.shape, scale, shift, epsilon), total)


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(call: Call, *operands: Any, epsilon: float = 1e-12) -> Any:
    x, skip, scale, bias = padded(operands, 4)
    total = _plus(x, bias, skip)
    return _skipped(call, tc.rms_norm(total, scale.shape, scale, epsilon), total)


@operator("com.microsoft.EmbedLayerNormalization")
def embed(call: Call, *operands: Any, epsilon: float = 1e-12, mask_index_type: int = 1) -> Any:
    ids, segment_ids, words, places, segments, scale, shift, mask, positions = padded(operands, 9)
    positions = call.replay.arange(ids.shape[1]) if positions is None else positions
    total = tc.take(words, ids, 0) + tc.take(places, positions, 0)
    total = total if segment_ids is None else total + tc.take(segments, segment_ids, 0)
    if mask is None:
        lengths = call.replay.full(ids.shape[:1], 0, "int32")
    else:
        lengths = tc.sum(mask == 1, 1, "int32")
    return tc.layer_norm(total, scale.shape, scale, shift, epsilon), lengths, total


def _visible(call: Call, mask: Value, length: Any) -> Value:
    """Which keys each query sees, from the keys' count or from a 1 for each."""
    if mask.ndim > 3:
        raise UnsupportedError("a mask of four axes is not implemented")
    if mask.ndim > 1:
        return (mask[:, None] if mask.ndim == 3 else mask[:, None, None]) > 0
    return call.replay.arange(length, mask.dtype) < mask[:, None, None, None]


@operator("com.microsoft.Attention")
def attention(
    call: Call,
    *operands: Any,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    qkv_hidden_sizes: Any = None,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> Any:
    x, weight, bias, mask, past, added, _ = padded(operands, 7)
    if past is not None:
        raise UnsupportedError("past keys and values are not implemented")
    choose("unidirectional", unidirectional, 0)
    batch, length = x.shape[:2]
    sizes = qkv_hidden_sizes or [weight.shape[1] // 3] * 3
    packed = tc.linear(x, weight.T, bias)
    q, k, v = (
        packed[..., end - size : end].reshape(batch, length, num_heads, -1).swapaxes(1, 2)
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    )
    if mask is not None:
        if mask.ndim == 1 and differ(mask.shape[0], batch):
            raise UnsupportedError("a mask of start and end positions is not implemented")
        hidden = call.replay.constant(mask_filter_value).astype(x.dtype)
        added = _plus(tc.where(_visible(call, mask, length), 0, hidden), added)
    y = tc.scaled_dot_product_attention(q, k, v, added, scale=scale or None)
    return y.swapaxes(1, 2).reshape(batch, length, sizes[2])


@operator("com.microsoft.DynamicQuantizeLSTM", attributes=recurrent.lstm)
def lstm(call: Call, x: Value, w: Value, r: Value, *rest: Any, **attributes: Any) -> Any:
    """The whole input is quantised at once, and the output again for each step."""

    def rounded(x: Value) -> Value:
        return quantized.dequantize(call, *quantized.quantize_dynamically(call, x))

    def real(weight: Value, scale: Value, zero_point: Value) -> Any:
        shape = (weight.shape[0], -1, 1)
        steps = weight.swapaxes(1, 2).astype("float32") - zero_point.reshape(shape)
        return steps * scale.reshape(shape)

    operands = rounded(x), real(w, *rest[5:7]), real(r, *rest[7:9]), *rest[:5]
    return recurrent.lstm_with(call, operands, rounded, **attributes)
