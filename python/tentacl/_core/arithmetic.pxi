cpdef compare(str name, a, b, out, device):
    """As in NumPy, an integer that the other operand's dtype cannot hold is still compared."""
    try:
        return call(name, (a, b), out, device)
    except OverflowError:
        wide = tuple([np.asarray(x) if isinstance(x, (int, np.integer)) else x for x in (a, b)])
        return call(name, wide, out, device)


cpdef raise_to(a, b, out, device, activation):
    """The exponents that have a quicker way are named as a parameter too."""
    known = b if isinstance(b, (int, float)) and b in (-1, 0.5, 2, 3) else None
    return call("power", (a, b), out, device, {"exponent": known, "activation": activation})


cdef object ufunc_handler, function_handler


def set_numpy_handlers(for_ufuncs, for_functions):
    """They take the calls of NumPy's that have a Tensor or a network's value as an argument."""
    global ufunc_handler, function_handler
    ufunc_handler, function_handler = for_ufuncs, for_functions


cdef class TensorBase:
    """What Tensors and networks' values share: Python's and NumPy's operators, as tentacl's."""

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return ufunc_handler(ufunc, method, inputs, kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return function_handler(function, args, kwargs)

    def sum(self, *args, **kwargs):
        """As np.sum."""
        return np.sum(self, *args, **kwargs)

    def prod(self, *args, **kwargs):
        """As np.prod."""
        return np.prod(self, *args, **kwargs)

    def mean(self, *args, **kwargs):
        """As np.mean."""
        return np.mean(self, *args, **kwargs)

    def var(self, *args, **kwargs):
        """As np.var."""
        return np.var(self, *args, **kwargs)

    def std(self, *args, **kwargs):
        """As np.std."""
        return np.std(self, *args, **kwargs)

    def max(self, *args, **kwargs):
        """As np.max."""
        return np.max(self, *args, **kwargs)

    def min(self, *args, **kwargs):
        """As np.min."""
        return np.min(self, *args, **kwargs)

    def argmax(self, *args, **kwargs):
        """As np.argmax."""
        return np.argmax(self, *args, **kwargs)

    def argmin(self, *args, **kwargs):
        """As np.argmin."""
        return np.argmin(self, *args, **kwargs)

    def cumsum(self, *args, **kwargs):
        """As np.cumsum."""
        return np.cumsum(self, *args, **kwargs)

    def clip(self, *args, **kwargs):
        """As np.clip."""
        return np.clip(self, *args, **kwargs)

    def round(self, *args, **kwargs):
        """As np.round."""
        return np.round(self, *args, **kwargs)

    def squeeze(self, *args, **kwargs):
        """As np.squeeze."""
        return np.squeeze(self, *args, **kwargs)

    def ravel(self, *args, **kwargs):
        """As np.ravel."""
        return np.ravel(self, *args, **kwargs)

    def any(self, *args, **kwargs):
        """As np.any."""
        return np.any(self, *args, **kwargs)

    def all(self, *args, **kwargs):
        """As np.all."""
        return np.all(self, *args, **kwargs)

    def argsort(self, *args, **kwargs):
        """As np.argsort."""
        return np.argsort(self, *args, **kwargs)

    def dot(self, *args, **kwargs):
        """As np.dot."""
        return np.dot(self, *args, **kwargs)

    def flatten(self):
        """Return a copy with one axis."""
        return self.copy().reshape(-1)

    def __add__(self, other):
        return call("add", (self, other), None, None)

    def __radd__(self, other):
        return call("add", (other, self), None, None)

    def __iadd__(self, other):
        return call("add", (self, other), self, None)

    def __sub__(self, other):
        return call("subtract", (self, other), None, None)

    def __rsub__(self, other):
        return call("subtract", (other, self), None, None)

    def __isub__(self, other):
        return call("subtract", (self, other), self, None)

    def __mul__(self, other):
        return call("multiply", (self, other), None, None)

    def __rmul__(self, other):
        return call("multiply", (other, self), None, None)

    def __imul__(self, other):
        return call("multiply", (self, other), self, None)

    def __truediv__(self, other):
        return call("divide", (self, other), None, None)

    def __rtruediv__(self, other):
        return call("divide", (other, self), None, None)

    def __itruediv__(self, other):
        return call("divide", (self, other), self, None)

    def __floordiv__(self, other):
        return call("floor_divide", (self, other), None, None)

    def __rfloordiv__(self, other):
        return call("floor_divide", (other, self), None, None)

    def __ifloordiv__(self, other):
        return call("floor_divide", (self, other), self, None)

    def __mod__(self, other):
        return call("remainder", (self, other), None, None)

    def __rmod__(self, other):
        return call("remainder", (other, self), None, None)

    def __imod__(self, other):
        return call("remainder", (self, other), self, None)

    def __matmul__(self, other):
        return call("matmul", (self, other), None, None)

    def __rmatmul__(self, other):
        return call("matmul", (other, self), None, None)

    def __imatmul__(self, other):
        return call("matmul", (self, other), self, None)

    def __and__(self, other):
        return call("bitwise_and", (self, other), None, None)

    def __rand__(self, other):
        return call("bitwise_and", (other, self), None, None)

    def __iand__(self, other):
        return call("bitwise_and", (self, other), self, None)

    def __or__(self, other):
        return call("bitwise_or", (self, other), None, None)

    def __ror__(self, other):
        return call("bitwise_or", (other, self), None, None)

    def __ior__(self, other):
        return call("bitwise_or", (self, other), self, None)

    def __xor__(self, other):
        return call("bitwise_xor", (self, other), None, None)

    def __rxor__(self, other):
        return call("bitwise_xor", (other, self), None, None)

    def __ixor__(self, other):
        return call("bitwise_xor", (self, other), self, None)

    def __lshift__(self, other):
        return call("left_shift", (self, other), None, None)

    def __rlshift__(self, other):
        return call("left_shift", (other, self), None, None)

    def __ilshift__(self, other):
        return call("left_shift", (self, other), self, None)

    def __rshift__(self, other):
        return call("right_shift", (self, other), None, None)

    def __rrshift__(self, other):
        return call("right_shift", (other, self), None, None)

    def __irshift__(self, other):
        return call("right_shift", (self, other), self, None)

    def __pow__(self, other):
        return raise_to(self, other, None, None, None)

    def __rpow__(self, other):
        return raise_to(other, self, None, None, None)

    def __ipow__(self, other):
        return raise_to(self, other, self, None, None)

    def __pos__(self):
        return self.copy()

    def __neg__(self):
        return call("negative", (self,), None, None)

    def __abs__(self):
        return call("abs", (self,), None, None)

    def __invert__(self):
        return call("bitwise_not", (self,), None, None)

    def __richcmp__(self, other, int which):
        if other is None or isinstance(other, str):
            return NotImplemented
        names = ("less", "less_equal", "equal", "not_equal", "greater", "greater_equal")
        return compare(names[which], self, other, None, None)
