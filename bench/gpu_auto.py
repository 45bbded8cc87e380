"""How near device="auto" comes to the faster of the GPU and the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tentacl as tc
from harness import Runner, side_by_side
from listed_models import listed_models

DEVICES = ("cpu", "gpu", "auto")


def cases(folder: Path | None) -> Iterator[tuple[str, list[Callable[[], Any]]]]:
    for path, feeds in listed_models(folder):
        yield path.name, [partial(tc.load(path, device=each).run, feeds) for each in DEVICES]
    normal = partial(np.random.default_rng(0).standard_normal, dtype="float32")
    for side in (32, 128, 512, 1024, 2048, 4096):
        a, b = normal((2, side, side))
        image, weight = normal((1, side // 8, side // 8, 64)), normal((64, 3, 3, 64))
        for name, operands in [
            ("add", (a, b)),
            ("softmax", (a,)),
            ("matmul", (a, b)),
            ("conv2d", (image, weight)),
        ]:
            calls = [partial(getattr(tc, name), *operands, device=each) for each in DEVICES]
            yield f"{name} {operands[0].shape}", list(calls)


def compare(folder: Path | None) -> None:
    for name, calls in cases(folder):
        cpu, gpu, auto = side_by_side(list(map(Runner, DEVICES, calls))).values()
        times = f"CPU {cpu * 1e3:8.3f} ms  GPU {gpu * 1e3:8.3f} ms  auto {auto * 1e3:8.3f} ms"
        print(f"{name:<36} {times} {auto / min(cpu, gpu):5.2f}x", flush=True)
