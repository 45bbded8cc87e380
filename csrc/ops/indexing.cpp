#include "ops/indexing.h"

#include <bit>
#include <numeric>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

// An empty list arrives as float64.
void expect_indices(const TensorInfo& indices) {
  if (is_integer(indices.dtype) || indices.size() == 0) return;
  fail(ErrorKind::Type, "indices are ", indices.dtype, ", but must be integers");
}

// In a dtype that Gather takes.
Operand as_indices(Recipe& recipe, const Operand& given, int64_t size) {
  const bool narrow = size < INT32_MAX && max_bits(given.dtype()) <= INT32_MAX;
  const DType dtype = narrow ? DType::Int32 : DType::Int64;
  if (given.dtype() != DType::UInt64) return recipe.as(given, dtype);
  return recipe.map({given}, [&](const Values& in) { return saturated(in[0], dtype); });
}

Error out_of_bounds(int64_t size, int axis) {
  return {ErrorKind::Index, text("an index is out of bounds for axis ", axis, " with size ", size)};
}

// Raises before anything is read or written, unless each index is from -size to size - 1.
Operand checked(Recipe& recipe, const Operand& given, int64_t size, int axis) {
  const Operand indices = as_indices(recipe, given, size);
  // A check on a device has to wait for it.
  constexpr int64_t kFewIndices = 1 << 16;
  if (const auto original = recipe.host_original(given);
      original && given.info.size() <= kFewIndices) {
    recipe.on_host([&] { checked(recipe, *original, size, axis); });
    return indices;
  }
  fail_if_greatest(
      recipe, {indices.view(indices.info.unbroadcast())},
      [](const Values& in) { return maximum(in[0], in[0] ^ -1); },
      [&](Value most) { return most >= size; }, out_of_bounds(size, axis));
  return indices;
}

// Replaces `count` axes of x, from `axis` on, by new ones of stride zero.
Operand with_axes_replaced(Operand x, int axis, int count, int added) {
  while (count-- > 0) x = x.at(axis, 0);
  while (added-- > 0) x = x.with_axis(axis);
  return x;
}

Operand with_trailing_axes(Operand x, int count) {
  while (count-- > 0) x = x.with_axis(x.rank());
  return x;
}

void add_gather(Recipe& recipe, Gather step, const Operand& x, const Operand& indices,
                const Operand& dst) {
  recipe.add(step, {x.broadcast_to(dst.shape()), indices.broadcast_to(dst.shape())}, dst);
}

// Gathers along an axis of x, by indices that may be invalid. Where each is used once, checking
// them first would cost as much again, so the kernel checks as it goes unless the caller could
// tell.
void add_checked_gather(Recipe& recipe, const Operand& x, int axis, int added,
                        const Operand& indices, const Operand& dst) {
  const int64_t size = x.shape()[axis];
  const bool early = recipe.writes_to_out || size == 0 || indices.info.size() != dst.info.size();
  const Operand taken =
      early ? checked(recipe, indices, size, axis) : as_indices(recipe, indices, size);
  if (size == 0) return;
  add_gather(
      recipe,
      {size, x.strides()[axis], early ? std::nullopt : std::optional(out_of_bounds(size, axis))},
      with_axes_replaced(x, axis, 1, added), taken, dst);
}

