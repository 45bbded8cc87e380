#include <cmath>

#include "ops/normalization.h"
#include "ops/product.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// Queries are taken in blocks whose scores have about this many elements.
constexpr int64_t kMaxScores = 1 << 24;

struct Attention {
  Dims batch;
  double scale;
  bool causal;
  bool safe;  // A query that is hidden from every key gets zeros, not NaN.
  DType dtype;

  // Hides scores, and applies a scale that the softmax could not.
  void mask(Recipe& recipe, const Operand& scores, std::optional<Operand> given,
            int64_t first_row) const {
    const int64_t rows = scores.shape()[batch.size()], keys = scores.shape().back();
    Operands inputs{scores};
    if (given) inputs.push_back(given->slice(batch.size(), first_row, rows));
    if (causal) {
      inputs.push_back(recipe.map(
          {recipe.iota(keys, DType::Int32), recipe.iota(rows, DType::Int32).with_axis(1)},
          [&](const Values& in) { return in[0] <= in[1] + first_row; }));
    }
    recipe.map(
        inputs,
        [&](const Values& in) {
          Value score = in[0] * scale;
          for (size_t i = 1; i < in.size(); ++i) {
            score = in[i].dtype() == DType::Bool ? select(in[i], score, -INFINITY)
                                                 : score + in[i].cast(dtype);
          }
          return score;
        },
        scores);
  }

  // As one step, if the device wants that.
  bool attend(Recipe& recipe, const Operands& src, const Operand& dst) const {
    const Attend step{float(scale), causal, safe};
    if (dtype != DType::Float32 || !(step.scale > 0) || src[0].info.size() == 0) return false;
    Operands operands = src;
    for (size_t i = 0; i < src.size(); ++i) {
      const Dims matrix = i < 3
                              ? src[i].shape().from(src[i].rank() - 2)
                              : Dims{dst.shape()[batch.size()], src[1].shape()[src[1].rank() - 2]};
      operands[i] = src[i].broadcast_to(batch + matrix);
    }
    operands.push_back(dst);
    merge_axes(operands, 2);
    if (operands[0].rank() > kGemmRank) return false;
    for (Operand& operand : operands) {
      while (operand.rank() < kGemmRank) operand = operand.with_axis(0);
    }
    if (!backend_of(dst.device).attends(step, operands)) return false;
    const Operand result = operands.back();
    operands.pop_back();
    const bool takes_halves = backend_of(dst.device).takes_halves(step);
    const auto is_taken = [&](const Operand& x) {
      return x.dtype() == dtype || (takes_halves && x.dtype() == DType::Float16);
    };
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool hides = i == 3 && operands[i].dtype() == DType::Bool;
      if (!hides && !is_taken(operands[i])) operands[i] = recipe.as(operands[i], dtype);
    }
    recipe.write_reshaped(
        result, result.shape(), [&](const Operand& to) { recipe.add(step, operands, to); },
        is_taken(result) ? std::nullopt : std::optional(dtype));
    return true;
  }

  void lower(Recipe& recipe, const Operands& src, const Operand& dst) const {
    if (dst.info.size() == 0) return;
    const int axis = batch.size();
    const int64_t queries = dst.shape()[axis], keys = src[2].shape()[src[2].rank() - 2];
    if (keys == 0) return recipe.fill(dst, 0);
    if (attend(recipe, src, dst)) return;
    const Operand key = recipe.as(src[1], dtype).transposed(), value = recipe.as(src[2], dtype);
    std::optional<Operand> given;
    if (src.size() == 4) given = src[3].broadcast_to(batch + Dims{queries, keys});
    const bool masks = given || causal || !(scale > 0);
    const int64_t block =
        even_piece(queries, std::max<int64_t>(kMaxScores / (batch.product() * keys), 64));
    for (int64_t first = 0; first < queries; first += block) {
      const int64_t rows = std::min(block, queries - first);
      const Operand scores = recipe.temporary({batch + Dims{rows, keys}, dtype});
      const Operand query = src[0].slice(src[0].rank() - 2, first, rows);
      query.info.size() == 0 ? recipe.fill(scores, 0)
                             : add_gemm(recipe, Product::plain({query, key}, scores, dtype));
      if (masks) mask(recipe, scores, given, first);
      const Operand lines = recipe.reshape(scores, {1, batch.product() * rows, 1, keys});
      normalize(recipe, {safe ? Normalize::SafeSoftmax : Normalize::Softmax, masks ? 1 : scale},
                lines, {}, lines, dtype);
      add_gemm(recipe, Product::plain({scores, value}, dst.slice(axis, first, rows), dtype));
    }
  }
};

void define_attention(Definition& op, Attrs& attrs) {
  op.expect_operands(3, 4);
  const Dims query = op.src[0].shape, key = op.src[1].shape, value = op.src[2].shape;
  std::optional<Dims> batch = Dims();
  for (const Dims& shape : {query, key, value}) {
    batch = batch && shape.size() >= 2 ? broadcast_shapes(*batch, shape.first(shape.size() - 2))
                                       : std::nullopt;
  }
  require(batch && query.back() == key.back() && key[key.size() - 2] == value[value.size() - 2],
          "query, key and value are ", query, ", ", key, " and ", value,
          ", but must be (..., L, E), (..., S, E) and (..., S, V)");
  const Dims scores = *batch + Dims{query[query.size() - 2], key[key.size() - 2]};
  if (op.src.size() == 4) {
    const TensorInfo& mask = op.src[3];
    if (is_integer(mask.dtype))
      fail(ErrorKind::Type, "attn_mask is ", mask.dtype, ", but must be boolean or float");
    require(broadcast_shapes(mask.shape, scores) == scores, "attn_mask is ", mask.shape,
            ", but must broadcast to ", scores);
    if (mask.weak && is_float(mask.dtype)) op.pass_scalars_as(DType::Float32);
  }
  const DType dtype = to_float(promote(std::span(op.src).first(3)));
  const Attention attention{
      *batch, attrs.real("scale", 1 / std::sqrt(std::max<double>(query.back(), 1))),
      attrs.flag("is_causal", false), attrs.flag("safe", true), arithmetic_dtype(dtype)};
  op.dst = {{scores.with(scores.size() - 1, value.back()), dtype}};
  op.flops = 2.0 * scores.product() * (query.back() + value.back());
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    attention.lower(recipe, src, dst[0]);
  };
}

constexpr OperatorRow kOperators[] = {{"scaled_dot_product_attention", define_attention}};

}  // namespace

std::span<const OperatorRow> attention_operators() { return kOperators; }

}  // namespace tentacl
