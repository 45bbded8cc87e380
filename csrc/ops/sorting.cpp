// Values become signed integer keys in the same order, which is all that the Sort primitive knows.
#include "ops/sorting.h"

#include <cmath>

#include "ops/definition.h"
#include "ops/indexing.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// Negative floats order backwards by their bits. This turns them round, and is its own inverse.
Value turned(Value bits) {
  return bits ^ (bits >> (8 * size_of(bits.dtype()) - 1) & bits.like_bits(max_bits(bits.dtype())));
}

DType key_dtype(DType dtype) { return size_of(dtype) == 8 ? DType::Int64 : DType::Int32; }
bool has_top_bit(DType dtype) { return dtype == DType::UInt32 || dtype == DType::UInt64; }

Value key_of(Value x) {
  const DType key = key_dtype(x.dtype());
  if (is_float(x.dtype())) return turned(select(equal(x, x), x, NAN).bitcast(key));
  const Value value = x.cast(key);
  return has_top_bit(x.dtype()) ? value ^ value.like_bits(min_bits(key)) : value;
}

Value value_of(Value key, DType dtype) {
  if (is_float(dtype)) return turned(key).bitcast(arithmetic_dtype(dtype));
  return has_top_bit(dtype) ? key ^ key.like_bits(min_bits(key.dtype())) : key;
}

// The first `count` of each line of `keys`, which is a temporary in C order.
Operand sorted(Recipe& recipe, const Operand& keys, int64_t count) {
  const int64_t length = keys.shape().back(), rows = keys.info.size() / length;
  const Operand result =
      recipe.temporary({keys.shape().with(keys.rank() - 1, count), keys.dtype()});
  recipe.add(Sort{}, {recipe.reshape(keys, {rows, length})}, recipe.reshape(result, {rows, count}));
  return result;
}

// Sorts by a 32-bit key with the position below it, which also makes the sort stable.
void sort_by(Recipe& recipe, const Operand& x, const Activation::Function& key,
             const Operand& dst) {
  const Operand keys =
      recipe.map({x, recipe.iota(x.shape().back(), DType::Int64)},
                 [&](const Values& in) { return key(in[0]).cast(DType::Int64) << 32 | in[1]; });
  recipe.map(
      {sorted(recipe, keys, dst.shape().back())},
      [](const Values& in) { return in[0] & 0xffffffff; }, dst);
}

struct SortAxis {
  SortAxis(Definition& op, Attrs& attrs) {
    op.expect_operands(1, 1);
    shape = !attrs.axis_is_none(false) ? op.src[0].shape : Dims{op.src[0].size()};
    axis = normalize_axis(attrs.integer("axis", -1), shape.size());
  }
  Operand lines(Recipe& recipe, const Operand& x) const {
    return recipe.reshape(x, shape).with_last(axis);
  }

  Dims shape;
  int axis;
};

void define_sort(Definition& op, Attrs& attrs) {
  const SortAxis by(op, attrs);
  const DType dtype = op.src[0].dtype;
  op.dst = {{by.shape, dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    const Operand keys =
        recipe.map({by.lines(recipe, src[0])}, [](const Values& in) { return key_of(in[0]); });
    recipe.map(
        {sorted(recipe, keys, keys.shape().back())},
        [&](const Values& in) { return value_of(in[0], dtype); }, dst[0].with_last(by.axis));
  };
}

void define_argsort(Definition& op, Attrs& attrs) {
  const SortAxis by(op, attrs);
  op.dst = {{by.shape, DType::Int64}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    sort_positions(recipe, by.lines(recipe, src[0]), false, dst[0].with_last(by.axis));
  };
}

void define_topk(Definition& op, Attrs& attrs) {
  const SortAxis by(op, attrs);
  const int64_t k = attrs.integer("k", 1);
  require(k >= 0 && k <= by.shape[by.axis], "k is ", k, ", but must be from 0 to the ",
          by.shape[by.axis], " elements of axis ", by.axis);
  const bool largest = attrs.flag("largest", true);
  op.dst = {{by.shape.with(by.axis, k), op.src[0].dtype},
            {by.shape.with(by.axis, k), DType::Int64}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    const Operand x = by.lines(recipe, src[0]), positions = dst[1].with_last(by.axis);
    sort_positions(recipe, x, largest, positions);
    gather_along(recipe, x, x.rank() - 1, positions, dst[0].with_last(by.axis));
  };
}

constexpr OperatorRow kOperators[] = {
    {"sort", define_sort}, {"argsort", define_argsort}, {"topk", define_topk}};

}  // namespace

void sort_positions(Recipe& recipe, const Operand& x, bool descending, const Operand& dst) {
  if (dst.info.size() == 0) return;
  if (x.shape().back() > UINT32_MAX)
    fail(ErrorKind::Unsupported, "positions can be sorted only in axes below 2^32");
  const auto key = [&](Value value) {
    const Value ascending =
        key_of(is_float(value.dtype()) ? value + 0 : value);  // -0.0 ties with 0.0.
    return descending ? ascending ^ -1 : ascending;
  };
  if (size_of(x.dtype()) < 8) return sort_by(recipe, x, key, dst);
  // 64 bits take two stable sorts: by the low half, then by the high one.
  const int last = x.rank() - 1;
  const Operand first = recipe.temporary({x.shape(), DType::Int64}),
                moved = recipe.temporary({x.shape(), x.dtype()});
  const Operand second = recipe.temporary({dst.shape(), DType::Int64});
  sort_by(recipe, x, [&](Value value) { return key_of(key(value).cast(DType::UInt32)); }, first);
  gather_along(recipe, x, last, first, moved);
  sort_by(recipe, moved, [&](Value value) { return key(value) >> 32; }, second);
  gather_along(recipe, first, last, second, dst);
}

std::span<const OperatorRow> sorting_operators() { return kOperators; }

}  // namespace tentacl
