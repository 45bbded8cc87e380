"""How a case describes its operands."""

import zlib
from dataclasses import dataclass

import ml_dtypes  # noqa: F401  (for the dtype "bfloat16")
import numpy as np


@dataclass(frozen=True)
class Array:
    """Seeded random values, and the view of them that the operator gets."""

    shape: tuple
    dtype: str = "float32"
    view: str = ""

    def make(self, rng):
        dtype = np.dtype(self.dtype)
        if dtype.kind in "iu":
            x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, self.shape, dtype, True)
        else:
            x = rng.standard_normal(self.shape)
            x = x + 1j * rng.standard_normal(self.shape) if dtype.kind == "c" else x
            x = np.asarray(x > 0 if dtype.kind == "b" else x).astype(dtype)
        return VIEWS[self.view](x)

    def __repr__(self):
        dtype = "" if self.dtype == "float32" else self.dtype
        return f"{dtype}{self.shape}{self.view}"


@dataclass(frozen=True)
class Indices:
    """Integers from -size (or 0, if unsigned) to size - 1."""

    shape: tuple
    size: int
    dtype: str = "int64"
    view: str = ""

    def make(self, rng):
        low = 0 if self.dtype.startswith("u") else -self.size
        return VIEWS[self.view](rng.integers(low, self.size, self.shape, self.dtype))

    def __repr__(self):
        return f"{self.dtype}{self.shape}<{self.size}{self.view}"


def with_specials(x):
    x.reshape(-1)[[5, x.size // 3, x.size * 2 // 3]] = [np.nan, np.inf, -np.inf]
    return x


VIEWS = {
    "": lambda x: x,
    ".T": lambda x: x.T,
    ".mT": lambda x: x.mT,
    ".flip": np.flip,
    ".every2": lambda x: x[..., ::2],
    ".every3": lambda x: x[..., ::3],
    ".nhwc": lambda x: x.transpose(0, 2, 3, 1),
    ".nchw": lambda x: x.transpose(0, 3, 1, 2),
    ".positive": lambda x: np.abs(x) + x.dtype.type(0.1),
    ".nonzero": lambda x: x | 1,
    ".specials": with_specials,
}


class Case:
    def __init__(self, name, *operands, small=True, **parameters):
        self.name, self.operands, self.parameters, self.small = name, operands, parameters, small

    def arguments(self):
        rng = np.random.default_rng(zlib.crc32(repr(self).encode()))

        def make(operand):
            if isinstance(operand, list):
                return [make(item) for item in operand]
            return operand.make(rng) if hasattr(operand, "make") else operand

        return [make(operand) for operand in self.operands]

    def __repr__(self):
        parts = [*map(repr, self.operands), *(f"{k}={v}" for k, v in self.parameters.items())]
        return f"{self.name}:{','.join(parts)}".replace(" ", "")


def f32(*shape, view=""):
    return Array(shape, view=view)
