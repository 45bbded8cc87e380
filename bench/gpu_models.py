"""Time whole models on a GPU, arrays in and out, beside PyTorch compiled inside a CUDA graph.

Each case has a process, so that they compile together. They are then timed one at a time.
"""

import multiprocessing
import statistics
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

import tentacl as tc
import torch_zoo
from harness import Runner, portable_kernels, set_up, side_by_side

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


def runners_for(name: str, batch: int, precision: str) -> list[Runner]:
    module, x = torch_zoo.build(name), torch_zoo.sample(name, batch)
    with torch.no_grad():
        expected, file = module(torch.from_numpy(x[:1])).numpy(), torch_zoo.exported(module, x)
    calls: dict[str, Callable[[], Any]] = {}
    for library in ["tentacl", "portable"] if precision == "float32" else ["tentacl"]:
        with portable_kernels(library == "portable"):
            calls[library] = partial(tc.load(file, device="gpu", precision=precision), x)
            calls[library]()
    calls["torch"] = graphed(module, x, precision)
    for library, call in calls.items():
        error = np.linalg.norm(call()[:1] - expected) / np.linalg.norm(expected)
        assert error < TOLERANCES[precision], f"{library} is off by {error} on {name}"
    return [Runner(library, call) for library, call in calls.items()]


def measure(ready: Any, turn: Any, case: tuple[str, int, str]) -> dict[str, float]:
    """Return each library's median seconds."""
    warnings.simplefilter("ignore")
    set_up("gpu", None)
    torch.set_num_threads(1)
    try:
        runners = runners_for(*case)
    finally:
        ready.wait()
    with turn:
        return side_by_side(runners)


def compare() -> None:
    cases = [
        (name, batch, precision)
        for precision, name, batch in product(TOLERANCES, torch_zoo.MODELS, (1, 32))
    ]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        results = list(
            pool.map(partial(measure, manager.Barrier(len(cases)), manager.Lock()), cases)
        )
    ratios: dict[str, list[float]] = {}
    for (name, batch, precision), seconds in zip(cases, results, strict=True):
        theirs = seconds.pop("torch")
        line = f"{name:<12} batch {batch:<3}{precision}  PyTorch {theirs * 1e3:7.3f} ms"
        for library, mine in seconds.items():
            ratios.setdefault(f"{library}, {precision}", []).append(theirs / mine)
            line += f"  {library} {mine * 1e3:6.3f} ms {theirs / mine:5.2f}x"
        print(line)
    for group, values in ratios.items():
        print(f"{group}: {statistics.geometric_mean(values):.2f}x, at worst {min(values):.2f}x")
