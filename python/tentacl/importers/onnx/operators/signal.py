"""Fourier transforms, as products with a matrix of their waves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tentacl as tc
from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.table import Call, like, operator, widened

MAX_LENGTH = 4096


def _matrix(length: int, inputs: int, parts: int, inverse: bool, onesided: bool) -> NDArray[Any]:
    """(inputs, parts) by (outputs, 2), where an input has one part if it is real."""
    basis = np.eye(inputs)[:, None] * np.array([1, 1j])[:parts, None]
    if inverse and onesided:
        return np.fft.irfft(basis, length)[..., None]
    waves = (np.fft.ifft if inverse else np.fft.fft)(basis, length)
    waves = waves[..., : length // 2 + 1] if onesided else waves
    return np.stack([waves.real, waves.imag], -1)


def _transform(call: Call, x: Value, length: int, inverse: bool, onesided: bool) -> Value:
    """Along the axis before the last, which holds the parts."""
    if length > MAX_LENGTH:
        raise UnsupportedError(f"the length is {length}, but the limit is {MAX_LENGTH}")
    if length < 1 or int(x.shape[-1]) not in (1, 2):
        raise ValueError(f"a signal of {x.shape} has no transform of length {length}")
    x = x[..., :length, :]
    call.replay.graph.constant_budget.spend(int(x.shape[-2]) * int(x.shape[-1]) * length * 8)
    matrix = _matrix(length, int(x.shape[-2]), int(x.shape[-1]), inverse, onesided)
    weight = call.replay.constant(matrix.reshape(-1, matrix[0, 0].size), widened(x).dtype)
    y = widened(x).reshape(*x.shape[:-2], weight.shape[0]) @ weight
    return like(x, y.reshape(*x.shape[:-2], *matrix.shape[2:]))


@operator("DFT")
def fourier(
    call: Call,
    x: Value,
    length: Any = None,
    given: Any = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Value:
    (axis,) = call.axes([axis if call.opset < 20 else -2] if given is None else given, x.ndim)
    own = 2 * (int(x.shape[axis]) - 1) if inverse and onesided else int(x.shape[axis])
    count = own if length is None else call.replay.known(length, "dft_length").item()
    y = _transform(call, x.swapaxes(axis, -2), count, bool(inverse), bool(onesided))
    return y.swapaxes(axis, -2)


@operator("STFT")
def short_time_fourier(
    call: Call, x: Value, step: Value, window: Any = None, length: Any = None, *, onesided: int = 1
) -> Value:
    x = x[..., None] if x.ndim == 2 else x
    count = (
        int(window.shape[0]) if length is None else call.replay.known(length, "frame_length").item()
    )
    hop = call.size(step)
    starts = call.replay.arange((x.shape[1] - count) // hop + 1) * hop
    frames = tc.take(x, starts[:, None] + call.replay.arange(count), 1)
    frames = frames if window is None else frames * window[:, None]
    return _transform(call, frames, count, False, bool(onesided))
