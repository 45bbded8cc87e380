#pragma once

#include <cstdlib>
#include <vector>

#include "core/device.h"
#include "core/tensor_info.h"

namespace tentacl {

// A tensor while a plan is being built: a view of a slot, whose address only a run knows.
struct Operand {
  static constexpr int kUnplaced = -1;
  static constexpr int64_t kMaxAlignment = 16;

  Device* device = nullptr;
  TensorInfo info;
  int slot = kUnplaced;
  int64_t offset = 0;  // In elements, from the slot's address.
  // The slot's address is a multiple of this many elements.
  int64_t alignment = kMaxAlignment;

  const Dims& shape() const { return info.shape; }
  const Dims& strides() const { return info.strides; }
  DType dtype() const { return info.dtype; }
  int64_t byte_offset() const { return offset * size_of(dtype()); }

  Operand view(const TensorInfo& layout, int64_t shift = 0) const {
    return {device, layout, slot, offset + shift, alignment};
  }
  int rank() const { return info.rank(); }
  Operand permuted(const Dims& order) const { return view(info.permuted(order)); }
  Operand transposed() const { return view(info.transposed()); }
  Operand moved(int axis, int position) const { return view(info.moved(axis, position)); }
  Operand with_last(int axis) const { return moved(axis, rank() - 1); }
  Operand with_axis(int position) const { return view(info.with_axis(position)); }
  Operand broadcast_to(const Dims& target) const { return view(info.broadcast_to(target)); }
  Operand slice(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  // One position of an axis, which goes.
  Operand at(int axis, int64_t position) const;
  // An axis as two, of which the second has `inner` elements.
  Operand split(int axis, int64_t outer, int64_t inner) const;
  // A vector, with axes added so that it broadcasts along `axis` of `rank`.
  Operand along(int axis, int rank) const;
  // The same memory in another dtype. A narrower one adds a last axis for the pieces of each
  // element; a wider one takes that axis away, which must be contiguous and aligned.
  Operand reinterpreted(DType target) const;

  // Asks for a temporary copy with this layout in place of the tensor itself.
  void relayout(const TensorInfo& layout) { *this = {device, layout}; }

  // Whether `axis` can be read in aligned vectors of `width` elements, whatever the other indices.
  bool is_aligned_along(int axis, int64_t width) const {
    if (info.strides[axis] != 1 || alignment % width || offset % width) return false;
    for (int other = 0; other < info.rank(); ++other) {
      if (other != axis && info.shape[other] > 1 && info.strides[other] % width) return false;
    }
    return true;
  }

  // Whether each element lies at the same place in both.
  bool coincides(const Operand& other) const {
    return slot == other.slot && offset == other.offset && info.is_laid_out_as(other.info);
  }

  friend bool operator==(const Operand&, const Operand&) = default;
};

using Operands = std::vector<Operand>;

Dims broadcast_shape(const Operands& operands);

// Gives operands of one shape the fewest leading axes that visit the same elements together: axes
// of one element go, and neighbours merge where every operand allows. The last `kept` axes stay as
// they are, and may differ between operands.
void merge_axes(Operands& operands, int kept = 0);

// For elementwise work, whose last operand is the destination: sorts the axes into its memory order
// and merges them, leaving at least one.
void simplify_loops(Operands& operands);

// Whether consecutive elements of the last axis are apart in memory.
inline bool lies_across(const Operand& operand) { return std::abs(operand.strides().back()) > 1; }

// If an operand lies across the last axis and along another, makes that one the second-last, so
// that tiles of the two can be transposed, and returns true.
bool bring_crossing_axis_inward(Operands& operands);

// Whether an (N, H, W, C) image lies in memory one channel after another.
inline bool is_planar(const TensorInfo& image) {
  return (image.shape[3] == 1 || std::abs(image.strides[3]) > std::abs(image.strides[2])) &&
         image.shape[1] * image.shape[2] > 1;
}

}  // namespace tentacl
