from collections.abc import Callable
from dataclasses import dataclass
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
    # By library. Each takes that library's operands, and ours a device too. LiteRT's takes ours and a
    # thread count, and returns the function to time.
    calls: dict[str, Function]
    flops: float = 0
    only: str | None = None  # "cpu" or "gpu".
    # For a call that reads only part of its operands: its traffic, in sizes of its result.
    result_traffic: float | None = None

    @property
    def id(self) -> str:
        return f"{self.group}: {self.name}"

    def arguments(self) -> list[Any]:
        rng = np.random.default_rng(0)
        return [(Array(x) if isinstance(x, tuple) else x).make(rng) for x in self.operands]
