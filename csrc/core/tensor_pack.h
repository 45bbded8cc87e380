#pragma once

#include "core/inline_vector.h"
#include "core/tensor.h"

namespace tentacl {

// The tensors of one run. All are borrowed until the run returns.
struct TensorPack {
  InlineVector<ConstTensorView, 4> src;
  InlineVector<TensorView, 2> dst;
  InlineVector<TensorView, 2> workspace;  // Empty: the run allocates its own.
};

enum class Overlap : uint8_t {
  None,
  InPlace,  // Sources that share memory with a destination are exactly that destination.
  Partial,
};

// Judged by extents, so interleaved tensors count as overlapping.
Overlap overlap(const ConstTensorView& a, const ConstTensorView& b);
// The worst case between any source and any destination.
Overlap overlap(const TensorPack& pack);

}  // namespace tentacl
