#pragma once

#include "cpu/kernels/interpreter.h"

namespace tentacl::cpu::TENTACL_ISA {

// The activation at the end of a product: a clamp, for which kernels have registers to spare, or a
// program that they run over each finished piece while it is in cache.
template <class T>
class Epilogue {
 public:
  explicit Epilogue(const Program& program) : interpreter_(program) {
    if (const auto bounds = program.as_clamp()) {
      clamps = !program.is_identity();
      if (clamps) low = T((*bounds)[0]), high = T((*bounds)[1]);
    } else {
      interprets = true;
    }
  }

  bool clamps = false, interprets = false;
  T low = 0, high = 0;

  int64_t scratch_bytes() const { return interprets ? interpreter_.scratch_bytes() : 0; }
  void begin(std::byte* scratch) const {
    if (interprets) interpreter_.begin(scratch, Interpreter::kTile);
  }
  void finish(std::byte* scratch, T* data, int64_t count) const {
    for (int64_t done = 0; interprets && done < count; done += Interpreter::kTile) {
      const void* input = data + done;
      interpreter_.run(scratch, &input, data + done, std::min(Interpreter::kTile, count - done));
    }
  }
  void finish(std::byte* scratch, T* data, int64_t rows, int64_t stride, int64_t columns) const {
    if (stride == columns) return finish(scratch, data, rows * columns);
    for (int64_t row = 0; interprets && row < rows; ++row) {
      finish(scratch, data + row * stride, columns);
    }
  }

 private:
  Interpreter interpreter_;
};

}  // namespace tentacl::cpu::TENTACL_ISA
