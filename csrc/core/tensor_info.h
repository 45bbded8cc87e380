#pragma once

#include <optional>
#include <ostream>

#include "core/dims.h"
#include "core/dtype.h"

namespace tentacl {

// The elements that a layout reaches, relative to its first one: [begin, end).
struct Extent {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// What a tensor looks like, without its memory. Strides count elements; any may be zero or
// negative.
struct TensorInfo {
  Dims shape;
  Dims strides;
  DType dtype = DType::Float32;
  // A Python scalar: it takes its precision from the other operands.
  bool weak = false;

  TensorInfo() {}
  // C order. Refuses a negative or overflowing shape.
  TensorInfo(const Dims& shape, DType dtype);
  TensorInfo(const Dims& shape, const Dims& strides, DType dtype)
      : shape(shape), strides(strides), dtype(dtype) {}

  int rank() const { return shape.size(); }
  int64_t size() const { return shape.product(); }
  int64_t bytes() const { return size() * size_of(dtype); }
  Extent extent() const;
  bool is_contiguous() const;
  // Whether the elements fill their extent exactly, in any order of axes.
  bool is_dense() const;
  // Whether an axis is laid out with neighbours next to each other.
  bool is_unit(int axis) const { return strides[axis] == 1 || shape[axis] == 1; }
  // False only where no two elements can share memory.
  bool may_overlap_itself() const;
  // Equal, but for the strides of axes with one element.
  bool is_laid_out_as(const TensorInfo& other) const;
  // The axes from the largest stride to the smallest.
  Dims memory_order() const;

  // Other views of the same elements.
  TensorInfo permuted(const Dims& order) const;
  TensorInfo transposed() const;  // The last two axes swapped.
  TensorInfo moved(int axis, int position) const;
  TensorInfo with_axis(int position) const;
  TensorInfo broadcast_to(const Dims& target) const;
  TensorInfo unbroadcast() const;  // Axes of stride zero cut to one element.
  std::optional<TensorInfo> reshaped(const Dims& target) const;

  // Layouts for a copy: with the axes in `order` in memory, or in the present order with broadcast
  // axes kept.
  TensorInfo packed(const Dims& order) const;
  TensorInfo packed_as(DType target) const;

  friend bool operator==(const TensorInfo&, const TensorInfo&) = default;
};

std::ostream& operator<<(std::ostream& stream, const TensorInfo& info);

// NumPy's broadcasting rule; nothing where the shapes do not fit.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

}  // namespace tentacl
