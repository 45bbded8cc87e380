#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "opencl/device_info.h"
#include "opencl/disk_cache.h"

namespace tentacl::opencl {

struct CompiledKernel {
  Owned<_cl_program> program;
  Owned<_cl_kernel> kernel;
  int64_t max_group_size;
};

// Compiles each kernel when it is first asked for, and keeps it in memory and on disk.
class ProgramCache {
 public:
  ProgramCache(const DeviceInfo& info, _cl_context* context, DiskCache disk)
      : info_(info), context_(context), disk_(std::move(disk)) {}

  // `source` must define a kernel called "run", and always come with the same further options.
  std::shared_ptr<const CompiledKernel> get(const std::string& source, const char* more_options);
  // Lets go of those that no plan uses.
  void empty();

  // Waits for any build in progress, and lets no other begin.
  void close() { mutex_.lock(); }

 private:
  void drop_unused();
  CompiledKernel load(const std::string& source, const std::string& options) const;
  CompiledKernel from_binary(const std::string& binary, const std::string& options) const;
  CompiledKernel from_source(const std::string& source, const std::string& options) const;
  CompiledKernel build(Owned<_cl_program> program, const std::string& options) const;

  const DeviceInfo& info_;
  _cl_context* const context_;
  const DiskCache disk_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const CompiledKernel>> kernels_;
};

}  // namespace tentacl::opencl
