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


cdef class TensorBase:
    """What Tensors and networks' values share: Python's operators, as calls of tentacl's."""

    # So that `array + tensor` comes to __radd__.
    __array_ufunc__ = None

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
