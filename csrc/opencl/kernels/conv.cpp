#include "opencl/kernels/gemm.h"
#include "opencl/kernels/kernels.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Conv& conv, Operands& operands) {
  const auto [variant, order] = choose_conv_order(conv, operands);
  lay_out_for_gemm(operands, order);
  const Patches patches{conv, operands[0], order};
  auto kernel =
      make_product(scheduler, conv_as_gemm(conv, operands, order), conv.product, &patches);
  kernel->variants.push_back(variant);
  return kernel;
}

}  // namespace tentacl::opencl
