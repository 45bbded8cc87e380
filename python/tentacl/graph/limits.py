"""All that a model file may ask for. docs/reliability.md has the same table.

Most limits grow with the data that really came with the request: a large model or a large input
needs much, while a few bytes of declarations must not.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tentacl._core.errors import ModelError


class Scale(NamedTuple):
    """The bytes of a file's weights, and of a call's inputs."""

    weights: int = 0
    inputs: int = 0


_NO_DATA = Scale()


@dataclass
class Limit:
    what: str
    base: int
    per_weight_byte: int = 0
    per_input_byte: int = 0

    def at(self, scale: Scale) -> int:
        return self.base + self.per_weight_byte * scale.weights + self.per_input_byte * scale.inputs

    def check(self, amount: float, scale: Scale = _NO_DATA) -> None:
        if amount > (most := self.at(scale)):
            shown = f"{int(amount):,}" if amount < 1 << 64 else "over 2^64"
            raise ModelError(f"the model asks for {shown} {self.what}, but the limit is {most:,}")


@dataclass
class Budget:
    """A limit on a running total."""

    limit: Limit
    scale: Scale = _NO_DATA
    spent: float = 0

    def expect(self, amount: float) -> None:
        """Refuse now what would be refused by the time that this much more is spent."""
        self.limit.check(self.spent + amount, self.scale)

    def spend(self, amount: float) -> None:
        self.expect(amount)
        self.spent += amount


RANK = Limit("dimensions in a tensor", 12)  # The core's kMaxRank.
NODES = Limit("nodes", 500_000)
NESTING = Limit("levels of nested subgraphs and functions", 32)
LIST = Limit("items in a list", 1 << 14)
TRIPS = Limit("loop trips", 1 << 13, 1, 1)
SEQUENCE_TRIPS = Limit("trips of a loop over a sequence", 1 << 12)
STEPS = Limit("steps inside layers", 1 << 20, 1, 4)
# Any number of references may lead to the same bytes, so a small file can describe a huge one.
TABLE_BYTES = Limit("bytes of tables", 1 << 16, 8)
BUFFER_BYTES = Limit("bytes of buffers and external data", 1 << 27, 32)
INPUT_BYTES = Limit("bytes of inputs", 32 << 30)
# Unpacking int4 to int8 and then to float32 takes 10 bytes for each.
CONSTANT_BYTES = Limit("bytes of constants", 1 << 30, 32, 32)
LIVE_BYTES = Limit("bytes of tensors at one time", 4 << 30, 32, 1 << 10)
FOLDING_WORK = Limit("operations on constants", 1 << 34, 1 << 10, 1 << 10)
WORK = Limit("operations in one node", 1 << 40, 1 << 16, 1 << 20)
