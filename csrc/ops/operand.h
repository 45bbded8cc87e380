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

  Operand view(const TensorInfo& layout, int64_t shift = 0) const {
    return {device, layout, slot, offset + shift, alignment};
  }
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

  friend bool operator==(const Operand&, const Operand&) = default;
};

using Operands = std::vector<Operand>;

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

}  // namespace tentacl
