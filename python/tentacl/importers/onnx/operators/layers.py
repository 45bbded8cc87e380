"""Matrix products and normalisation."""

from typing import Any

import tentacl as tc
from tentacl._core.dims import same
from tentacl.graph.value import Value
from tentacl.importers.axes import spread
from tentacl.importers.onnx.ir import dtype_of
from tentacl.importers.onnx.table import Call, choose, like, operator, widened


@operator("MatMul")
def matmul(_: Call, a: Value, b: Value) -> Value:
    return a @ b


@operator("Gemm")
def gemm(
    _: Call,
    a: Value,
    b: Value,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    rows, weight = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a, b if transB else b.T
    c = None if beta == 0 else c
    if alpha == beta == 1 and c is not None and same(c.shape, weight.shape[:1]):
        return tc.linear(rows, weight, c)
    y = tc.linear(rows, weight)
    y = y if alpha == 1 else widened(y) * alpha
    return like(a, y if c is None else y + (c if beta == 1 else widened(c) * beta))


@operator("Attention")
def attention(
    call: Call,
    query: Value,
    key: Value,
    value: Value,
    mask: Any = None,
    *cache: Any,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    scale: float | None = None,
    softmax_precision: int = 0,
    softcap: float = 0,
    qk_matmul_output_mode: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> Any:
    is_plain = not (softmax_precision or softcap) and left_window_size == right_window_size == -1
    if not is_plain or any(x is not None for x in cache) or any(call.outputs[1:]):
        return NotImplemented
    if mask is not None and (is_causal or not same(mask.shape[-1], key.shape[-2])):
        return NotImplemented
    q, k, v = (
        x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2) if x.ndim == 3 else x
        for x, heads in ((query, q_num_heads), (key, kv_num_heads), (value, kv_num_heads))
    )
    if not same(q.shape[1], k.shape[1]):
        return NotImplemented
    y = tc.scaled_dot_product_attention(q, k, v, mask, is_causal=bool(is_causal), scale=scale)
    return like(query, y.swapaxes(1, 2).reshape(*query.shape[:2], -1) if query.ndim == 3 else y)


@operator("Einsum")
def einsum(_: Call, *operands: Value, equation: str) -> Any:
    return tc.einsum(equation, *operands)


@operator("BatchNormalization")
def batch_norm(
    call: Call,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Any:
    if x.ndim == 1 or not spatial:
        return like(x, (x - mean) * tc.rsqrt(variance + epsilon) * scale + bias)
    if not training_mode:
        return like(x, tc.batch_norm(x, mean, variance, scale, bias, eps=epsilon, layout="NCHW"))
    others = (0, *range(2, x.ndim))
    own_mean = tc.mean(widened(x), others)
    own_variance = tc.mean(tc.square(widened(x) - spread(own_mean, 1, x.ndim)), others)
    return (
        batch_norm(call, x, scale, bias, own_mean, own_variance, epsilon=epsilon),
        like(mean, mean * momentum + own_mean * (1 - momentum)),
        like(variance, variance * momentum + own_variance * (1 - momentum)),
    )


@operator("InstanceNormalization")
def instance_norm(_: Call, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Any:
    return tc.instance_norm(x, scale, bias, eps=epsilon, layout="NCHW")


@operator("GroupNormalization")
def group_norm(
    call: Call,
    x: Value,
    scale: Any,
    bias: Any,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    if call.opset < 21:  # They had a value for each group.
        shape = (num_groups, x.shape[1] // num_groups)
        scale, bias = (each[:, None].broadcast_to(shape).reshape(-1) for each in (scale, bias))
    y = tc.group_norm(_stashed(x, stash_type), num_groups, scale, bias, epsilon, layout="NCHW")
    return like(x, y)


def _stashed(x: Value, stash_type: int) -> Value:
    """The kernels' statistics are float32 at least."""
    return x.astype("float64") if dtype_of(stash_type) == "float64" else x


@operator("LayerNormalization")
def layer_norm(
    call: Call,
    x: Value,
    scale: Value,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    (axis,), wide = call.axes([axis], x.ndim), _stashed(x, stash_type)
    shape: Any = x.shape[axis:]
    if same(scale.shape, shape) and (bias is None or same(bias.shape, shape)):
        y = tc.layer_norm(wide, shape, scale, bias, epsilon)
    else:
        y = tc.layer_norm(wide, shape, eps=epsilon) * scale + (0 if bias is None else bias)
    if not (call.wants(1) or call.wants(2)):
        return like(x, y)
    wide, axes = x.astype(dtype_of(stash_type)), tuple(range(axis, x.ndim))
    mean = tc.mean(wide, axes, keepdims=True)
    variance = tc.mean(tc.square(wide - mean), axes, keepdims=True)
    return like(x, y), mean, tc.rsqrt(variance + epsilon)


@operator("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    _: Call, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    shape: Any = x.shape[axis:]
    if same(scale.shape, shape):
        return like(scale, tc.rms_norm(_stashed(x, stash_type), shape, scale, epsilon))
    return like(scale, tc.rms_norm(_stashed(x, stash_type), shape, eps=epsilon) * scale)


@operator("LpNormalization")
def lp_norm(_: Call, x: Value, *, axis: int = -1, p: int = 2) -> Any:
    choose("p", p, 1, 2)
    return tc.normalize(x, p, axis, 1e-38)


@operator("LRN")
def local_response_norm(
    _: Call, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    squares = tc.square(widened(x)).reshape(x.shape[0], 1, x.shape[1], -1)
    padding = (((size - 1) // 2, size // 2), (0, 0))
    means = tc.avg_pool2d(squares, (size, 1), stride=1, padding=padding, layout="NCHW")
    return like(x, x * (means.reshape(x.shape) * alpha + bias) ** -beta)
