from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from cases.spec import Array

Function = Callable[..., Any]


@dataclass(frozen=True)
class Made:
    """An operand that a function makes from a random generator."""

    make: Function


@dataclass(frozen=True)
class Workload:
    group: str
    name: str
    operands: list[Any]  # Shapes of float32 arrays, or objects that make(rng) their operand.
    # By library. Each takes that library's operands, and ours a device too. LiteRT's takes ours and
    # a thread count, and returns the function to time.
    calls: dict[str, Function]
    flops: float = 0
    only: str | None = None  # "cpu" or "gpu".
    # For a call that reads only part of its operands: its traffic, in sizes of its result.
    result_traffic: float | None = None

    @property
    def id(self) -> str:
        return f"{self.group}: {self.name}"

    def arguments(self) -> list[Any]:
        return [made(operand, seed) for seed, operand in enumerate(self.operands)]


@lru_cache(maxsize=12)
def made(operand: Any, seed: int) -> Any:
    """Large operands take longer to make than to time, and many workloads share them."""
    return (Array(operand) if isinstance(operand, tuple) else operand).make(
        np.random.default_rng(seed)
    )