void define_take(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  expect_indices(op.src[1]);
  const Dims x = !attrs.axis_is_none(true) ? op.src[0].shape : Dims{op.src[0].size()};
  const int axis = normalize_axis(attrs.integer("axis", 0), x.size());
  op.dst = {{x.first(axis) + op.src[1].shape + x.from(axis + 1), op.src[0].dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (src[1].info.size() == 0) return;
    add_checked_gather(recipe, recipe.reshape(src[0], x), axis, src[1].rank(),
                       with_trailing_axes(src[1], x.size() - axis - 1), dst[0]);
  };
}

void define_take_along_axis(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  expect_indices(op.src[1]);
  const Dims x = !attrs.axis_is_none(false) ? op.src[0].shape : Dims{op.src[0].size()},
             indices = op.src[1].shape;
  const int axis = normalize_axis(attrs.integer("axis", -1), x.size());
  const auto shape = broadcast_shapes(x.with(axis, 1), indices);
  require(x.size() == indices.size() && shape, "x is ", x, " and indices is ", indices,
          ", but they must have as many dimensions, and broadcast in all but axis ", axis);
  op.dst = {{*shape, op.src[0].dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    add_checked_gather(recipe, recipe.reshape(src[0], x), axis, 1, src[1], dst[0]);
  };
}

// The shape of x's slices that the last axis of `indices` picks, one per index tuple.
Dims picked_shape(const Dims& x, const TensorInfo& indices, int64_t batch_dims) {
  expect_indices(indices);
  const Dims& shape = indices.shape;
  require(batch_dims >= 0 && batch_dims < shape.size() && shape.back() >= 1 &&
              shape.back() <= x.size() - batch_dims,
          "indices is ", shape, ", but its last axis must hold from 1 to ", x.size() - batch_dims,
          " coordinates of ", x);
  require(shape.first(batch_dims) == x.first(batch_dims), "x ", x, " and indices ", shape,
          " differ in their first ", batch_dims, " dimensions");
  return shape.first(shape.size() - 1) + x.from(batch_dims + shape.back());
}

// Each index tuple as one number: the sum of its coordinates times `strides`, from `first` on.
Operand flattened(Recipe& recipe, const Operand& indices, const Dims& shape, const Dims& strides,
                  int first) {
  Operands coordinates;
  for (int i = 0; i < indices.shape().back(); ++i) {
    coordinates.push_back(
        checked(recipe, indices.at(indices.rank() - 1, i), shape[first + i], first + i));
  }
  return recipe.map(coordinates, [&](const Values& in) {
    Value sum = in[0].cast(DType::Int64).like(0);
    for (size_t i = 0; i < in.size(); ++i) {
      const Value index = in[i].cast(DType::Int64);
      sum = sum + select(index < 0, index + shape[first + i], index) * strides[first + i];
    }
    return sum;
  });
}

void define_gather_nd(Definition& op, Attrs& attrs) {
  op.expect_operands(2, 2);
  const int64_t batch_dims = attrs.integer("batch_dims", 0);
  op.dst = {{picked_shape(op.src[0].shape, op.src[1], batch_dims), op.src[0].dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (src[1].info.size() == 0) return;
    const Operand& x = src[0];
    const int depth = src[1].shape().back();
    // Offsets count the strides' common factor, which shows a kernel how slices are aligned.
    Dims strides = x.strides();
    int64_t unit = 0;
    for (int i = 0; i < depth; ++i) unit = std::gcd(unit, strides[batch_dims + i]);
    for (int64_t& stride : strides) stride /= std::max<int64_t>(unit, 1);
    const Operand offsets = flattened(recipe, src[1], x.shape(), strides, batch_dims);
    if (x.info.size() == 0) return;
    add_gather(recipe, {0, unit},
               with_axes_replaced(x, batch_dims, depth, offsets.rank() - batch_dims),
               with_trailing_axes(offsets, x.rank() - batch_dims - depth), dst[0]);
  };
}

// Sorting the updates by target lets each row take its own in order, the same on every device.
void define_scatter_nd(Definition& op, Attrs& attrs) {
  op.expect_operands(3, 3);
  const Dims shape = op.src[0].shape, picked = picked_shape(shape, op.src[1], 0);
  const DType dtype = op.src[0].dtype, compute = arithmetic_dtype(dtype);
  if (op.src[2].weak) op.src[2].dtype = dtype;
  require(broadcast_shapes(op.src[2].shape, picked) == picked, "updates is ", op.src[2].shape,
          ", but must be ", picked);
  const int reduction = attrs.choice("reduction", {"none", "add", "multiply", "max", "min"});
  const Program combine = program_of({compute, compute}, [&](const Values& in) {
    constexpr Op kSteps[] = {Op::Add, Op::Multiply, Op::Maximum, Op::Minimum};
    return reduction == 0
               ? in[1]
               : in[0].apply(kSteps[(reduction - 1) | (dtype == DType::Bool ? 2 : 0)], {in[1]});
  });
  op.dst = {{shape, dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (src[1].info.size() == 0) return recipe.copy(src[0], dst[0]);
    const int depth = src[1].shape().back();
    const int64_t count = src[1].info.size() / depth, rows = shape.first(depth).product(),
                  width = shape.from(depth).product();
    const Operand targets = recipe.reshape(
        flattened(recipe, src[1], shape, TensorInfo(shape.first(depth), dtype).strides, 0),
        {count});
    if (dst[0].info.size() == 0) return;
    const int bits = std::bit_width(uint64_t(count - 1));
    if (std::bit_width(uint64_t(rows)) + bits > 63)
      fail(ErrorKind::Unsupported, count, " updates to ", rows, " slices are too many to sort");
    const Operand keys = recipe.map({targets, recipe.iota(count, DType::Int64)},
                                    [&](const Values& in) { return in[0] << bits | in[1]; }),
                  sorted = recipe.temporary(keys.info);
    recipe.add(Sort{}, {keys.with_axis(0)}, sorted.with_axis(0));
    const Operand updates = recipe.as(recipe.as(src[2], dtype).broadcast_to(picked), compute, true);
    recipe.write_reshaped(
        dst[0], {rows, width},
        [&](const Operand& result) {
          recipe.add(Scatter{combine, bits},
                     {recipe.as(src[0], compute, true).view(result.info), sorted,
                      updates.view({{count, width}, compute})},
                     result);
        },
        compute);
  };
}

constexpr OperatorRow kOperators[] = {
    {"take", define_take, OperatorRow::kComplex64},
    {"take_along_axis", define_take_along_axis, OperatorRow::kComplex64},
    {"gather_nd", define_gather_nd, OperatorRow::kComplex64},
    {"scatter_nd", define_scatter_nd},
};

}  // namespace

void gather_along(Recipe& recipe, const Operand& x, int axis, const Operand& indices,
                  const Operand& dst) {
  add_gather(recipe, {x.shape()[axis], x.strides()[axis]}, with_axes_replaced(x, axis, 1, 1),
             indices, dst);
}

std::span<const OperatorRow> indexing_operators() { return kOperators; }

}  // namespace tentacl
