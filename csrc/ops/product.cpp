#include "ops/product.h"

#include "ops/promotion.h"

namespace tentacl {
namespace {

constexpr int kGemmRank = Gemm::kBatchRank + 2;

Dims with_batch(Dims batch, const TensorInfo& matrix) {
  batch.push_back(matrix.shape[matrix.rank() - 2]);
  batch.push_back(matrix.shape.back());
  return batch;
}

// Where every batch item meets the same b, the innermost batch axis becomes more rows.
void fold_batch_into_rows(Operands& operands) {
  const int rows = operands[0].info.rank() - 2;
  if (rows == 0 || operands[1].strides()[rows - 1] != 0) return;
  Operands folded = operands;
  for (size_t i = 0; i < folded.size(); ++i) {
    TensorInfo& info = folded[i].info;
    if (i == 1) info.shape[rows - 1] = 1;
    Dims shape = info.shape;
    shape[rows] *= shape[rows - 1];
    shape.erase(rows - 1);
    const auto view = info.reshaped(shape);
    if (!view) return;
    info = *view;
  }
  operands = folded;
}

}  // namespace

void add_gemm(Recipe& recipe, Product product) {
  const Operand& dst = product.dst;
  const Dims batch = dst.shape().first(dst.info.rank() - 2);
  Operands operands = product.src;
  for (size_t i = 0; i < operands.size(); ++i) {
    TensorInfo& info = operands[i].info;
    info = info.broadcast_to(i < 2 ? with_batch(batch, info) : dst.shape());
  }
  operands.push_back(dst);
  merge_axes(operands, 2);
  fold_batch_into_rows(operands);

  if (operands[0].info.rank() > kGemmRank) {  // Contiguous copies have one batch axis.
    const Operand target = operands.back();
    product.dst = recipe.temporary({target.shape(), target.dtype()});
    for (size_t i = 0; i < product.src.size(); ++i) {
      product.src[i] = operands[i];
      if (i == 2) continue;  // Only convolutions have batches of biases, and they have two axes.
      product.src[i] = recipe.temporary({operands[i].shape(), product.dtype});
      recipe.copy(operands[i], product.src[i]);
    }
    add_gemm(recipe, product);
    recipe.copy(product.dst, target);
    return;
  }

  for (Operand& operand : operands) {
    while (operand.info.rank() < kGemmRank) operand.info = operand.info.with_axis(0);
  }
  // Kernels are fastest along dst's rows. A single column, or a transposed dst, is done as the
  // transposed product.
  const TensorInfo& layout = operands.back().info;
  if (layout.shape.back() == 1 ||
      (!layout.is_unit(kGemmRank - 1) && layout.is_unit(kGemmRank - 2))) {
    std::swap(operands[0], operands[1]);
    for (Operand& operand : operands) operand.info = operand.info.transposed();
  }
  const Operand target = operands.back();
  operands.pop_back();
  recipe.add(Gemm{product.activation}, operands, target, product.dtype);
}

void define_product(Definition& op, const Activation& activation, const Dims& shape, int64_t terms,
                    int bias_axis, std::function<void(Recipe&, Product)> lower) {
  if (op.src.size() == 3) {
    require(op.src[2].shape == Dims{shape[bias_axis]}, "bias is ", op.src[2].shape,
            ", but must be ", Dims{shape[bias_axis]}, ": one value per output channel");
  }
  const DType dtype = activation.result_dtype(promote(op.src)), sum = accumulator_dtype(dtype);
  op.dst = {{shape, dtype}};
  op.first_weight = 1;
  op.flops = 2.0 * shape.product() * terms;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    if (src[0].info.size() == 0) {  // The sum is empty, and the bias is all that is left.
      Program program;
      Operands bias(src.begin() + 2, src.end());
      const Value start = bias.empty() ? Value::constant(program, dtype, 0)
                                       : Value::input(program, bias[0].dtype()).cast(dtype);
      activation(start).cast(dtype);
      while (!bias.empty() && bias[0].info.rank() < shape.size() - bias_axis) {
        bias[0].info = bias[0].info.with_axis(1);
      }
      return recipe.elementwise(program, bias, dst[0]);
    }
    // Integer sums wrap to their dtype before any activation, so it cannot be fused.
    const bool fused = is_float(dtype) || activation.is_identity();
    lower(recipe, {src, dst[0], sum, fused ? activation.program(sum) : Program::copy(sum, sum)});
    if (!fused) recipe.elementwise(activation.program(dtype), dst, dst[0]);
  };
}

}  // namespace tentacl
