"""Measure the worst error of each float32 function, in units in the last place, against float64.

By default it tries every float32. Functions of two arguments get as many random pairs.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tentacl as tc

Array = NDArray[Any]
CHUNK = 1 << 20


def erf(x: Array) -> Array:
    """NumPy has none. Only where it is neither linear nor 1 in float64 is the C library asked."""
    result: Array = np.where(np.abs(x) < 1e-8, x * 2 / math.sqrt(math.pi), np.sign(x))
    curved = (np.abs(x) >= 1e-8) & (np.abs(x) < 6)
    result[curved] = np.fromiter(map(math.erf, x[curved].tolist()), float)
    return result


REFERENCES: dict[str, Callable[..., Array]] = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "erf": erf,
    "divide": np.divide,
    "power": np.power,
}


def operands(name: str, first: int, step: int) -> Iterator[Array]:
    x = (
        np.arange(first, min(first + CHUNK * step, 1 << 32), step)
        .astype(np.uint32)
        .view(np.float32)
    )
    yield x
    rng = np.random.default_rng(first)
    if name == "divide":
        yield rng.integers(0, 1 << 32, x.size, np.uint32).view(np.float32)
    if (
        name == "power"
    ):  # Exponents that spread the results over the whole range; whole ones if x < 0.
        y = rng.uniform(-150, 129, x.size) / np.log2(np.abs(x))
        yield np.where(x < 0, np.round(y), y).astype(np.float32)


def chunk_error(name: str, device: str, step: int, first: int) -> float:
    with np.errstate(all="ignore"):
        given = list(operands(name, first, step))
        result = getattr(tc, name)(*given, device=device)
        exact = REFERENCES[name](*(x.astype(np.float64) for x in given))
        nearest = exact.astype(np.float32)
        # Infinity counts as the float after the greatest.
        distance = np.abs(
            np.clip(result.astype(np.float64), -(2.0**128), 2.0**128)
            - np.clip(exact, -(2.0**128), 2.0**128)
        )
        error = distance / np.spacing(np.minimum(np.abs(nearest), np.float32(2.0**127)))
        error[np.isnan(result) != np.isnan(exact)] = np.inf
        return float(np.nanmax(error, initial=0))


def worst_error(name: str, device: str, step: int = 1) -> float:
    """Over every `step`th bit pattern."""
    with ThreadPoolExecutor(tc.get_num_threads()) as pool:
        return max(
            pool.map(partial(chunk_error, name, device, step), range(0, 1 << 32, CHUNK * step))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(REFERENCES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--step", type=int, default=1)
    arguments = parser.parse_args()
    print(tc.Scheduler.get(arguments.device).device.name)
    for name in arguments.names:
        print(f"{name:12}{worst_error(name, arguments.device, arguments.step):6.2f}", flush=True)


if __name__ == "__main__":
    main()
