"""Single calls on a GPU, beside PyTorch's."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import tentacl as tc
from harness import Runner, portable_kernels, side_by_side

SIDE, CHECKED_ROWS, LARGE = 4096, 256, 1 << 24
RNG = np.random.default_rng(0)


def compare_products() -> None:
    for dtype, portable in (("float32", False), ("float32", True), ("float16", False)):
        a, b = RNG.standard_normal((2, SIDE, SIDE), "float32").astype(dtype)
        exact = a[:CHECKED_ROWS].astype("float64") @ b.astype("float64")
        ours = partial(tc.matmul, *(tc.asarray(x, device="gpu") for x in (a, b)))
        theirs = partial(torch.matmul, *(torch.from_numpy(x).cuda() for x in (a, b)))
        runners = [
            Runner("tentacl", ours, tc.synchronize),
            Runner("torch", theirs, torch.cuda.synchronize),
        ]
        line = f"matmul {SIDE} {dtype}{', portable' * portable}:"
        with portable_kernels(portable):
            # With rests, since a card that is kept at its power limit slows down.
            for runner, seconds in zip(runners, side_by_side(runners, 0.1).values(), strict=True):
                error = np.linalg.norm(runner.results()[0][:CHECKED_ROWS] - exact)
                line += f"  {runner.library} {2 * SIDE**3 / seconds / 1e12:.1f} TFLOP/s,"
                line += f" error {error / np.linalg.norm(exact):.1e}"
        print(line)


def round_trip(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    return np.asarray(function(*(torch.from_numpy(x).cuda() for x in arrays)).cpu())


def host_seconds(call: Callable[[], Any]) -> float:
    """Of one call, in bursts too short to fill the driver's queue."""
    samples = []
    for _ in range(50):
        start = time.perf_counter()
        for _ in range(100):
            call()
        samples.append((time.perf_counter() - start) / 100)
        tc.synchronize()
    return statistics.median(samples)


def compare_calls() -> None:
    a, b = RNG.standard_normal((2, SIDE, LARGE // SIDE), "float32")
    for name, arrays, theirs in [
        ("add", (a, b), torch.add),
        ("exp", (a,), torch.exp),
        ("softmax", (a,), partial(torch.softmax, dim=-1)),
        ("sum", (a,), torch.sum),
    ]:
        calls = (
            partial(getattr(tc, name), *arrays, device="gpu"),
            partial(round_trip, theirs, *arrays),
        )
        np.testing.assert_allclose(calls[0](), calls[1](), rtol=1e-4)
        mine, peer = side_by_side(list(map(Runner, ("tentacl", "torch"), calls))).values()
        times = f"{mine * 1e3:.2f} ms, PyTorch {peer * 1e3:.2f} ms"
        print(f"{name} of 16M, arrays: {times}, {peer / mine:.1f}x")
    x, y = (tc.zeros(64, device="gpu") for _ in range(2))
    for name, operands in (("add", (x, y)), ("relu", (x,))):
        seconds = host_seconds(partial(getattr(tc, name), *operands))
        print(f"{name} of 64, Tensors: {seconds * 1e6:.2f} us of host time")
