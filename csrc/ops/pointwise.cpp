#include "ops/pointwise.h"

namespace tentacl {

Dims broadcast_operands(const std::vector<TensorInfo>& src) {
  Dims shape;
  for (const TensorInfo& info : src) {
    const auto merged = broadcast_shapes(shape, info.shape);
    require(merged.has_value(), "shapes ", shape, " and ", info.shape,
            " cannot be broadcast together");
    shape = *merged;
  }
  return shape;
}

void define_program(Definition& op, const Program& program) {
  op.dst = {{broadcast_operands(op.src), program.dtype()}};
  op.pointwise = true;
  op.program = program;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.elementwise(program, src, dst[0]);
  };
}

void accumulate(Recipe& recipe, const Operand& sums, const Program& activation,
                const Operand& dst) {
  recipe.map(
      {sums, dst}, [&](const Values& in) { return (in[0] + in[1]).through(activation); }, dst);
}

void define_pointwise(Definition& op, DType result, const Formula& formula) {
  std::vector<DType> dtypes;
  for (const TensorInfo& info : op.src) dtypes.push_back(info.dtype);
  define_program(op,
                 program_of(dtypes, [&](const Values& in) { return formula(in).cast(result); }));
}

void define_promoted(Definition& op, DType common, DType result, const Formula& formula) {
  if (common == DType::Complex128)
    fail(ErrorKind::Type, "complex64 and float64 cannot be mixed; cast one");
  op.pass_scalars_as(common);
  define_pointwise(op, result, [&](Values in) {
    for (Value& value : in) value = value.cast(arithmetic_dtype(common));
    return formula(in);
  });
}

}  // namespace tentacl
