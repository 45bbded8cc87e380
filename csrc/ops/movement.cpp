#include "ops/definition.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// Behind asarray, Tensor.to, Tensor.numpy and assignment to a sub-tensor.
void define_copy(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const DType dtype = attrs.dtype("dtype").value_or(promote(op.src));
  op.pass_scalars_as(dtype);
  op.dst = {{op.src[0].shape, dtype}};
  op.pointwise = op.crosses_devices = true;
  op.lower = [](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.copy(src[0], dst[0]);
  };
}

Dims joined_shape(const std::vector<TensorInfo>& src, int axis) {
  Dims shape = src[0].shape;
  for (size_t i = 1; i < src.size(); ++i) {
    Dims others = src[i].shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    require(others == shape, "input 0 is ", src[0].shape, " and input ", i, " is ", src[i].shape,
            ", but they may differ only along axis ", axis);
    shape[axis] = checked_add(shape[axis], src[i].shape[axis]);
  }
  return shape;
}

void define_concatenate(Definition& op, Attrs& attrs) {
  op.expect_operands(1, SIZE_MAX);
  require(op.src[0].rank() > 0, "zero-dimensional arrays cannot be concatenated");
  const int axis = normalize_axis(attrs.integer("axis", 0), op.src[0].rank());
  op.dst = {{joined_shape(op.src, axis), promote(op.src)}};
  op.lower = [axis](Recipe& recipe, const Operands& src, const Operands& dst) {
    int64_t offset = 0;
    for (const Operand& piece : src) {
      recipe.copy(piece, dst[0].view({piece.shape(), dst[0].strides(), dst[0].dtype()}, offset));
      offset += piece.shape()[axis] * dst[0].strides()[axis];
    }
  };
}

constexpr OperatorRow kOperators[] = {{"copy", define_copy}, {"concatenate", define_concatenate}};

}  // namespace

std::span<const OperatorRow> movement_operators() { return kOperators; }

}  // namespace tentacl
