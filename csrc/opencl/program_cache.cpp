#include "opencl/program_cache.h"

#include <chrono>

#include "core/error.h"
#include "core/log.h"

namespace tentacl::opencl {
namespace {

// Some compilers print warnings to the user's terminal; -w keeps them quiet.
constexpr char kOptions[] = "-cl-std=CL1.2 -w";

// Empty where the driver gives none.
std::string binary_of(_cl_program* program) {
  size_t size = 0;
  api().GetProgramInfo(program, cl::PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* data = binary.data();
  const bool fetched = size > 0 && api().GetProgramInfo(program, cl::PROGRAM_BINARIES, sizeof data,
                                                        &data, nullptr) == cl::SUCCESS;
  return fetched ? binary : "";
}

}  // namespace

std::shared_ptr<const CompiledKernel> ProgramCache::get(const std::string& source,
                                                        const char* more_options) {
  constexpr size_t kMaxPrograms = 1024;
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(source); found != kernels_.end()) return found->second;
  if (kernels_.size() >= kMaxPrograms) drop_unused();
  auto compiled = std::make_shared<CompiledKernel>(load(source, text(kOptions, more_options)));
  return kernels_[source] = compiled;
}

void ProgramCache::empty() {
  const std::lock_guard lock(mutex_);
  drop_unused();
}

void ProgramCache::drop_unused() {
  std::erase_if(kernels_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

CompiledKernel ProgramCache::load(const std::string& source, const std::string& options) const {
  const std::string key = info_.identity + options + source;
  if (const auto binary = disk_.read(key)) {
    try {
      return from_binary(*binary, options);
    } catch (const Error&) {
      // The driver refuses its own binary; the one built below replaces it.
    }
  }
  const auto start = std::chrono::steady_clock::now();
  CompiledKernel compiled = from_source(source, options);
  const std::string binary = binary_of(compiled.program.get());
  write_log(LogRecord::kInfo, "compiled a kernel for ", info_.name, " in ",
            (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1), " ms");
  if (!binary.empty()) disk_.write(key, binary);
  return compiled;
}

CompiledKernel ProgramCache::from_binary(const std::string& binary,
                                         const std::string& options) const {
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  int32_t status;
  Owned<_cl_program> program(
      api().CreateProgramWithBinary(context_, 1, &info_.device, &size, &data, nullptr, &status));
  check(status, "clCreateProgramWithBinary");
  return build(std::move(program), options);
}

CompiledKernel ProgramCache::from_source(const std::string& source,
                                         const std::string& options) const {
  const char* data = source.c_str();
  int32_t status;
  Owned<_cl_program> program(api().CreateProgramWithSource(context_, 1, &data, nullptr, &status));
  check(status, "clCreateProgramWithSource");
  return build(std::move(program), options);
}

CompiledKernel ProgramCache::build(Owned<_cl_program> program, const std::string& options) const {
  int32_t status =
      api().BuildProgram(program.get(), 1, &info_.device, options.c_str(), nullptr, nullptr);
  if (status == cl::BUILD_PROGRAM_FAILURE) {
    fail(ErrorKind::Device, "the driver of ", info_.name, " could not compile a kernel:\n",
         query_text(api().GetProgramBuildInfo, program.get(), info_.device, cl::PROGRAM_BUILD_LOG));
  }
  check(status, "clBuildProgram");
  Owned<_cl_kernel> kernel(api().CreateKernel(program.get(), "run", &status));
  check(status, "clCreateKernel");
  const int64_t limit = query<size_t>(api().GetKernelWorkGroupInfo, kernel.get(), info_.device,
                                      cl::KERNEL_WORK_GROUP_SIZE);
  return {std::move(program), std::move(kernel), std::min(limit, info_.max_group_size)};
}

}  // namespace tentacl::opencl
