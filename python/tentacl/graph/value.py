"""What stands for a tensor while a network is being built."""

import math
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tentacl._core.dims import Dim, Size, reshaped, same
from tentacl._core.native import TensorBase, as_dtype, call
from tentacl._core.types import DeviceLike
from tentacl.graph import views

if TYPE_CHECKING:
    from tentacl.graph.graph import Graph


class Value(TensorBase):
    """A tensor of a network. It has a shape and a dtype; an operator on it adds a node."""

    __slots__ = ("__weakref__", "_graph", "constant", "dtype", "is_static", "order", "shape")
    __hash__ = object.__hash__

    def __init__(self, graph: "Graph", shape: tuple[Size, ...], dtype: np.dtype[Any]) -> None:
        # With no cycle, a graph's weights are freed as soon as it is dropped.
        self._graph = weakref.ref(graph)
        self.shape, self.dtype = shape, dtype
        self.is_static = Dim not in map(type, shape)
        self.constant: NDArray[Any] | None = None
        # The axes from the outermost in memory to the innermost, unless that is C order.
        self.order: tuple[int, ...] | None = None

    @property
    def graph(self) -> "Graph":
        graph = self._graph()
        if graph is None:
            raise ValueError("the value belongs to a network, or a trace, that is gone")
        return graph

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    @property
    def T(self) -> "Value":
        return self.transpose()

    def transpose(self, *axes: Any) -> "Value":
        order = views.permutation(self.ndim, axes)
        shape = tuple(self.shape[axis] for axis in order)
        return self.graph.view("transpose", self, shape, axes=order)

    def swapaxes(self, first: int, second: int) -> "Value":
        return self.transpose(np.empty(range(self.ndim), bool).swapaxes(first, second).shape)

    def reshape(self, *shape: Any) -> "Value":
        target = reshaped(self.shape, shape[0] if len(shape) == 1 else shape)
        return self.graph.view("reshape", self, target)

    def broadcast_to(self, shape: Any) -> "Value":
        return self.graph.view("broadcast_to", self, views.broadcast(self.shape, shape))

    def __getitem__(self, index: Any) -> "Value":
        ranges, shape = views.indexed(self.shape, index)
        part = self.graph.view("slice", self, tuple(count for _, count, _ in ranges), ranges=ranges)
        return part if same(part.shape, shape) else self.graph.view("reshape", part, shape)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Value":
        result: Value = call("astype", (self,), None, None, {"dtype": as_dtype(dtype)})
        return result

    def copy(self) -> "Value":
        return self.astype(self.dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d value has no len()")
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Value"]:
        return map(self.__getitem__, range(len(self)))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(
            "a traced value cannot be assigned to; use tentacl.where, scatter_nd or concatenate"
        )

    def _no_data(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"{self!r} is traced: it has no data until the model runs, so Python control flow and "
            "NumPy cannot read it; use tentacl.where and tentacl's other functions"
        )

    __bool__ = __int__ = __float__ = __index__ = __array__ = __contains__ = _no_data
    item = numpy = tolist = _no_data

    def __tentacl_call__(
        self,
        name: str,
        operands: tuple[Any, ...],
        out: Any,
        device: DeviceLike,
        parameters: dict[str, Any],
    ) -> Any:
        for operand in operands:
            # A QTensor first turns the call into one on its fields.
            if hasattr(operand, "__tentacl_call__") and not isinstance(operand, Value | Dim):
                return operand.__tentacl_call__(name, operands, out, device, parameters)
        return self.graph.trace(name, operands, out, device, parameters)

    def __repr__(self) -> str:
        return f"Value(shape={self.shape}, dtype={self.dtype})"
