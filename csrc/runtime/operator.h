#pragma once

#include <string>
#include <vector>

#include "core/fork_safe_mutex.h"
#include "runtime/lowering.h"
#include "runtime/plan_cache.h"

namespace tentacl {

// An operator for fixed shapes and dtypes on one device. It holds no tensors of the caller's: each
// run brings its own in a pack, with any strides. Safe to share between threads.
class Operator {
 public:
  // The results of such an operator; throws if there can be none. Touches no device.
  static std::vector<TensorInfo> validate(const std::string& name, std::vector<TensorInfo> src,
                                          const AttrWriter& attrs);

  // Configures it for C-order tensors.
  Operator(const std::string& name, std::vector<TensorInfo> src, const AttrWriter& attrs,
           Device* device);

  const std::vector<TensorInfo>& results() const { return definition_.dst; }
  const std::vector<TensorInfo>& workspace() const { return workspace_; }

  // Copies and packs the pack's weights. Later runs use those, whatever their own packs hold.
  void prepare(const TensorPack& pack);
  void run(const TensorPack& pack);

 private:
  std::unique_lock<ForkSafeMutex> locked();
  void check(const TensorPack& pack) const;
  void check_workspace(const TensorPack& pack) const;
  // Puts the prepared weights in the pack, and returns a plan for it, and what keeps them alive.
  std::pair<std::shared_ptr<const Plan>, std::vector<ConstTensorHandle>> bind(TensorPack& pack);

  const std::string name_;
  const Definition definition_;
  Backend& device_;
  std::vector<TensorInfo> workspace_;

  static constexpr int64_t kPlanBytes = 64 << 20;
  ForkSafeMutex mutex_;
  std::vector<ConstTensorHandle> weights_;
  ConstantStore store_;
  PlanCache plans_{kPlanBytes};
};

}  // namespace tentacl
