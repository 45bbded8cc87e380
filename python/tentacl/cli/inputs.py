"""Which argument goes to which of a model's inputs, and data for the inputs that get none."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tentacl.cli.files import Arrays, read_file
from tentacl.cli.images import Colours, image_input
from tentacl.cli.shapes import Shapes, listing
from tentacl.graph.interface import made_up
from tentacl.importers.replay import Declared

type Item = NDArray[Any] | Image.Image | float


def _number(text: str) -> float | None:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return None


def _cast(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats take another float's width, and integers that of another that holds them all."""
    if array.dtype.kind == "f" and "float" in dtype.name:
        with np.errstate(over="ignore"):
            return array.astype(dtype, copy=False)
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        cast = array.astype(dtype, copy=False)
        return cast if np.array_equal(cast, array) else array
    return array


def _filled(port: Declared, shape: tuple[int, ...], number: float) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        value = np.asarray(number).astype(port.dtype)
    if port.dtype.kind in "biu" and value.item() != number:
        raise ValueError(f"input {port.name!r} is {port.dtype}, which cannot hold {number}")
    return np.full(shape, value)


class Inputs:
    """The INPUT arguments of a command line. Those without a name take the free inputs in order."""

    def __init__(self, ports: Sequence[Declared], arguments: Sequence[str] | None) -> None:
        self.paths: list[Path] = []
        self._ports = {port.name: port for port in ports}
        self._listing = listing(ports)
        self._items: dict[str, Item] = {}
        unnamed = [item for argument in arguments or () for item in self._add(argument)]
        free = [name for name in self._ports if name not in self._items]
        if len(unnamed) > len(free):
            raise ValueError(f"got {len(self._items) + len(unnamed)} inputs, but {self._listing}")
        self._items.update(zip(free, unnamed, strict=False))

    def _add(self, argument: str) -> list[Item]:
        """Return those of its items that have no name."""
        name, text = self._split(argument)
        if name is not None and (number := _number(text)) is not None:
            self._give(name, number)
            return []
        self.paths.append(Path(text).expanduser())  # Shells leave the ~ of NAME=~/file.
        content = read_file(self.paths[-1])
        if not isinstance(content, dict):
            items: list[Item] = [content]
        elif name in content:
            items = [content[name]]
        elif name is not None or self._goes_in_order(content):
            items = list(content.values())
        else:
            for key, array in content.items():
                self._give(key, array)
            return []
        if name is None:
            return items
        if len(items) != 1:
            raise ValueError(f"{text} has {len(items)} arrays, and none is named {name!r}")
        self._give(name, items[0])
        return []

    def _split(self, argument: str) -> tuple[str | None, str]:
        """Names and paths may both have an = in them."""
        if "=" not in argument or Path(argument).exists():
            return None, argument
        names = [name for name in self._ports if argument.startswith(f"{name}=")]
        if not names:
            raise ValueError(f"{argument} is no file, and names no input; {self._listing}")
        name = max(names, key=len)
        return name, argument[len(name) + 1 :]

    def _goes_in_order(self, arrays: Arrays) -> bool:
        """Not several arrays with names of their own, which might then be swapped unnoticed."""
        has_no_names = len(arrays) == 1 or all(re.fullmatch(r"arr_\d+", key) for key in arrays)
        return has_no_names and self._ports.keys().isdisjoint(arrays)

    def _give(self, name: str, item: Item) -> None:
        if name in self._items or name not in self._ports:
            problem = "is given twice" if name in self._items else "is unknown"
            raise ValueError(f"input {name!r} {problem}; {self._listing}")
        self._items[name] = item

    def require_all(self) -> None:
        if missing := [name for name in self._ports if name not in self._items]:
            raise ValueError(f"input {missing[0]!r} is missing; {self._listing}")

    def arrays(self, shapes: Shapes, colours: Colours) -> list[NDArray[Any]]:
        """Return every input, in order. One that was not given gets seeded random data."""
        arrays: Arrays = {}
        for name, item in self._items.items():
            port = self._ports[name]
            if isinstance(item, Image.Image):
                item = image_input(item, port, shapes.partial(port), colours)
            if isinstance(item, np.ndarray):
                shapes.fix(port, item.shape)
                arrays[name] = _cast(item, port.dtype)
        rng = np.random.default_rng(0)
        for name, port in self._ports.items():
            if isinstance(number := self._items.get(name), int | float):
                arrays[name] = _filled(port, shapes.whole(port), number)
            elif name not in arrays:
                arrays[name] = made_up(rng, shapes.whole(port), port.dtype)
        return [arrays[name] for name in self._ports]
