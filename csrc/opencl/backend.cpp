#include "opencl/backend.h"

#include <atomic>
#include <mutex>

#include "core/thread_pool.h"
#include "opencl/kernels/kernels.h"
#include "opencl/transfers.h"

namespace tentacl::opencl {
namespace {

class OpenclBackend final : public Backend {
 public:
  OpenclBackend(int index, DeviceInfo info, DiskCache disk, ForeignQueue given = {})
      : Backend(text("opencl:", index), info.name, info.kind, false),
        info_(std::move(info)),
        disk_(std::move(disk)),
        given_(given) {}

  bool is_running() const { return session_; }
  const DeviceInfo& info() const { return info_; }
  Scheduler& scheduler() const { return session().scheduler; }
  OpenclBackend* twin_on(ForeignQueue given, int index) const {
    auto twin = std::make_unique<OpenclBackend>(index, info_, disk_, given);
    twin->session();
    return twin.release();
  }

  Buffer allocate(int64_t bytes) override { return scheduler().pool().allocate(bytes); }
  MemoryStats memory_stats() override {
    return is_running() ? scheduler().pool().stats() : MemoryStats();
  }
  void empty_cache() override {
    if (is_running()) scheduler().empty_caches();
  }
  void upload(Address destination, const void* host, int64_t bytes) override {
    session().transfers.upload(destination, host, bytes);
  }
  void download(void* host, Address source, int64_t bytes) override {
    session().transfers.download(host, source, bytes);
  }
  void flush() override { scheduler().flush(); }
  void sync() override { scheduler().sync(); }
  // Daemon threads may still be at work, and must be out of the driver before it is unloaded.
  void close() { session().transfers.close(), scheduler().close(); }

  std::unique_ptr<Kernel> configure(const Primitive& primitive, Operands& operands) override {
    return std::visit([&](const auto& step) { return make_kernel(scheduler(), step, operands); },
                      primitive);
  }
  std::unique_ptr<Kernel> configure_block(const LayerPair& pair, Operands& operands) override {
    return make_block(scheduler(), pair, operands);
  }
  bool attends(const Attend& step, const Operands& operands) const override {
    return opencl::attends(scheduler(), step, operands);
  }
  std::vector<std::string_view> variants() const override {
    std::vector<std::string_view> names{
        "elementwise.vector", "elementwise.strided", "elementwise.transposing",
        "gemm.split",         "conv.channels_last",  "conv.channels_first",
        "window.vector",      "window.scalar",       "transfer.mapped",
        "transfer.staged",    "window.rows",         "bytes.widened",
        "reduce.vector",      "reduce.along",        "reduce.across",
        "scan.along",         "scan.across",         "normalize.vector",
        "normalize.scalar",   "gather.vectors",      "gather.elements",
        "scatter.rows",       "concatenate.blocks",  "resample.vector",
        "resample.scalar",    "sort.network",        "sort.merge",
        "fourier.local",      "suppress.greedy",     "moments.vector",
        "moments.scalar",     "gather.staged",       "block.depthwise",
        "conv.winograd"};
    for (const std::string_view tile : attention_tile_names(info_)) names.push_back(tile);
    for (const std::string_view tile : gemm_tile_names(scheduler())) names.push_back(tile);
    if (info_.has_int64) names.push_back("index.wide");
    return names;
  }
  bool takes_halves(const Primitive& primitive) const override {
    return std::holds_alternative<Gemm>(primitive) || std::holds_alternative<Conv>(primitive) ||
           std::holds_alternative<Window>(primitive) ||
           std::holds_alternative<Normalize>(primitive) ||
           std::holds_alternative<Attend>(primitive);
  }
  bool can_hold(const TensorInfo& info) const override {
    return info_.supports(info.dtype) && info.bytes() <= info_.max_allocation;
  }
  int64_t max_allocation() const override { return info_.max_allocation; }
  int64_t longest_fourier(DType dtype) const override {
    return opencl::longest_fourier(info_, dtype);
  }
  Speed speed() const override {
    // The bytes are those that cross to or from the host, and the latency is that of a round trip.
    constexpr double kLatency = 30e-6;
    const double share_of_peak = info_.tensor_speedup > 1 ? 0.7 : 0.4;
    // Several threads fill a card's bus.
    const double bytes_per_second = std::min(12e9 * thread_count(), 45e9);
    return {info_.flops * share_of_peak, bytes_per_second, kLatency, 8 * info_.compute_units};
  }

