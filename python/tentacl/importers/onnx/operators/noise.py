"""Normal noise, as speech models use it. The standard leaves the numbers themselves open."""

import math
import secrets
from typing import Any

import numpy as np

import tentacl as tc
from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.ir import dtype_of
from tentacl.importers.onnx.table import Call, operator


def _scrambled(x: Any) -> Any:
    """MurmurHash3's finaliser, on uint32."""
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13)) * 0xC2B2AE35
    return x ^ (x >> 16)


@operator("RandomNormal")
def normal(
    call: Call, *, shape: Any, dtype: int = 1, mean: float = 0, scale: float = 1, seed: Any = None
) -> Any:
    """Each element hashes its position with a key, which is state, and changes with each run."""
    start = secrets.randbits(32) if seed is None else np.float32(seed).view("uint32")
    if call.replay.is_in_body:
        raise UnsupportedError(
            "noise inside a loop or a branch on computed data is not implemented"
        )
    key = call.replay.network.state(np.array(start, "uint32"))
    call.replay.network.update(key, key + 0x9E3779B9)
    bits = _scrambled(_scrambled(call.replay.arange(math.prod(shape), "uint32")) ^ _scrambled(key))
    first, second = (((x >> 8) + 1) * 2.0**-24 for x in (bits, _scrambled(bits + key + 1)))
    noise = tc.sqrt(tc.log(first) * -2) * tc.cos(second * (2 * math.pi))  # Box and Muller's.
    return (noise * scale + mean).astype(dtype_of(dtype)).reshape(shape)


@operator("RandomNormalLike")
def normal_like(
    call: Call, x: Value, *, dtype: int = 0, mean: float = 0, scale: float = 1, seed: Any = None
) -> Any:
    noise = normal(call, shape=x.shape, mean=mean, scale=scale, seed=seed)
    return noise.astype(dtype_of(dtype) if dtype else x.dtype)
