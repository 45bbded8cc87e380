#include "opencl/kernels/kernel_builder.h"

#include <bit>

#include "cl_sources.h"
#include "ops/value.h"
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

KernelBuilder::KernelBuilder(Scheduler& scheduler, const Operands& operands, double reach)
    : scheduler_(scheduler) {
  const DeviceInfo& info = scheduler.info();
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

void KernelBuilder::program(const char* name, const Program& program) {
  for (const Instruction& step : program.code) require_support(scheduler_.info(), step.dtype);
  programs_.emplace_back(name, program);
}

void KernelBuilder::constant(const char* name, DType dtype, double value) {
  Program constant;
  Value::constant(constant, dtype, value);
  program(name, constant);
}

void KernelBuilder::tensors(const Operands& operands) {
  for (size_t i = 0; i < operands.size(); ++i)
    tensor(i, operands[i].dtype(), operands[i].device->is_host);
}

void KernelBuilder::strided_tensors(const Operands& operands,
                                    const std::function<const char*(const Operand&)>& access) {
  tensors(operands);
  std::string sources;
  for (size_t i = 0; i + 1 < operands.size(); ++i) {
    const Operand& source = operands[i];
    sources += text(" X(", i, ", ", type_name(source.dtype()), ", ",
                    source.device->is_host ? "VALUE"
                    : access               ? access(source)
                                           : "GATHER",
                    ")");
  }
  define("EACH_SOURCE(X)", sources);
  define("SOURCES", operands.size() - 1);
  define("RESULT", type_name(operands.back().dtype()));
}

void KernelBuilder::layout(const Operands& operands, const Dims& shape) {
  define("RANK", shape.size());
  indices({shape.product()});
  for (const int64_t size : shape) divisor(size);
  for (const Operand& operand : operands) indices(operand.strides().first(shape.size()));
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

BoundLaunch KernelBuilder::build(const std::string& source, const char* options) const {
  std::string functions, parameters;
  std::vector<std::string> values{fields_};
  for (const ProgramSource& program : programs_) {
    functions += program.code;
    parameters += program.parameters;
    values.insert(values.end(), program.constants.begin(), program.constants.end());
  }
  return {scheduler_.compile(text(defines_, "#define CONSTANT_PARAMETERS ", parameters, "\n",
                                  cl_source::common, cl_source::steps, functions, source),
                             options),
          tensors_, values};
}

int64_t KernelBuilder::team_limit(const std::string& source) const {
  BoundLaunch launch = build(source);
  launch.cover(1);
  return launch.group_size;
}

std::unique_ptr<Kernel> KernelBuilder::finish(std::string_view variant, const std::string& source,
                                              int64_t items) const {
  BoundLaunch launch = build(source);
  launch.cover(items);
  return sequence({variant}, {launch});
}

std::unique_ptr<LaunchSequence> KernelBuilder::sequence(std::vector<std::string_view> variants,
                                                        std::vector<BoundLaunch> launches) const {
  auto sequence = std::make_unique<LaunchSequence>(scheduler_);
  if (wide_) variants.push_back("index.wide");
  sequence->variants = std::move(variants);
  sequence->launches = std::move(launches);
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
