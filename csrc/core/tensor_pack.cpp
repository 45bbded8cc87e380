#include "core/tensor_pack.h"

namespace tentacl {
namespace {

// In bytes: from address zero on the host, where arrays may alias through different pointers, and
// from the start of the buffer elsewhere.
int64_t position(const ConstTensorView& view) {
  return view.address.offset + (view.device->is_host ? intptr_t(view.address.memory) : 0);
}

Extent byte_extent(const ConstTensorView& view) {
  const Extent extent = view.info.extent();
  const int64_t start = position(view), size = size_of(view.info.dtype);
  return {start + extent.begin * size, start + extent.end * size};
}

}  // namespace

Overlap overlap(const ConstTensorView& a, const ConstTensorView& b) {
  if (a.device != b.device) return Overlap::None;
  if (!a.device->is_host && a.address.memory != b.address.memory) return Overlap::None;
  const Extent first = byte_extent(a), second = byte_extent(b);
  if (std::max(first.begin, second.begin) >= std::min(first.end, second.end)) return Overlap::None;
  return position(a) == position(b) && a.info == b.info ? Overlap::InPlace : Overlap::Partial;
}

Overlap overlap(const TensorPack& pack) {
  Overlap worst = Overlap::None;
  for (const ConstTensorView dst : pack.dst) {
    for (const ConstTensorView& src : pack.src) worst = std::max(worst, overlap(src, dst));
  }
  return worst;
}

}  // namespace tentacl
