"""The shapes of a model's inputs, from its file, --shape, --dim and the arrays given so far."""

import math
import re
from collections.abc import Sequence

from tentacl.graph import limits
from tentacl.graph.network import DeclaredShape
from tentacl.importers.replay import Declared


class UnknownSize(ValueError):
    """An input has to be made up, but its shape is not known."""


def shape_text(shape: DeclaredShape | None) -> str:
    if shape is None:
        return "(any shape)"
    return f"({', '.join('?' if size is None else str(size) for size in shape)})"


def listing(ports: Sequence[Declared]) -> str:
    listed = ", ".join(f"{port.name!r}: {port.dtype} {shape_text(port.shape)}" for port in ports)
    return f"the model takes {listed or 'no inputs'}"


def _fits(shape: tuple[int, ...], wanted: DeclaredShape) -> bool:
    pairs = zip(shape, wanted, strict=False)
    return len(shape) == len(wanted) and all(a == b for a, b in pairs if isinstance(b, int))


class Shapes:
    def __init__(
        self, ports: Sequence[Declared], shapes: Sequence[str] | None, dims: Sequence[str] | None
    ) -> None:
        self._ports = ports
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._dims: dict[str, int] = {}
        for text in dims or ():
            self._add_dim(text)
        for text in shapes or ():
            self._add_shape(text)

    def _add_dim(self, text: str) -> None:
        name, _, size = text.rpartition("=")
        if not size.isdecimal() or not any(name in (port.shape or ()) for port in self._ports):
            raise ValueError(
                f"--dim is {text!r}, but must be a size's name, = and a number; "
                f"{listing(self._ports)}"
            )
        self._dims[name] = int(size)

    def _add_shape(self, text: str) -> None:
        name, _, sizes = text.rpartition("=")
        matches = [port for port in self._ports if name in (port.name, "")]
        parts = re.split("[x,]", sizes) if sizes else []
        if len(matches) != 1 or not all(part.strip().isdecimal() for part in parts):
            raise ValueError(
                f"--shape is {text!r}, but must be an input's name, = and sizes such as 1,3,8,8; "
                f"{listing(self._ports)}"
            )
        self.fix(matches[0], tuple(map(int, parts)))

    def fix(self, port: Declared, shape: tuple[int, ...]) -> None:
        """Settle an input's shape, and so the sizes that other inputs share with it by name."""
        wanted = self._shapes.get(port.name, port.shape)
        if wanted is not None and not _fits(shape, wanted):
            raise ValueError(
                f"input {port.name!r} has shape {shape}, but must be {shape_text(wanted)}"
            )
        self._shapes[port.name] = shape
        for name, size in zip(port.shape or (), shape, strict=False):
            if isinstance(name, str):
                self._dims.setdefault(name, size)

    def partial(self, port: Declared) -> tuple[int | None, ...]:
        """Return an input's shape, with None for each size that nothing has settled."""
        shape = self._shapes.get(port.name, port.shape)
        if shape is None:
            raise UnknownSize(f"input {port.name!r} has no declared shape; give one with --shape")
        return tuple(self._dims.get(size) if isinstance(size, str) else size for size in shape)

    def whole(self, port: Declared) -> tuple[int, ...]:
        """Settle and return an input's shape. A first axis of several is a batch, of one."""
        sizes = list(self.partial(port))
        if len(sizes) > 1 and sizes[0] is None:
            sizes[0] = 1
        shape = tuple(size for size in sizes if size is not None)
        if len(shape) < len(sizes):
            raise UnknownSize(
                f"input {port.name!r} is {shape_text(port.shape)}; "
                "give its dynamic sizes with --shape or --dim"
            )
        # Only its file says that the input is so large.
        limit = limits.CONSTANT_BYTES.base
        is_declared = port.name not in self._shapes and set(port.shape or ()).isdisjoint(self._dims)
        if is_declared and math.prod(shape) * port.dtype.itemsize > limit:
            raise UnknownSize(
                f"input {port.name!r} is {shape_text(shape)}, but the limit for one that is made "
                f"up is {limit:,} bytes; confirm its sizes with --shape"
            )
        self.fix(port, shape)
        return shape
