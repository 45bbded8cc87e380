"""NumPy's ufuncs and functions, on Tensors and networks' values, as calls of tentacl's.

What tentacl lacks runs in NumPy on a Tensor's values. A network's value has none, and raises.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from tentacl._core import native
from tentacl._core.native import Tensor, TensorBase
from tentacl.ops.numpy_equivalents import EQUIVALENTS, FOLDS, Function


def _fits(function: Function, args: Any, kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _attempt(function: Function | None, args: Any, kwargs: Any) -> Any:
    """NotImplemented if there is no function, or it does not have these parameters."""
    if function is None:
        return NotImplemented
    try:
        return function(*args, **kwargs)
    except TypeError:
        if _fits(function, args, kwargs):
            raise
        return NotImplemented


def _in_numpy(function: Function, name: str, args: Any, kwargs: Any) -> Any:
    def on_host(x: Any) -> Any:
        if isinstance(x, list | tuple) or (
            isinstance(x, Sequence) and any(isinstance(y, TensorBase) for y in x)
        ):
            return (tuple if isinstance(x, tuple) else list)(map(on_host, x))
        if not isinstance(x, TensorBase):
            return x
        if not isinstance(x, Tensor):
            options = f" with {', '.join(kwargs)}" if kwargs else ""
            raise TypeError(f"np.{name}{options} cannot be traced; use tentacl's functions")
        array = np.asarray(x)
        if x.device != "cpu":  # It is a copy, so what NumPy wrote to it would be lost.
            array.flags.writeable = False
        return array

    return function(*on_host(args), **{key: on_host(x) for key, x in kwargs.items()})


def _call_function(function: Function, args: Any, kwargs: Any) -> Any:
    result = _attempt(EQUIVALENTS.get(function), args, kwargs)
    if result is NotImplemented:
        return _in_numpy(function, function.__name__, args, kwargs)
    return result


def _call_ufunc(ufunc: np.ufunc, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if method == "at" and isinstance(args[0], Tensor):  # It would write even to a read-only array.
        values = args[0].numpy()
        _in_numpy(ufunc.at, "at", (values, *args[1:]), {})
        args[0][...] = values
        return None
    options = kwargs | {"out": kwargs["out"][0]} if "out" in kwargs else kwargs
    if method != "__call__":
        result = _attempt(FOLDS.get((ufunc, method)), args, {"axis": 0} | options)
    elif options.keys() <= {"out"} and ufunc in EQUIVALENTS:
        return EQUIVALENTS[ufunc](*args, **options)
    else:
        result = NotImplemented
    if result is NotImplemented:
        name = f"{ufunc.__name__}.{method}".removesuffix(".__call__")
        return _in_numpy(getattr(ufunc, method), name, args, kwargs)
    return result


def install() -> None:
    native.set_numpy_handlers(_call_ufunc, _call_function)
