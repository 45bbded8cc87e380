#include "ops/quantized_product.h"

namespace tentacl {
namespace {

// A vector is a row on the left and a column on the right; the result lacks that axis.
void lower_matmul(Recipe& recipe, Product product) {
  TensorInfo &a = product.src[0].info, &b = product.src[1].info, &dst = product.dst.info;
  if (b.rank() == 1) {
    b = b.with_axis(1);
    dst = dst.with_axis(dst.rank());
  }
  if (a.rank() == 1) {
    a = a.with_axis(0);
    dst = dst.with_axis(dst.rank() - 1);
  }
  add_gemm(recipe, std::move(product));
}

// `weight` is (outputs, inputs).
bool lower_bytes(const QuantizedProduct& quantized, const Operand& weight, const Operand& dst) {
  if (!quantized.can_pack() || weight.rank() != 2) return false;
  const Operand& x = quantized.x();
  Product product = quantized.packed(x, weight, dst, 1, quantized.should_center());
  product.src[1] = product.src[1].transposed();
  lower_matmul(quantized.recipe, std::move(product));
  return true;
}

void define_matmul(Definition& op, Attrs& attrs);

// Quantised products need an axis of output channels, so a vector b is given one.
void define_with_column(Definition& op, Attrs& attrs) {
  const TensorInfo vector = op.src[1];
  op.src[1] = vector.with_axis(1);
  define_matmul(op, attrs);
  op.src[1] = vector;
  const int rank = op.dst[0].rank() - 1;
  op.dst = {{op.dst[0].shape.first(rank), op.dst[0].dtype}};
  op.lower = [rank, lower = op.lower](Recipe& recipe, Operands src, const Operands& dst) {
    src[1] = src[1].with_axis(1);
    lower(recipe, src, {dst[0].with_axis(rank)});
  };
}

void define_matmul(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  const Dims a = op.src[0].shape, b = op.src[1].shape;
  require(!a.empty() && !b.empty(), "a is ", a, " and b is ", b,
          ", but each needs at least one dimension; use multiply for scalars");
  const int64_t depth = b[std::max(b.size() - 2, 0)];
  require(a.back() == depth, "a ", a, " has ", a.back(), " columns, but b ", b, " has ", depth,
          " rows");
  auto shape =
      broadcast_shapes(a.first(std::max(a.size() - 2, 0)), b.first(std::max(b.size() - 2, 0)));
  require(shape.has_value(), "the batch dimensions of a ", a, " and b ", b,
          " cannot be broadcast together");
  if (a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (b.size() > 1) shape->push_back(b.back());
  if (b.size() == 1 && op.quantization) return define_with_column(op, attrs);
  const auto bytes = [](const QuantizedProduct& product, const Operand& dst) {
    return lower_bytes(product, product.weight().transposed(), dst);
  };
  define_product(op, Activation(),
                 {*shape, depth, shape->size() - 1, b.size() - 1, lower_matmul, bytes});
}

void define_linear(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 3);
  const Dims x = op.src[0].shape, weight = op.src[1].shape;
  require(weight.size() == 2, "weight is ", weight, ", but must be (outputs, inputs)");
  require(!x.empty() && x.back() == weight[1], "weight ", weight, " expects ", weight[1],
          " input features, but x is ", x);
  Dims shape = x;
  shape.back() = weight[0];
  const auto lower = [](Recipe& recipe, Product product) {
    product.src[1] = product.src[1].transposed();
    lower_matmul(recipe, std::move(product));
  };
  const auto bytes = [](const QuantizedProduct& product, const Operand& dst) {
    return lower_bytes(product, product.weight(), dst);
  };
  define_product(op, Activation(attrs), {shape, weight[1], shape.size() - 1, 0, lower, bytes});
}

constexpr OperatorRow kOperators[] = {{"matmul", define_matmul, OperatorRow::kQTensors},
                                      {"linear", define_linear, OperatorRow::kQTensors}};

}  // namespace

std::span<const OperatorRow> matmul_operators() { return kOperators; }

}  // namespace tentacl
