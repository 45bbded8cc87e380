#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {

std::unique_ptr<Kernel> configure(const Primitive& primitive, Operands& operands) {
  return std::visit([&](const auto& step) { return make_kernel(step, operands); }, primitive);
}

}  // namespace tentacl::cpu::TENTACL_ISA
