"""Matrix products, attention and the Fourier transform."""

import numpy as np

from oracles.elementwise import finish, floating, promoted, widen


def matmul(a, b):
    dtype = promoted(a, b)
    return np.asarray(widen(a, dtype) @ widen(b, dtype)).astype(dtype)


def with_bias(y, operands, bias, activation):
    dtype = promoted(*operands) if bias is None else promoted(*operands, bias)
    y = y(*(widen(x, dtype) for x in operands))
    return finish(y if bias is None else y + widen(bias, dtype), dtype, activation)


def linear(x, weight, bias=None, activation=None):
    return with_bias(lambda x, w: x @ w.T, (x, weight), bias, activation)


def einsum(subscripts, *operands):
    dtype = promoted(*operands)
    return np.asarray(np.einsum(subscripts, *(widen(x, dtype) for x in operands))).astype(dtype)


def scaled_dot_product_attention(query, key, value, attn_mask=None, is_causal=False, scale=None):
    scores = query.astype(float) @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        scores = (
            np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
        )
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    return (np.where(np.isneginf(scores), 0, weights) @ value).astype(query.dtype)


def rfft(x, n=None, axis=-1, norm=None):
    dtype = np.complex128 if floating(x.dtype) == np.float64 else np.complex64
    return np.fft.rfft(x.astype(float), n, axis, norm).astype(dtype)


ORACLES = {f.__name__: f for f in (matmul, linear, einsum, scaled_dot_product_attention, rfft)}
