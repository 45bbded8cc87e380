#include "opencl/kernels/kernel_builder.h"

#include <bit>

#include "cl_sources.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

// Leaves room for ranges that are rounded up to whole tiles and groups.
constexpr double kMaxNarrowIndex = (1u << 31) - (1 << 24);

void require_support(const DeviceInfo& info, DType dtype) {
  if (info.supports(dtype)) return;
  fail(ErrorKind::Unsupported, info.name, " has no ", dtype,
       "; cast to a 32-bit type, or pass device=\"cpu\"");
}

}  // namespace

void BoundLaunch::cover(int64_t items) {
  constexpr int64_t kGroupSize = 256;
  group_size = std::min(kGroupSize, kernel->max_group_size);
  groups = ceil_div(items, group_size);
}

void LaunchSequence::run(const Address* operands) const {
  for (const BoundLaunch& bound : launches) {
    Scheduler::Launch launch(scheduler_, *bound.kernel);
    for (const auto& [operand, element_size, by_value] : bound.tensors) {
      if (by_value) {
        launch.value(operands[operand].host<std::byte>(), element_size);
      } else {
        launch.tensor(operands[operand], element_size);
      }
    }
    for (const std::string& value : bound.values) launch.value(value.data(), value.size());
    launch.enqueue(bound.groups, bound.group_size);
  }
}

KernelBuilder::KernelBuilder(Scheduler& scheduler, const Operands& operands, const Program& program,
                             double reach)
    : scheduler_(scheduler), program_(program) {
  const DeviceInfo& info = scheduler.info();
  for (const Instruction& step : program.code) require_support(info, step.dtype);
  for (const Operand& operand : operands) {
    require_support(info, operand.dtype());
    reach = std::max<double>(reach, operand.info.extent().size());
    for (const int64_t size : operand.shape()) reach = std::max<double>(reach, size);
  }
  wide_ = reach > kMaxNarrowIndex || (info.has_int64 && is_forced("index.wide"));
  if (wide_) require_support(info, DType::Int64);
  define("WIDE_INDEX", wide_);
  define("HAS_INT64", info.has_int64);
  define("HAS_FLOAT64", info.has_float64);
}

void KernelBuilder::indices(const Dims& values) {
  for (const int64_t& value : values) {
    fields_.append(reinterpret_cast<const char*>(&value), wide_ ? 8 : 4);
  }
}

// Division by multiplication, after Granlund and Montgomery; see quotient() in cl/common.cl.
void KernelBuilder::divisor(int64_t value) {
  const int shift = std::bit_width(uint64_t(value - 1));
  const int64_t multiplier = wide_ ? 0 : (((uint64_t(1) << shift) - value) << 32) / value + 1;
  indices({value, multiplier, shift});
}

void KernelBuilder::axis(const WindowAxis& axis, int64_t stride) {
  divisor(axis.output);
  divisor(axis.kernel);
  indices({axis.input, axis.stride, axis.dilation, axis.pad_before, axis.pad_after, stride});
}

BoundLaunch KernelBuilder::build(const std::string& source) const {
  BoundLaunch launch{&scheduler_.compile(defines_ + cl_source::common + program_.code + source),
                     tensors_, program_.constants};
  launch.values.insert(launch.values.begin(), fields_);
  return launch;
}

std::unique_ptr<LaunchSequence> KernelBuilder::sequence(
    std::vector<std::string_view> variants) const {
  auto sequence = std::make_unique<LaunchSequence>(scheduler_);
  if (wide_) variants.push_back("index.wide");
  sequence->variants = std::move(variants);
  return sequence;
}

double window_reach(const WindowAxis& y, const WindowAxis& x, const TensorInfo& image) {
  const auto along = [](const WindowAxis& axis, int64_t stride) {
    const double positions = double(axis.output) * axis.stride + axis.span() + axis.pad_before;
    return positions * std::max<int64_t>(std::abs(stride), 1);
  };
  return image.extent().size() + along(y, image.strides[1]) + along(x, image.strides[2]);
}

}  // namespace tentacl::opencl
