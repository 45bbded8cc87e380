"""Time whole models on a GPU, arrays in and out, beside PyTorch compiled inside a CUDA graph.

Each case has a process, so that they compile together. They are then timed one at a time.
"""

import multiprocessing
import os
import statistics
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch

import tentacl as tc
import torch_zoo
from harness import Runner, set_up, side_by_side

# Against the CPU at float32. Random weights magnify rounding errors about a hundred times.
TOLERANCES = {"float32": 1e-3, "float16": 0.1}


def graphed(module: Any, x: np.ndarray, precision: str) -> Callable[[], np.ndarray]:
    """It takes and returns the same dtypes as tentacl, and converts them on the GPU."""
    dtype, layout = getattr(torch, precision), torch.channels_last
    module = module.to("cuda", dtype, memory_format=layout)

    def forward(x: Any) -> Any:
        return module(x.to(dtype, memory_format=layout) if x.ndim == 4 else x).float()

    compiled = torch.compile(forward, options={"freezing": True})
    given, graph, stream = torch.from_numpy(x).cuda(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            compiled(given)
    with torch.cuda.graph(graph, stream=stream):
        result = compiled(given)

    def run() -> np.ndarray:
        given.copy_(torch.from_numpy(x))
        graph.replay()
        return np.asarray(result.cpu())

    return run


class Case(NamedTuple):
    name: str
    batch: int
    precision: str
    portable: bool = False  # Its peer is that of the case without this.


def runners_for(case: Case) -> list[Runner]:
    name, batch, precision, portable = case
    module, x = torch_zoo.build(name), torch_zoo.sample(name, batch)
    with torch.no_grad():
        expected, file = module(torch.from_numpy(x[:1])).numpy(), torch_zoo.exported(module, x)
    calls: dict[str, Callable[[], Any]] = {
        "tentacl": partial(tc.load(file, device="gpu", precision=precision), x)
    }
    if not portable:
        calls["torch"] = graphed(module, x, precision)
    for library, call in calls.items():
        error = np.linalg.norm(call()[:1] - expected) / np.linalg.norm(expected)
        assert error < TOLERANCES[precision], f"{library} is off by {error} on {name}"
    return [Runner(library, call) for library, call in calls.items()]


def measure(ready: Any, turn: Any, case: Case) -> dict[str, float]:
    """Return each library's median seconds."""
    warnings.simplefilter("ignore")
    os.environ["TENTACL_OPENCL_PORTABLE"] = str(int(case.portable))
    set_up("gpu", None)
    torch.set_num_threads(1)
    try:
        runners = runners_for(case)
    finally:
        ready.wait()
    with turn:
        return side_by_side(runners)


def compare() -> None:
    cases = [
        Case(name, batch, precision, portable)
        for precision, portable in (("float32", False), ("float32", True), ("float16", False))
        for name, batch in product(torch_zoo.MODELS, (1, 32))
    ]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        results = list(
            pool.map(partial(measure, manager.Barrier(len(cases)), manager.Lock()), cases)
        )
    ratios: dict[str, list[float]] = {}
    seconds = dict(zip(cases, results, strict=True))
    for case in cases:
        mine, theirs = seconds[case]["tentacl"], seconds[case._replace(portable=False)]["torch"]
        group = case.precision + ", portable" * case.portable
        ratios.setdefault(group, []).append(theirs / mine)
        times = f"{mine * 1e3:7.3f} ms  PyTorch {theirs * 1e3:7.3f} ms {theirs / mine:5.2f}x"
        print(f"{case.name:<12} batch {case.batch:<3}{group:<18}{times}")
    for group, values in ratios.items():
        print(f"{group}: {statistics.geometric_mean(values):.2f}x, at worst {min(values):.2f}x")
