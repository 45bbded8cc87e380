"""A TFLite file as plain records. Every index in them is in range, and none refers to the file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Quantization(NamedTuple):
    """Numbers, or with an axis, vectors."""

    scale: Any
    zero_point: Any
    axis: int | None


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    signature: tuple[int | None, ...] | None  # None for a dynamic size, or for an unknown rank.
    dtype: np.dtype[Any]
    quantization: Quantization | None = None
    data: NDArray[Any] | None = None  # For a variable, where it starts.
    is_variable: bool = False
    is_resource: bool = False
    unsupported: str | None = None  # Why no operator can use it.

    @property
    def is_quantized(self) -> bool:
        """Wider integers have a scale only for the sake of being a bias."""
        return self.quantization is not None and self.dtype.itemsize <= 2


@dataclass(eq=False)
class Operator:
    kind: str  # A builtin operator's name, or a custom one's.
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    intermediates: list[Tensor]
    options: dict[str, Any]  # By the schema's names. Those that are zero are left out.
    custom_options: bytes
    subgraphs: dict[str, int]  # Those that it runs, by the option's name.
    unsupported: str | None = None


@dataclass(eq=False)
class Subgraph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(eq=False)
class File:
    subgraphs: list[Subgraph]
    signatures: dict[str, Signature]

    def reachable(self, *roots: int, without: str = "") -> list[Subgraph]:
        """Return these subgraphs and all that they run, except through one kind of operator."""
        found, seen = list(dict.fromkeys(roots)), set(roots)
        for index in found:
            for operator in self.subgraphs[index].operators:
                if operator.kind != without:
                    found += set(operator.subgraphs.values()) - seen
                    seen.update(operator.subgraphs.values())
        return [self.subgraphs[index] for index in found]

    def operators(self, root: int) -> Iterator[Operator]:
        """Yield the operators of a subgraph, and of all that it runs."""
        for subgraph in self.reachable(root):
            yield from subgraph.operators
