"""Sizes that are known only when a network runs, and arithmetic on them."""

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any
from weakref import WeakValueDictionary

_serials = itertools.count()
_interned: "WeakValueDictionary[object, Dim]" = WeakValueDictionary()
_reader: "ContextVar[Callable[[Dim], Any] | None]" = ContextVar("reader", default=None)
_BYSTANDERS = {*sys.stdlib_module_names, "numpy"}


@contextmanager
def reading_dims(reader: "Callable[[Dim], Any]") -> Iterator[None]:
    """Let Python read Dims as numbers, which come from this function."""
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


def _note_inspection(dim: "Dim") -> None:
    """Count it as read if the user's code hashes it, prints it, or asks for its type.

    Each of those would else give another answer than a number does, and no error.
    """
    if (reader := _reader.get()) is None:
        return
    frame: Any = sys._getframe(2)
    if frame.f_globals.get("__name__") == "weakref":
        return  # `_interned` is dropping an entry, wherever the collector happens to run.
    while (package := frame.f_globals.get("__name__", "").partition(".")[0]) in _BYSTANDERS:
        frame = frame.f_back or frame
        if frame.f_back is None:
            break
    if package != "tentacl":
        reader(dim)


def _operator(function: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Dim", other: object) -> Any:
        if not isinstance(other, Dim | Real):
            return NotImplemented
        number = int(other) if isinstance(other, Integral) else other
        return function(number, self) if reflected else function(self, number)

    return method


def _deferred(function: Callable[..., Any], *, keeps_integers: bool = False) -> Callable[..., Any]:
    return lambda *args: derive(
        function, *args, integral=keeps_integers and all(map(_is_integral, args))
    )


def _comparison(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b: derive(function, a, b)


def _is_integral(x: object) -> bool:
    return x.integral if isinstance(x, Dim) else isinstance(x, int)


def _sum(*terms: int) -> int:
    return sum(terms)


def _product(*factors: int) -> int:
    return math.prod(factors)


def _parts(x: "Size", function: Callable[..., int], neutral: int) -> tuple[int, list["Dim"]]:
    """The number and the Dims that x is the sum, or the product, of."""
    if isinstance(x, int):
        return x, []
    return (x.args[0], list(x.args[1:])) if x.function is function else (neutral, [x])


def _joined(function: Callable[..., int], neutral: int, number: int, dims: list["Dim"]) -> "Size":
    if not dims or (function is _product and number == 0):
        return number
    if len(dims) == 1 and number == neutral:
        return dims[0]
    size: Size = derive(function, number, *sorted(dims, key=lambda dim: dim.serial))
    return size


def _normalised(
    plain: Callable[..., Any], function: Callable[..., int], neutral: int
) -> Callable[..., Any]:
    """Sums and products have one form, so that equal sizes are often the same object."""

    def combine(a: Any, b: Any) -> Any:
        if not (_is_integral(a) and _is_integral(b)):
            return derive(plain, a, b, integral=False)
        (m, left), (n, right) = _parts(a, function, neutral), _parts(b, function, neutral)
        if len(left) + len(right) > 16:  # Repeated squaring would double the form each time.
            return derive(plain, a, b)
        return _joined(function, neutral, function(m, n), left + right)

    return combine


_add, _multiply = _normalised(operator.add, _sum, 0), _normalised(operator.mul, _product, 1)


def _floor_divide(a: Any, b: Any) -> Any:
    if not (_is_integral(a) and _is_integral(b)):
        return derive(operator.floordiv, a, b, integral=False)
    (m, factors), (n, divisors) = _parts(a, _product, 1), _parts(b, _product, 1)
    for divisor in divisors:
        position = next((i for i, factor in enumerate(factors) if factor is divisor), None)
        if position is None:
            return derive(operator.floordiv, a, b)
        del factors[position]
    if m % n:
        return derive(operator.floordiv, _joined(_product, 1, m, factors), n)
    return _joined(_product, 1, m // n, factors)


class Dim:
    """A dynamic dimension of a network's input, or a number computed from some.

    It takes part in Python's arithmetic, and can stand in a shape, an index, a parameter or for a
    scalar operand. Python cannot branch on it.
    """

    __slots__ = ("__weakref__", "args", "function", "inputs", "integral", "name", "serial")
    __array_ufunc__ = None

    def __init__(self, name: str = "?") -> None:
        self.name, self.serial, self.integral = name, next(_serials), True
        self.function: Callable[..., Any] | None = None
        self.args: tuple[Any, ...] = ()
        self.inputs: tuple[Dim, ...] = ()  # The Dims among those.

    __add__ = __radd__ = _operator(_add)
    __mul__ = __rmul__ = _operator(_multiply)
    __sub__ = _operator(lambda a, b: a + -b)
    __rsub__ = _operator(lambda a, b: b + -a)
    __floordiv__ = _operator(_floor_divide)
    __rfloordiv__ = _operator(_floor_divide, reflected=True)
    __mod__ = _operator(_deferred(operator.mod, keeps_integers=True))
    __rmod__ = _operator(_deferred(operator.mod, keeps_integers=True), reflected=True)
    __truediv__ = _operator(_deferred(operator.truediv))
    __rtruediv__ = _operator(_deferred(operator.truediv), reflected=True)
    __and__ = __rand__ = _operator(_deferred(operator.and_, keeps_integers=True))
    __lt__ = _operator(_comparison(operator.lt))
    __le__ = _operator(_comparison(operator.le))
    __gt__ = _operator(_comparison(operator.gt))
    __ge__ = _operator(_comparison(operator.ge))
    __eq__ = _operator(lambda a, b: a is b or _comparison(operator.eq)(a, b))
    __ne__ = _operator(lambda a, b: a is not b and _comparison(operator.ne)(a, b))

    def __hash__(self) -> int:
        if _reader.get() is not None:  # Spares a call, as binding a plan hashes many.
            _note_inspection(self)
        return id(self) >> 4

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        _note_inspection(self)
        return Dim

    def __neg__(self) -> Any:
        return _multiply(self, -1)

    def __pow__(self, exponent: float) -> Any:
        whole = self.integral and isinstance(exponent, int) and exponent >= 0
        return derive(operator.pow, self, exponent, integral=whole)

    def __floor__(self) -> Any:
        return derive(math.floor, self)

    def __ceil__(self) -> Any:
        return derive(math.ceil, self)

    def _number(self) -> Any:
        if reader := _reader.get():
            return reader(self)
        raise TypeError(
            f"the size {self!r} is dynamic, so Python cannot read it or branch on it; use it in "
            "arithmetic, shapes and indices, or give the network's input a fixed size"
        )

    def __bool__(self) -> bool:
        return bool(self._number())

    def __index__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __tentacl_call__(self, name: str, operands: tuple[Any, ...], *rest: Any) -> Any:
        for operand in operands:
            if hasattr(operand, "__tentacl_call__") and not isinstance(operand, Dim):
                return operand.__tentacl_call__(name, operands, *rest)
        raise TypeError(f"{name}: beside a dynamic size, an array must come from net.constant")

    def __repr__(self) -> str:
        _note_inspection(self)
        return self.name


type Size = int | Dim


def dims_in(structure: object) -> Iterator[Dim]:
    """Yield the Dims in nested tuples."""
    if isinstance(structure, Dim):
        yield structure
    elif isinstance(structure, tuple):
        for item in structure:
            if type(item) is not int:
                yield from dims_in(item)


def derive(function: Callable[..., Any], *args: Any, integral: bool = True) -> Any:
    """Return function(*args), or a Dim for it if there are Dims among the (nested) arguments."""
    if not (inputs := tuple(dict.fromkeys(dims_in(args)))):
        return function(*args)
    key = (function, args, tuple(map(type, args)))
    dim = _interned.get(key)
    if dim is None:
        dim = _interned[key] = Dim()
        dim.function, dim.args, dim.inputs, dim.integral = function, args, inputs, integral
    return dim


class Sizes(dict[Dim, Any]):
    """The values of some Dims. Looking up any that is derived from them computes it."""

    def __missing__(self, wanted: Dim) -> Any:
        pending = [wanted]  # A chain of Dims may be as long as the network.
        while pending:
            dim = pending[-1]
            if dim.function is None:
                raise ValueError(f"the size {dim!r} belongs to another network")
            unknown = [each for each in dim.inputs if each not in self]
            if unknown:
                pending += unknown
            elif pending.pop() not in self:
                self[dim] = dim.function(*self.resolve(dim.args))
        return self[wanted]

    def resolve(self, structure: Any) -> Any:
        """Return nested tuples with each Dim's value in its place."""
        if type(structure) is tuple:
            return tuple([x if type(x) is int else self.resolve(x) for x in structure])
        return self[structure] if type(structure) is Dim else structure


def as_size(value: Any) -> Size:
    return value if isinstance(value, Dim) and value.integral else operator.index(value)


def same(a: object, b: object) -> bool:
    """Whether two sizes, or shapes, are sure to be equal."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a is b or (not isinstance(a, Dim) and not isinstance(b, Dim) and a == b)


def differ(a: Size, b: Size) -> bool:
    """Whether two sizes are sure to be unequal."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def _checked(size: int, holds: bool, message: str) -> int:
    if not holds:
        raise ValueError(message)
    return size


def checked(size: Size, holds: Any, message: str) -> Size:
    """Return the size. If the condition fails, now or when it is known, raise ValueError."""
    result: Size = derive(_checked, size, holds, message)
    return result


def reshaped(shape: Sequence[Size], target: Any) -> tuple[Size, ...]:
    """Return the shape that a reshape asks for, with any -1 worked out."""
    sizes = [as_size(size) for size in (target if hasattr(target, "__iter__") else [target])]
    open_axes = [axis for axis, size in enumerate(sizes) if same(size, -1)]
    total = math.prod(shape)
    rest = math.prod(size for size in sizes if not same(size, -1))
    if len(open_axes) > 1:
        raise ValueError(f"shape {tuple(sizes)} has more than one unknown dimension")
    if open_axes and not same(rest, 0):
        sizes[open_axes[0]] = total // rest
        rest *= sizes[open_axes[0]]
    if differ(total, rest) or any(isinstance(size, int) and size < 0 for size in sizes):
        raise ValueError(f"cannot reshape {tuple(shape)} into {target}")
    return tuple(sizes)
