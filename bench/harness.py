"""Binds a workload to a library and a device, ready to be timed."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import tentacl as tc
from tentacl._core.native import force_variants
from workloads import WORKLOADS
from workloads.spec import Workload

# Longer than any library's workers spin, so that they do not take a core from the next one.
SETTLE_SECONDS = {"tentacl": 0.001, "torch": 0.03, "numpy": 0.2, "litert": 0.05}


def arrays_in(value: Any) -> list[np.ndarray]:
    """All the data in an operand or a result."""
    if isinstance(value, tc.QTensor):
        return arrays_in(value.values)
    if isinstance(value, tuple | list) or is_dataclass(value):
        parts = vars(value).values() if is_dataclass(value) else value
        return [array for part in parts if part is not None for array in arrays_in(part)]
    return [np.asarray(value.cpu() if isinstance(value, torch.Tensor) else value)]


def converted(value: Any, convert: Callable[[np.ndarray], Any]) -> Any:
    """The same operand, with each array in it converted."""
    if isinstance(value, tc.QTensor):
        return replace(value, values=convert(value.values))
    if is_dataclass(value):
        return replace(
            value, **{name: converted(part, convert) for name, part in vars(value).items()}
        )
    return convert(value) if isinstance(value, np.ndarray) else value


@dataclass(frozen=True)
class Runner:
    library: str
    call: Callable[[], Any]
    wait: Callable[[], None] = lambda: None
    settle_seconds: float | None = None

    def results(self) -> list[np.ndarray]:
        return arrays_in(self.call())

    def run(self, calls: int) -> None:
        call = self.call
        for _ in range(calls):
            call()
        self.wait()

    def seconds_per_call(self, calls: int) -> float:
        start = time.perf_counter()
        self.run(calls)
        return (time.perf_counter() - start) / calls

    def calls_filling(self, seconds: float) -> int:
        self.run(2)
        return max(1, round(seconds / self.seconds_per_call(3)))

    def settle(self) -> None:
        time.sleep(self.settle_seconds or SETTLE_SECONDS[self.library])


def side_by_side(runners: list[Runner], rest_seconds: float = 0.001) -> dict[str, float]:
    """Return each runner's median seconds per call, from rounds in which they take turns."""
    rounds, samples_per_round, sample_seconds = 4, 3, 0.01
    calls = [runner.calls_filling(sample_seconds) for runner in runners]
    samples: dict[str, list[float]] = {runner.library: [] for runner in runners}
    for _ in range(rounds):
        for runner, count in zip(runners, calls, strict=True):
            time.sleep(rest_seconds)
            runner.run(count)
            samples[runner.library] += [
                runner.seconds_per_call(count) for _ in range(samples_per_round)
            ]
    return {name: statistics.median(times) for name, times in samples.items()}


@contextmanager
def portable_kernels(wanted: bool) -> Iterator[None]:
    """As TENTACL_OPENCL_PORTABLE=1 does for a whole process."""
    force_variants(["device.portable"] * wanted)
    yield
    force_variants([])


def set_up(device: str, threads: int | None) -> str:
    """Give every library the same threads and its best settings; describe the machine."""
    threads = threads or tc.get_num_threads()
    tc.set_num_threads(threads)
    torch.set_num_threads(threads)
    threadpool_limits(threads, "blas")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    name = tc.Scheduler.get(device).device.name
    # Shows if OPENBLAS_CORETYPE has held NumPy to a slower kernel than this processor's.
    blas = {
        str(library.get("architecture"))
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    peers = f"NumPy {np.__version__} ({', '.join(blas)}), PyTorch {torch.__version__}"
    return f"{name}, {threads} threads, {peers}"


def workloads_for(device: str) -> list[Workload]:
    return [
        workload
        for workload in WORKLOADS
        if workload.only in (None, "cpu" if device == "cpu" else "gpu")
    ]


def libraries_for(workload: Workload, device: str) -> list[str]:
    if device == "cpu":
        return list(workload.calls)
    return ["tentacl", *["torch"] * (torch.cuda.is_available() and "torch" in workload.calls)]


def bind(workload: Workload, library: str, device: str) -> Runner:
    """On the CPU, arrays go in and out. On any other device, the operands are already there."""
    arrays, function = workload.arguments(), workload.calls[library]
    if library == "torch":
        place = "cpu" if device == "cpu" else "cuda"
        tensors = [converted(x, lambda array: torch.from_numpy(array).to(place)) for x in arrays]
        idle = None if device == "cpu" else SETTLE_SECONDS["tentacl"]
        return Runner(library, partial(function, *tensors), getattr(torch, place).synchronize, idle)
    if library == "numpy":
        # Only its matrix products leave threads spinning.
        idle = "numpy" if workload.flops or "computing" in workload.group else "tentacl"
        return Runner(library, partial(function, *arrays), settle_seconds=SETTLE_SECONDS[idle])
    if library == "litert":
        return Runner(library, function(*arrays, threads=tc.get_num_threads()))
    if device != "cpu":
        arrays = [converted(x, partial(tc.asarray, device=device)) for x in arrays]
    return Runner(library, partial(function, *arrays, device=device), tc.Scheduler.get(device).sync)
