"""NumPy's functions, written with tentacl's. One may return NotImplemented for its arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tentacl._core.native import Tensor, TensorBase
from tentacl.ops import (
    activation,
    arithmetic,
    indexing,
    joining,
    linalg,
    logic,
    movement,
    reduction,
    unary,
)

Function = Callable[..., Any]


def _expand_dims(x: Any, axis: Any) -> Any:
    rank = x.ndim + np.size(axis)
    added = normalize_axis_tuple(axis, rank)
    return x[(*[None if i in added else slice(None) for i in range(rank)], ...)]


def _squeeze(x: Any, axis: Any = None) -> Any:
    ones = [i for i, size in enumerate(x.shape) if size == 1] if axis is None else axis
    dropped = normalize_axis_tuple(ones, x.ndim)
    if any(x.shape[i] != 1 for i in dropped):
        raise ValueError(f"squeeze: shape {x.shape} is not 1 on axis {axis}")
    return x[tuple(0 if i in dropped else slice(None) for i in range(x.ndim))]


def _var(x: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    deviation = unary.abs(x - reduction.mean(x, axis, keepdims=True))
    variance = reduction.mean(deviation * deviation, axis, keepdims=keepdims)
    if not ddof:
        return variance
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    count = math.prod(x.shape[i] for i in axes)
    freedom = count - ddof
    return variance / (freedom * (freedom > 0) / (count + (count == 0)))


def _std(x: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return activation.sqrt(_var(x, axis, ddof=ddof, keepdims=keepdims))


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return arithmetic.multiply(a, b)
    return linalg.matmul(a, b) if np.ndim(b) <= 2 else NotImplemented


def _clip(
    x: Any,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
    out: Any = None,
) -> Any:
    return logic.clip(x, min if a_min is None else a_min, max if a_max is None else a_max, out=out)


def _pad(x: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        return NotImplemented
    return joining.pad(x, pad_width, mode, constant_values=constant_values)


def _moveaxis(x: Any, source: Any, destination: Any) -> Any:
    return x.transpose(np.moveaxis(np.empty(range(x.ndim), bool), source, destination).shape)


def _flip(x: Any, axis: Any = None) -> Any:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


def _ravel(x: Any) -> Any:
    flat = x.reshape(-1)
    return flat.copy() if isinstance(x, Tensor) and flat.strides != (x.dtype.itemsize,) else flat


def _full_like(x: Any, fill_value: Any, dtype: Any = None) -> Any:
    return logic.where(True, np.asarray(fill_value, dtype or x.dtype), x.astype(dtype or x.dtype))


def _any(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduction.sum(x != 0, axis, keepdims=keepdims) != 0


def _all(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return ~_any(x == 0, axis, keepdims=keepdims)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None:
        return NotImplemented
    size = unary.abs(x if x.dtype.kind in "fc" else x.astype("float32"))
    return activation.sqrt(reduction.sum(size * size, axis, keepdims=keepdims))


def _stacked(arrays: Any, rank: int) -> Any:
    """As np.hstack with a rank of 1, and np.vstack with 2."""
    given: Any = [x if isinstance(x, TensorBase) else np.asarray(x) for x in arrays]
    raised: Any = [_expand_dims(x, tuple(range(rank - x.ndim))) for x in given]
    return joining.concatenate(raised, 0 if rank == 2 or raised[0].ndim == 1 else 1)


# Where tentacl's function has NumPy's name, its first parameters are NumPy's, in the same order.
_SAME_NAMES = {
    activation: "sqrt square tanh",
    arithmetic: "add subtract multiply divide floor_divide remainder maximum minimum power",
    indexing: "take take_along_axis",
    joining: "concatenate stack",
    linalg: "matmul",
    logic: """equal not_equal less less_equal greater greater_equal logical_and logical_or
        logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not left_shift
        right_shift where""",
    movement: "reshape transpose broadcast_to split tile",
    reduction: "sum prod mean max min argmax argmin cumsum",
    unary: "abs negative sign reciprocal exp log sin cos floor ceil isnan isinf round",
}
EQUIVALENTS: dict[Any, Function] = {
    **{
        getattr(np, name): getattr(module, name)
        for module, names in _SAME_NAMES.items()
        for name in names.split()
    },
    np.all: _all,
    np.any: _any,
    np.argsort: lambda x, axis=-1, kind=None, *, stable=None: reduction.argsort(x, axis),
    np.astype: lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
    np.einsum: lambda *args, optimize=False, out=None: linalg.einsum(*args, out=out),
    np.full_like: _full_like,
    np.hstack: lambda arrays: _stacked(arrays, 1),
    np.isfinite: lambda x, out=None: logic.logical_not(unary.isnan(x) | unary.isinf(x), out=out),
    np.linalg.norm: _norm,
    np.ones_like: lambda x, dtype=None: _full_like(x, 1, dtype),
    np.sort: lambda x, axis=-1, kind=None, *, stable=None: reduction.sort(x, axis),
    np.vstack: lambda arrays: _stacked(arrays, 2),
    np.zeros_like: lambda x, dtype=None: _full_like(x, 0, dtype),
    np.amax: reduction.max,
    np.amin: reduction.min,
    np.around: unary.round,
    np.clip: _clip,
    np.dot: _dot,
    np.expand_dims: _expand_dims,
    np.flip: _flip,
    np.moveaxis: _moveaxis,
    np.ndim: lambda x: x.ndim,
    np.pad: _pad,
    np.ravel: _ravel,
    np.shape: lambda x: x.shape,
    np.size: lambda x, axis=None: x.size if axis is None else x.shape[axis],
    np.squeeze: _squeeze,
    np.std: _std,
    np.swapaxes: lambda x, axis1, axis2: x.swapaxes(axis1, axis2),
    np.var: _var,
}
FOLDS: dict[tuple[np.ufunc, str], Function] = {
    (np.add, "accumulate"): reduction.cumsum,
    (np.add, "reduce"): reduction.sum,
    (np.multiply, "reduce"): reduction.prod,
    (np.maximum, "reduce"): reduction.max,
    (np.minimum, "reduce"): reduction.min,
}
