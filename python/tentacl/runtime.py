"""Waiting for devices, and their memory."""

from typing import NamedTuple

from tentacl._core.imports import importing
from tentacl._core.native import Scheduler, devices_in_use
from tentacl._core.types import DeviceLike


class MemoryStats(NamedTuple):
    """The bytes that tensors and large results hold, and those kept for reuse.

    >>> tc.memory_stats("cpu")._fields
    ('live_bytes', 'pooled_bytes')
    """

    live_bytes: int
    pooled_bytes: int


def _schedulers(device: DeviceLike) -> list[Scheduler]:
    return [Scheduler.get(each) for each in (devices_in_use() if device is None else [device])]


def synchronize(device: DeviceLike = None) -> None:
    """Wait for the work queued on a device; by default, on every device in use.

    >>> tc.synchronize()
    """
    for scheduler in _schedulers(device):
        scheduler.sync()


def memory_stats(device: DeviceLike = None) -> MemoryStats:
    """Return a device's memory figures; by default, the sums over every device in use.

    >>> t = tc.zeros(1024, device="cpu")
    >>> tc.memory_stats("cpu").live_bytes >= t.nbytes
    True
    """
    stats = [scheduler.memory_stats() for scheduler in _schedulers(device)]
    return MemoryStats(*map(sum, zip(*stats, strict=True)))


def empty_cache(device: DeviceLike = None) -> None:
    """Give back the memory that a device keeps for reuse; by default, every device in use.

    All plans are dropped too, so each model packs its weights again in its next call.

    >>> tc.empty_cache()
    >>> tc.memory_stats().pooled_bytes
    0
    """
    with importing:
        from tentacl.graph.stage import forget_all_plans

    forget_all_plans()
    for scheduler in _schedulers(device):
        scheduler.empty_cache()
