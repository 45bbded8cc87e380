#include "opencl/kernels/gemm.h"
#include "opencl/kernels/kernels.h"
#include "opencl/kernels/winograd.h"
#include "ops/variants.h"

namespace tentacl::opencl {

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Conv& conv, Operands& operands) {
  const DeviceInfo& device = scheduler.info();
  const bool is_direct = is_forced("conv.channels_last") || is_forced("conv.channels_first");
  if (can_run_winograd(device, conv, operands) &&
      (is_forced("conv.winograd") || (!is_direct && winograd_is_faster(device, operands))))
    return make_winograd(scheduler, conv, operands);
  const auto [variant, order] = choose_conv_order(conv, operands);
  lay_out_for_gemm(operands, order);
  const Patches patches{conv, operands[0], order};
  auto kernel =
      make_product(scheduler, conv_as_gemm(conv, operands, order), conv.product, &patches);
  kernel->variants.push_back(variant);
  return kernel;
}

}  // namespace tentacl::opencl
