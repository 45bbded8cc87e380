# Operators apart from any tensor, for networks.

cdef cpp.TensorInfo described(operand, str name) except *:
    """An operand is a (shape, dtype) pair, or a scalar."""
    cdef cpp.TensorView view
    if describe_scalar(operand, view):
        return view.info
    return make_info(operand[0], operand[1], name)


def is_scalar(value):
    """Whether a call takes this as a weak scalar."""
    cdef cpp.TensorView view
    return describe_scalar(value, view)


@cython.final
cdef class Definition:
    """A checked call of an operator. Each operand is a (shape, dtype) pair, or a scalar."""

    cdef cpp.Definition native
    cdef vector[uint64_t] scalars  # The bits of each operand that is one.

    def __init__(self, str name, operands, dict parameters):
        cdef vector[cpp.TensorInfo] sources
        cdef cpp.AttrWriter attrs
        for operand in operands:
            sources.push_back(described(operand, name))
        write_parameters(attrs, parameters, name)
        self.native = cpp.define(name, sources, attrs)
        self.scalars.resize(sources.size())
        cdef size_t i
        for i in range(sources.size()):
            if sources[i].weak:
                store_scalar(operands[i], self.native.src[i].dtype, &self.scalars[i], name)

    @property
    def results(self):
        return [(tuple_of(info.shape), numpy_dtype(info.dtype)) for info in self.native.dst]

    @property
    def are_scalars(self):
        return [self.native.src[i].weak for i in range(self.native.src.size())]

    @property
    def flops(self):
        return self.native.flops

    @property
    def sequential_steps(self):
        return self.native.sequential_steps

    @property
    def is_elementwise(self):
        """Whether it can be a member of a Chain."""
        return self.native.program.has_value()

    def then(self, Definition second not None, order):
        """Return this and an operator whose first operand is its result, in this memory order."""
        cdef Definition result = Definition.__new__(Definition)
        result.native = cpp.compose(self.native, second.native, dims_of(order))
        result.scalars.resize(result.native.src.size())
        return result


@cython.final
cdef class Chain:
    """Elementwise operators joined into one, on inputs of these dtypes."""

    cdef cpp.Chain native

    def __init__(self, dtypes):
        for dtype in dtypes:
            self.native.input(<cpp.DType>dtype_code(dtype, "chain"))

    def add(self, Definition member not None, operands):
        """Append an operator, and return its number. The inputs' numbers are their positions.

        `operands` has a number for each operand of the member, but for scalars it is not read.
        """
        cdef vector[int] numbers
        cdef size_t i
        for i in range(member.native.src.size()):
            if member.native.src[i].weak:
                numbers.push_back(
                    self.native.constant(member.native.src[i].dtype, member.scalars[i])
                )
            else:
                numbers.push_back(operands[i])
        return self.native.add(member.native, numbers)

    @property
    def is_epilogue(self):
        """Whether it is a function of its one input, or of the sum of its two."""
        return self.native.is_epilogue()

    def define(self, operands):
        cdef vector[cpp.TensorInfo] sources
        for operand in operands:
            sources.push_back(described(operand, "elementwise"))
        cdef Definition result = Definition.__new__(Definition)
        result.native = self.native.define(sources)
        return result

    def after(self, Definition product not None, residual=None):
        """Return a product that ends in this chain, with any residual as its last operand."""
        cdef cpp.OptionalInfo info
        if residual is not None:
            info = described(residual, "add")
        cdef Definition result = Definition.__new__(Definition)
        result.native = self.native.after(product.native, info)
        result.scalars = product.scalars
        return result
