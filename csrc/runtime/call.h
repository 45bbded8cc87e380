#pragma once

#include <memory>
#include <string_view>

#include "ops/attrs.h"
#include "runtime/lowering.h"

namespace tentacl {

// One call of an operator function. All calls share a cache of plans, so that a repeated one costs
// a look-up. The caller keeps find(), remember() and forget_all() to one thread at a time.
class Call {
 public:
  Call() {}

  AttrWriter attrs;
  TensorPack pack;  // With no destinations, the caller adds them once there is a plan.

  // A null `device` means "auto".
  bool find(std::string_view name, Device* device, Device* results_device);
  // After find() has failed. This may compile kernels, and may run beside other threads' calls.
  void build();
  void remember();
  static void forget_all();
  // Counts the calls of forget_all(), so that other caches of plans can follow it.
  static uint64_t generation();

  const Plan& plan() const { return *plan_; }

  // Keeps a tensor's memory until the call is over, even if another thread closes it.
  void hold(const Buffer& buffer) { held_.push_back(buffer); }

  // Room for the value of a source that is a weak scalar.
  void* scalar_slot(size_t source) {
    if (scalars_.empty()) scalars_.extend(pack.src.size());
    return &scalars_[source];
  }

 private:
  std::string_view name_;
  size_t attr_words_;
  Device *device_, *results_device_, *gpu_;
  std::shared_ptr<const Plan> plan_;
  std::vector<Buffer> held_;
  InlineVector<uint64_t, 12> scalars_;
};

}  // namespace tentacl
