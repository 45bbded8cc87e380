// Operands with any strides, for the kernels that walk them by position.
//
// EACH_SOURCE(X) expands to X(position, type, access) for each source. Access VALUE is a scalar
// that is passed as a parameter; all others are tensors, and mean what each kernel says.

typedef struct {
  index_t size;
  Divisor shape[RANK];
  index_t strides[SOURCES + 1][RANK];
} Layout;

#define PARAMETER(i, type, access) PARAMETER_##access(type, source##i),
#define PARAMETER_VALUE(type, name) type name
#define PARAMETER_VECTOR(type, name) TENSOR(const type, name)
#define PARAMETER_SPLAT PARAMETER_VECTOR
#define PARAMETER_GATHER PARAMETER_VECTOR
#define PARAMETER_ACROSS PARAMETER_VECTOR
#define FIRST(i) (source##i + source##i##_start + offsets[i])

// The offset of each operand at a position. Steps along the last two axes count `scale` times, and
// their indices are returned in `inner`.
INLINE void locate(Layout layout, index_t position, index_t scale, index_t* offsets,
                   index_t* inner) {
  UNROLL for (int i = 0; i <= SOURCES; ++i)
    offsets[i] = 0;
  UNROLL for (int axis = RANK - 1; axis >= 0; --axis) {
    index_t index = axis == 0 ? position : peel(&position, layout.shape[axis]);
    if (axis >= RANK - 2) inner[RANK - 1 - axis] = index *= scale;
    UNROLL for (int i = 0; i <= SOURCES; ++i)
      offsets[i] += index * layout.strides[i][axis];
  }
}
