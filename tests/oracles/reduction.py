"""Reductions, sorting and normalisation."""

import numpy as np

from oracles.elementwise import floating, promoted


def accumulation(function):
    def oracle(x, axis=None, dtype=None, **parameters):
        given = np.dtype(dtype or x.dtype)
        if given.kind != "f" and function is not np.mean:
            return function(x, axis, dtype, **parameters)
        return function(x, axis, np.float64, **parameters).astype(floating(given))

    return oracle


def topk(x, k, axis=-1, largest=True):
    if largest:  # A stable sort of the reversed line, reversed.
        order = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, stable=True), axis)
    else:
        order = x.argsort(axis, stable=True)
    positions = order.take(np.arange(k), axis)
    return np.take_along_axis(x, positions, axis), positions


def in_float64(function):
    def oracle(x, *args, **kwargs):
        arrays = [a for a in (x, *args, *kwargs.values()) if isinstance(a, np.ndarray)]
        return function(x.astype(np.float64), *args, **kwargs).astype(floating(promoted(*arrays)))

    return oracle


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def normalize(x, p=2, axis=1, eps=1e-12):
    return x / np.maximum(np.linalg.norm(x, p, axis, keepdims=True), eps)


def standardized(x, axes, eps):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def affine(x, weight, bias):
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def last_axes(shape):
    return tuple(range(-np.size(shape), 0))


def layer_norm(x, shape, weight=None, bias=None, eps=1e-5):
    return affine(standardized(x, last_axes(shape), eps), weight, bias)


def rms_norm(x, shape, weight=None, eps=2**-23):
    return affine(x / np.sqrt((x * x).mean(last_axes(shape), keepdims=True) + eps), weight, None)


def with_channels_last(function, x, layout):
    axis = 1 if layout == "NCHW" else -1
    return np.moveaxis(function(np.moveaxis(x, axis, -1)), -1, axis)


def group_norm(x, groups, weight=None, bias=None, eps=1e-5, layout="NHWC"):
    def normalized(x):
        rows = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
        return affine(standardized(rows, (1, 3), eps).reshape(x.shape), weight, bias)

    return with_channels_last(normalized, x, layout)


def instance_norm(x, weight=None, bias=None, eps=1e-5, layout="NHWC"):
    return group_norm(x, x.shape[1 if layout == "NCHW" else -1], weight, bias, eps, layout)


def batch_norm(x, mean, variance, weight=None, bias=None, eps=1e-5, layout="NHWC"):
    deviation = np.sqrt(variance.astype(float) + eps)
    return with_channels_last(lambda x: affine((x - mean) / deviation, weight, bias), x, layout)


NORMALIZATIONS = (
    softmax,
    log_softmax,
    normalize,
    layer_norm,
    rms_norm,
    group_norm,
    instance_norm,
    batch_norm,
)
ORACLES = {
    **{name: accumulation(getattr(np, name)) for name in ("sum", "prod", "mean", "cumsum")},
    **{name: getattr(np, name) for name in ("max", "min", "argmax", "argmin", "sort")},
    **{function.__name__: in_float64(function) for function in NORMALIZATIONS},
    "argsort": lambda x, axis=-1: x.argsort(axis, stable=True),
    "topk": topk,
}
