#include "cpu/backend.h"

#include <sys/mman.h>
#include <unistd.h>
#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/buffer_pool.h"
#include "core/environment.h"
#include "core/thread_pool.h"
#include "ops/variants.h"

namespace tentacl::cpu {

// Each is kernels/configure.cpp, compiled for that instruction set.
using Configure = std::unique_ptr<Kernel>(const Primitive&, Operands&);
namespace baseline {
Configure configure;
}
namespace avx2 {
Configure configure;
}
namespace avx512 {
Configure configure;
}
namespace neon {
Configure configure;
}
namespace dotprod {
Configure configure;
}

namespace {

struct Isa {
  const char* name;
  Configure* configure;
  double flops;  // Of one typical core, in float32.
};

#ifdef __aarch64__
bool has_dot_product() {
#ifdef __APPLE__
  int present = 0;
  size_t size = sizeof present;
  return sysctlbyname("hw.optional.arm.FEAT_DotProd", &present, &size, nullptr, 0) == 0 && present;
#else
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
}
#endif

std::vector<Isa> detect_isas() {
#ifdef __x86_64__
  std::vector<Isa> isas{{"baseline", baseline::configure, 20e9}};
#ifndef TENTACL_BASELINE_ONLY
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back({"avx2", avx2::configure, 70e9});
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back({"avx512", avx512::configure, 120e9});
  }
#endif
#else
  std::vector<Isa> isas{{"neon", neon::configure, 25e9}};
  if (has_dot_product()) isas.push_back({"dotprod", dotprod::configure, 25e9});
#endif
  return isas;
}

const std::vector<Isa>& isas() {
  static const auto& found = *new std::vector<Isa>(detect_isas());
  return found;
}

const Isa& find_isa(std::string_view name) {
  for (const Isa& isa : isas()) {
    if (isa.name == name) return isa;
  }
  fail(ErrorKind::Device, "TENTACL_CPU_ISA is \"", name, "\", but this processor runs only ",
       join(supported_isas()));
}

std::atomic<const Isa*> chosen_isa{nullptr};

const Isa& current_isa() {
  if (!chosen_isa) {
    const std::string_view name = environment("TENTACL_CPU_ISA");
    chosen_isa = name.empty() ? &isas().back() : &find_isa(name);
  }
  return *chosen_isa;
}

// Large blocks ask for huge pages, which spare most page faults and TLB misses.
void* allocate_host(int64_t bytes) {
  constexpr int64_t kCacheLine = 64, kHugePage = 2 << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend("cpu", "CPU", "cpu", true) {}

  Buffer allocate(int64_t bytes) override { return pool_.allocate(bytes); }
  MemoryStats memory_stats() override { return pool_.stats(); }
  void empty_cache() override { pool_.empty(); }

  void upload(Address destination, const void* host, int64_t bytes) override {
    parallel_copy(destination.host<void*>(), host, bytes);
  }
  void download(void* host, Address source, int64_t bytes) override {
    parallel_copy(host, source.host<void*>(), bytes);
  }

  std::unique_ptr<Kernel> configure(const Primitive& primitive, Operands& operands) override {
    return current_isa().configure(primitive, operands);
  }
  // Keys and values are packed, which a few queries do not repay, and must stay near the core.
  bool attends(const Attend&, const Operands& operands) const override {
    constexpr int64_t kLeastQueries = 4, kMostPackedBytes = 4 << 20, kScoreRows = 24;
    const int64_t queries = operands[0].shape()[Gemm::kBatchRank];
    const int64_t keys = operands[1].shape()[Gemm::kBatchRank];
    const int64_t per_key = operands[1].shape().back() + operands[2].shape().back() + kScoreRows;
    return is_forced("attend.blocks") ||
           (queries >= kLeastQueries && keys * per_key * 4 <= kMostPackedBytes);
  }
  bool has_signed_bytes() const override { return kSignedBytes; }
  std::vector<std::string_view> variants() const override {
    return {
        "elementwise.direct", "elementwise.tiled",    "gemm.packed",        "gemm.streamed",
        "gemm.dot",           "bytes.widened",        "conv.channels_last", "conv.channels_first",
        "window.channels",    "window.planes",        "reduce.along",       "reduce.across",
        "scan.along",         "scan.across",          "normalize.rows",     "gather.slices",
        "gather.table",       "gather.vectors",       "gather.elements",    "scatter.rows",
        "concatenate.blocks", "resample.planes",      "resample.channels",  "sort.select",
        "sort.network",       "fourier.lanes",        "suppress.greedy",    "conv.winograd",
        "moments.across",     "elementwise.shuffled", "conv.strips",        "conv.patches",
        "elementwise.by_row", "attend.blocks",        "elementwise.bytes",  "window.sliding",
        "store.streamed",     "elementwise.crossed"};
  }
  bool can_hold(const TensorInfo&) const override { return true; }
  int64_t max_allocation() const override { return INT64_MAX; }
  Speed speed() const override {
    constexpr double kBytesPerSecondPerCore = 25e9;
    return {current_isa().flops * thread_count(), kBytesPerSecondPerCore * thread_count(), 0,
            thread_count() == 1 ? 1 : 4 * thread_count()};
  }

 private:
  static constexpr int64_t kPoolBytes = 256 << 20;
  BufferPool pool_{
      id, {allocate_host, [](void* memory) { std::free(memory); }, INT64_MAX}, kPoolBytes};
};

}  // namespace

Backend& backend() {
  static Backend& instance = *new CpuBackend;
  return instance;
}

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : isas()) names.push_back(isa.name);
  return names;
}

std::string isa() { return current_isa().name; }
void set_isa(const std::string& name) { chosen_isa = &find_isa(name); }

int64_t l2_bytes() {
  constexpr int64_t kUsual = 512 << 10;
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) return std::clamp<int64_t>(reported, kUsual / 2, kUsual * 4);
#endif
  return kUsual;
}

int64_t l3_bytes() {
  constexpr int64_t kMost = 32 << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
  static const int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0) return std::clamp<int64_t>(reported, kMost / 4, kMost);
#endif
  return kMost;
}

}  // namespace tentacl::cpu
