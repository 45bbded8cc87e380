"""Binds a workload to a library and a device, ready to be timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import tentacl as tc
from workloads import WORKLOADS, Workload

# Longer than any library's workers spin, so that they do not take a core from the next one.
SETTLE_SECONDS = {"tentacl": 0.001, "torch": 0.03, "numpy": 0.2}


@dataclass(frozen=True)
class Runner:
    library: str
    call: Callable[[], Any]
    wait: Callable[[], None]

    def result(self) -> np.ndarray:
        value = self.call()
        return np.asarray(value.cpu() if isinstance(value, torch.Tensor) else value)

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
        time.sleep(SETTLE_SECONDS[self.library])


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
    return [workload for workload in WORKLOADS if device != "cpu" or not workload.gpu_only]


def libraries_for(workload: Workload, device: str) -> list[str]:
    if device == "cpu":
        return list(workload.calls)
    return ["tentacl", *["torch"] * torch.cuda.is_available()]


def bind(workload: Workload, library: str, device: str) -> Runner:
    """On the CPU, arrays go in and out. On any other device, the operands are already there."""
    arrays: list[Any] = workload.arrays()
    function = workload.calls[library]
    if library == "torch":
        tensors = [torch.from_numpy(x).to("cpu" if device == "cpu" else "cuda") for x in arrays]
        wait = torch.cpu.synchronize if device == "cpu" else torch.cuda.synchronize
        return Runner(library, partial(function, *tensors), wait)
    if library == "numpy":
        return Runner(library, partial(function, *arrays), lambda: None)
    if device != "cpu":
        arrays = [tc.asarray(x, device=device) for x in arrays]
    return Runner(library, partial(function, *arrays, device=device), tc.Scheduler.get(device).sync)