 private:
  struct Session {
    Scheduler scheduler;
    Transfers transfers{scheduler};
  };

  Session& session() const {
    api();  // A forked child stops here, before any mutex that its parent may have held.
    if (!session_) {
      const std::lock_guard lock(mutex_);
      if (!session_) session_ = new Session{{id, info_, disk_, given_}};
    }
    return *session_;
  }

  const DeviceInfo info_;
  const DiskCache disk_;
  const ForeignQueue given_;
  mutable std::mutex mutex_;
  mutable std::atomic<Session*> session_{nullptr};
};

struct Registry {
  std::vector<Backend*> backends;
  std::string absence;
};
std::atomic<const Registry*> registry{nullptr};
std::mutex start_mutex;

const OpenclBackend& opencl_of(const Backend& backend) {
  return static_cast<const OpenclBackend&>(backend);
}

}  // namespace

void start(const std::vector<std::string>& libraries, const std::string& cache_folder) {
  if (registry) return;
  api();
  const std::lock_guard lock(start_mutex);
  if (registry) return;
  Registry found{{}, load_api(libraries)};
  if (found.absence.empty()) {
    found.absence = "the OpenCL loader lists no usable device; install your GPU's OpenCL driver";
    for (DeviceInfo& info : find_devices()) {
      const int index = found.backends.size();
      found.backends.push_back(new OpenclBackend(index, std::move(info), DiskCache(cache_folder)));
    }
  }
  registry = new Registry(std::move(found));
}

bool is_started() { return registry; }
bool is_usable() { return api_is_usable(); }

std::span<Backend* const> backends() {
  if (!registry) return {};
  return registry.load()->backends;
}

std::string absence() { return registry.load()->absence; }

bool is_running(const Backend& backend) { return is_usable() && opencl_of(backend).is_running(); }

Tuning* tuning_of(const Backend& backend) { return &opencl_of(backend).scheduler().tuning(); }

Backend* adopt(uintptr_t device, uintptr_t context, uintptr_t queue) {
  api();
  const std::lock_guard lock(start_mutex);
  const Backend* listed = nullptr;
  for (Backend* backend : backends()) {
    if (is_running(*backend) && queue_handle(*backend) == queue) return backend;
    if (device_handle(*backend) == device) listed = backend;
  }
  if (!listed) fail(ErrorKind::Device, "the queue's device is not one of tentacl.devices()");
  // Other threads may be reading the list, so a longer one takes its place and it is never freed.
  Registry longer = *registry;
  const ForeignQueue given{reinterpret_cast<_cl_context*>(context),
                           reinterpret_cast<_cl_command_queue*>(queue)};
  longer.backends.push_back(opencl_of(*listed).twin_on(given, longer.backends.size()));
  registry = new Registry(std::move(longer));
  return backends().back();
}

uintptr_t device_handle(const Backend& backend) {
  return uintptr_t(opencl_of(backend).info().device);
}

uintptr_t queue_handle(const Backend& backend) {
  return uintptr_t(opencl_of(backend).scheduler().queue());
}

void never_reuse(const Backend& backend, void* memory) {
  opencl_of(backend).scheduler().pool().never_reuse(memory);
}

void shut_down() {
  for (Backend* backend : backends()) {
    try {
      if (is_running(*backend)) static_cast<OpenclBackend*>(backend)->close();
    } catch (const Error&) {
      // Nobody is left to read the results.
    }
  }
  close_api();
}

}  // namespace tentacl::opencl
