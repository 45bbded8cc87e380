"""Arguments and results that hold arrays in tuples, lists, dicts and dataclasses."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Structure(NamedTuple):
    """A tree without its leaves. It is hashable if all else in the tree is."""

    kind: Any  # A container's type, or one of the two below.
    keys: Any = ()
    children: tuple["Structure", ...] = ()

    def __reduce__(self) -> Any:
        return "LEAF" if self is LEAF else (Structure, tuple(self))


LEAF = Structure("leaf")
_STATIC = "static"


def _items(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, dict):
        return tree
    if type(tree) in (tuple, list):
        return dict(enumerate(tree))
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return dict(zip(tree._fields, tree, strict=True))
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}
    return None


def flatten(tree: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Structure:
    """Append the leaves to a list, and return the rest."""
    if is_leaf(tree):
        leaves.append(tree)
        return LEAF
    items = _items(tree)
    if items is None:
        # 1, 1.0 and True are equal, as are 0.0 and -0.0, but they may trace differently.
        is_inexact = isinstance(tree, float | complex | np.inexact)
        return Structure(_STATIC, (tree, type(tree), is_inexact and repr(tree)))
    children = tuple([flatten(child, is_leaf, leaves) for child in items.values()])
    return Structure(dict if isinstance(tree, dict) else type(tree), tuple(items), children)


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    kind, keys, children = structure
    if structure is LEAF:
        return next(leaves)
    if kind == _STATIC:
        return keys[0]
    items = [unflatten(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    if issubclass(kind, tuple | list):
        return getattr(kind, "_make", kind)(items)
    tree = object.__new__(kind)
    for key, item in zip(keys, items, strict=True):
        object.__setattr__(tree, key, item)
    return tree


def leaf_names(structure: Structure, prefix: str = "") -> Iterator[str]:
    """Yield the path of each leaf, such as "state.0"."""
    if structure is LEAF:
        yield prefix
    for key, child in zip(structure.keys, structure.children, strict=False):
        yield from leaf_names(child, f"{prefix}.{key}" if prefix else str(key))
