// Steps whose lanes change width. They are plain loops, in files built with -O3, because compilers
// pack and unpack lanes better than portable shuffles can.
#pragma once

#include "cpu/kernels/interpreter.h"

namespace tentacl::cpu::TENTACL_ISA {

template <class Result, class... Args, class Function>
Loop lanewise(Function) {
  return [](void* result, const void* const* args, int64_t count) {
    [&]<size_t... I>(std::index_sequence<I...>) TENTACL_LAMBDA {
      [&](Result* to, const Args*... from) TENTACL_LAMBDA {
// The result may be an argument, but never overlaps one otherwise.
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
        for (int64_t i = 0; i < count; ++i) to[i] = Function()(from[i]...);
      }(static_cast<Result*>(result), static_cast<const Args*>(args[I])...);
    }(std::index_sequence_for<Args...>());
  };
}

// Null for a step that is not of this kind. `dtype` is that of the values that it works on.
Loop lanewise_loop(Op op, DType dtype);

}  // namespace tentacl::cpu::TENTACL_ISA
