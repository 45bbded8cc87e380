"""Print the polynomial coefficients of csrc/cpu/kernels/vector_math.h, lowest degree first."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]
Function = Callable[[Samples], Samples]

erf: Function = np.vectorize(math.erf)
erfc: Function = np.vectorize(math.erfc)


def fit(target: Function, weight: Function, low: float, high: float, terms: int) -> Samples:
    """Minimise the largest weighted error, by Lawson's reweighted least squares."""
    x = (low + high) / 2 + (high - low) / 2 * np.polynomial.chebyshev.chebpts1(400)
    basis = np.vander(x, terms, increasing=True) * weight(x)[:, None]
    values = target(x) * weight(x)
    emphasis = np.ones_like(x)
    for _ in range(300):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], values * root)[0]
        emphasis *= np.abs(basis @ coefficients - values)
        emphasis /= emphasis.sum()
    return coefficients.astype(np.float64)


HALF_LN2 = math.log(2) / 2
# Each weight turns the polynomial's error into the function's relative error.
FITS: dict[str, tuple[Function, Function, float, float, int]] = {
    "exp": (lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.exp(r), -HALF_LN2, HALF_LN2, 5),
    "log": (lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f), -0.293, 0.4143, 8),
    "tanh": (lambda s: (np.tanh(s**0.5) / s**0.5 - 1) / s, lambda s: s, 0, 0.625**2, 5),
    "erf": (lambda s: erf(s**0.5) / s**0.5 - 1, np.ones_like, 0, 1, 7),
    "gelu": (
        lambda a: np.log(erfc(a / 2**0.5)) / a,
        lambda a: a * erfc(a / 2**0.5) * np.maximum(a, 1),
        0,
        6,
        7,
    ),
    "erfc": (lambda t: np.log(erfc(t + 1)), lambda t: erfc(t + 1), 0, 3, 7),
}

if __name__ == "__main__":
    for name, problem in FITS.items():
        print(name, ", ".join(f"{np.float32(value)!s}f" for value in fit(*problem)))
