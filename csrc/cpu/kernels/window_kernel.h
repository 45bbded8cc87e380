#pragma once

#include "core/thread_pool.h"
#include "cpu/kernels/epilogue.h"
#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

// What every kernel of a Window holds. It computes in T.
template <class T>
class WindowKernel : public Kernel {
 protected:
  WindowKernel(const Window& window, const Operands& operands)
      : y_(window.y),
        x_(window.x),
        shape_(operands.back().shape()),
        in_(operands[0].strides()),
        out_(operands.back().strides()),
        weight_(operands[1].strides()),
        result_(operands.size() - 1),
        table_stride_(window.requantize.row_stride),
        epilogue_(window.activation),
        threads_(threads_for(nanoseconds())) {}

  const T* weights(const Address* operands) const {
    return result_ > 1 ? operands[1].host<T>() : nullptr;
  }
  const T* biases(const Address* operands) const {
    return result_ > 2 ? operands[2].host<T>() : nullptr;
  }

  const WindowAxis y_, x_;
  const Dims shape_, in_, out_, weight_;
  const size_t result_;
  const int64_t table_stride_;
  const Epilogue<T> epilogue_;
  const Threads threads_;

 private:
  double nanoseconds() const {
    constexpr double kTapsToFinish = 4, kTapsPerNanosecond = 6 * kLanes<T>;
    return shape_.product() * (double(y_.kernel) * x_.kernel + kTapsToFinish) / kTapsPerNanosecond;
  }
};

}  // namespace tentacl::cpu::TENTACL_ISA
