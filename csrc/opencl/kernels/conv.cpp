#include "opencl/kernels/gemm.h"
#include "opencl/kernels/kernels.h"
#include "opencl/kernels/winograd.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

std::unique_ptr<Kernel> make_direct(Scheduler& scheduler, const Conv& conv, Operands& operands) {
  const auto [variant, order] = choose_conv_order(conv, operands);
  lay_out_for_gemm(operands, order);
  const Patches patches{conv, operands[0], order};
  auto kernel =
      make_product(scheduler, conv_as_gemm(conv, operands, order), conv.product, &patches);
  kernel->variants.push_back(variant);
  return kernel;
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Conv& conv, Operands& operands) {
  if (!can_run_winograd(scheduler.info(), conv, operands))
    return make_direct(scheduler, conv, operands);
  const bool is_direct = is_forced("conv.channels_last") || is_forced("conv.channels_first");
  std::vector<std::string> names{"direct", "winograd"};
  if (is_forced("conv.winograd") || (!is_direct && winograd_is_faster(scheduler.info(), operands)))
    std::swap(names[0], names[1]);
  const Operand &image = operands[0], &result = operands.back();
  const Kernel::Choice choice = scheduler.tuning().choose(
      Fingerprint().add(image.shape(), result.shape(), image.info.is_unit(3),
                        result.info.is_unit(3), conv.product.accumulates),
      names);
  auto kernel = choice.name == "winograd" ? make_winograd(scheduler, conv, operands)
                                          : make_direct(scheduler, conv, operands);
  kernel->choices.insert(kernel->choices.begin(), choice);
  return kernel;
}

}  // namespace tentacl::opencl
