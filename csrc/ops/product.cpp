#include "ops/product.h"

#include "ops/pointwise.h"
#include "ops/quantized_product.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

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

// Kernels sum in two levels, which stay accurate for this many terms. More take a third.
constexpr int64_t kMaxDepth = 1 << 18;

void add_deep_gemm(Recipe& recipe, const Product& product) {
  const Operand &a = product.src[0], &b = product.src[1];
  const int last = a.rank() - 1;
  const int64_t depth = a.shape()[last], pieces = ceil_div(depth, kMaxDepth);
  const Operand partials = recipe.temporary({Dims{pieces} + product.dst.shape(), product.dtype});
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const int64_t first = piece * kMaxDepth, count = std::min(kMaxDepth, depth - first);
    Operands src{a.slice(last, first, count), b.slice(last - 1, first, count)};
    if (piece == 0 && product.src.size() == 3) src.push_back(product.src[2]);
    add_gemm(recipe, Product::plain(src, partials.at(0, piece), product.dtype));
  }
  const Operand sums = reduce(recipe, Reduce::Sum, {partials}, {}, {}, product.dst.shape());
  recipe.elementwise(product.activation, {sums}, sums);
  recipe.copy(sums, product.dst);
}

void define_quantized(Definition& op, const Activation& activation, const ProductRules& rules,
                      int64_t outputs) {
  const Quantization q = *op.quantization;
  q.expect_per_tensor(2, outputs);
  q.expect_clamp(activation);
  require(!q.gives_sums() || (op.src.size() == 2 && activation.is_identity()),
          "plain sums take no bias or activation");
  op.dst = {{rules.shape, q.gives_sums() ? DType::Int32 : q.result_dtype()}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    const QuantizedProduct product(recipe, q, src, activation);
    // With more terms, a sum of 8-bit products could pass 32 bits.
    const bool bytes = size_of(src[0].dtype()) + size_of(src[1].dtype()) == 2 &&
                       dst[0].dtype() != DType::Int16 && src[0].info.size() > 0 &&
                       rules.terms < 1 << 15;
    if (!bytes || !rules.lower_bytes || !rules.lower_bytes(product, dst[0]))
      return product.lower_widened(rules, dst[0]);
    const Program rest = activation.program(DType::Float32);
    if (!rest.as_clamp()) recipe.elementwise(rest, dst, dst[0]);
  };
}

}  // namespace

void add_gemm(Recipe& recipe, Product product) {
  const Operand dst = product.dst;
  const Dims batch = dst.shape().first(dst.info.rank() - 2);
  Operands operands = product.src;
  for (size_t i = 0; i < operands.size(); ++i) {
    TensorInfo& info = operands[i].info;
    info = info.broadcast_to(i < 2 ? with_batch(batch, info) : dst.shape());
  }
  operands.push_back(dst);
  merge_axes(operands, 2);
  fold_batch_into_rows(operands);

  const auto with_operands = [&](const Operands& changed) {
    product.dst = changed.back();
    product.src.assign(changed.begin(), changed.end() - 1);
    return product;
  };
  if (const int rank = operands[0].rank();
      rank > kGemmRank) {  // One step per item of the shortest axis.
    const Dims shape = operands[0].shape().first(rank - 2);
    const int axis = std::min_element(shape.begin(), shape.end()) - shape.begin();
    for (int64_t item = 0; item < shape[axis]; ++item) {
      Operands part = operands;
      for (Operand& operand : part) operand = operand.at(axis, item);
      add_gemm(recipe, with_operands(part));
    }
    return;
  }
  if (operands[0].shape().back() > kMaxDepth && is_float(product.dtype))
    return add_apart(recipe, with_operands(operands),
                     [&](Product sums) { add_deep_gemm(recipe, sums); });

  for (Operand& operand : operands) {
    while (operand.info.rank() < kGemmRank) operand.info = operand.info.with_axis(0);
  }
  // Kernels are fastest along dst's rows. A single column, or a transposed dst, is done as the
  // transposed product.
  const TensorInfo& layout = operands.back().info;
  const bool across = !layout.is_unit(kGemmRank - 1) && layout.is_unit(kGemmRank - 2);
  if ((layout.shape.back() == 1 || across) && !product.requantize) {
    std::swap(operands[0], operands[1]);
    for (Operand& operand : operands) operand.info = operand.info.transposed();
  }
  with_operands(operands).add(recipe, product.step());
}

void add_apart(Recipe& recipe, const Product& product, const std::function<void(Product)>& lower) {
  if (!product.accumulates) return lower(product);
  const Operand sums = recipe.temporary(product.dst.info.packed_as(product.dtype));
  lower(Product::plain(product.src, sums, product.dtype));
  accumulate(recipe, sums, product.activation, product.dst);
}

void add_bias_alone(Recipe& recipe, const Product& product, int bias_axis) {
  const bool has_bias = product.src.size() == 3;
  const Operand row = recipe.temporary({has_bias ? product.src[2].shape() : Dims(), product.dtype});
  has_bias ? recipe.copy(product.src[2], row) : recipe.fill(row, 0);
  const Operand spread = row.along(bias_axis, product.dst.rank());
  if (product.accumulates) return accumulate(recipe, spread, product.activation, product.dst);
  recipe.elementwise(product.activation, {row}, row);
  recipe.copy(spread, product.dst);
}

void define_product(Definition& op, const Activation& activation, const ProductRules& rules) {
  const int64_t outputs = rules.shape.empty() ? 1 : rules.shape[rules.bias_axis];
  if (op.src.size() == 3) {
    require(op.src[2].shape == Dims{outputs}, "bias is ", op.src[2].shape, ", but must be ",
            Dims{outputs}, ": one value per output channel");
  }
  op.first_weight = 1;
  op.flops = 2.0 * rules.shape.product() * rules.terms;
  if (op.quantization) op.host_speedup = 3;
  if (op.quantization) return define_quantized(op, activation, rules, outputs);
  const DType dtype = activation.result_dtype(promote(op.src)), sum = accumulator_dtype(dtype);
  op.dst = {{rules.shape, dtype}};
  const auto lower = [=](Recipe& recipe, const Operands& src, const Operand& dst,
                         const Program& epilogue, bool accumulates) {
    if (dst.info.size() == 0) return;
    const Product product{src, dst, sum, epilogue, {}, accumulates};
    src[0].info.size() == 0 ? add_bias_alone(recipe, product, rules.bias_axis)
                            : rules.lower(recipe, product);
  };
  if (is_float(dtype) && activation.is_identity()) op.lower_with_epilogue = lower;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    lower(recipe, src, dst[0], is_float(dtype) ? activation.program(sum) : Program::identity(sum),
          false);
    // Integer sums wrap to their dtype before any activation, so it cannot be fused.
    if (!is_float(dtype) && !activation.is_identity())
      recipe.elementwise(activation.program(dtype), dst, dst[0]);
  };
}

}  // namespace tentacl
