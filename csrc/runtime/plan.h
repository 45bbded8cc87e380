#pragma once

#include <string>
#include <vector>

#include "core/interrupt.h"
#include "core/tensor_pack.h"
#include "ops/recipe.h"
#include "runtime/arena.h"

namespace tentacl {

// A flat list of kernels, configured for the layout and place of each tensor: one operator's, or a
// whole network's. It never changes, so threads can share it.
class Plan {
 public:
  // Work is counted in elements, each of which stands for this much arithmetic.
  static constexpr double kFlopsPerElement = 16;

  // The recipe's first slots are the sources, and then the results. `names` has one for each of its
  // parts, and `work` is roughly the elements that they handle.
  Plan(Recipe recipe, std::vector<TensorInfo> sources, Operands results,
       std::vector<std::string> names, double work);

  // The dtype that each weak scalar must be passed in is here.
  const std::vector<TensorInfo>& sources() const { return sources_; }
  const Operands& results() const { return results_; }
  // The blocks of the arena that are on a device, which a pack may supply.
  std::vector<TensorInfo> workspace(const Device& device) const;
  // So short, and so sure not to block, that handing over the GIL would cost more.
  bool is_brief() const { return is_brief_; }
  // Long enough that it may have to be interrupted.
  bool is_long() const { return work_ > 1e7 || steps_.size() > 1000; }

  // Roughly the memory that the plan alone takes.
  int64_t footprint() const { return footprint_; }
  int64_t arena_bytes() const;
  int64_t live_bytes() const { return live_bytes_; }

  struct Launch {
    int part;
    std::string variants;
    int64_t bytes;  // Read and written.
  };
  std::vector<Launch> launches() const;
  // Those of each launch.
  std::vector<std::vector<Kernel::Choice>> choices() const;

  // `pack` must be laid out as the one that the plan was made for.
  void run(const TensorPack& pack) const;
  void run(const TensorPack& pack, Arena& arena) const;
  void run_interruptibly(const TensorPack& pack, Arena& arena, Interruptible::Check check) const;
  // Runs one kernel at a time, and returns the seconds that each took on its device.
  std::vector<double> profile(const TensorPack& pack, Arena& arena) const;

 private:
  // A constant's address, or an offset from a source, a result or a block.
  struct Reference {
    static constexpr int kConstant = -1;
    int base;
    Address address;
  };
  struct Step {
    std::unique_ptr<Kernel> kernel;
    std::vector<Reference> operands;
    int part;
    Device* device;
    int64_t bytes;
  };

  std::vector<Reference> place_slots(Recipe& recipe);
  void run_step(const Step& step, const Address* operands) const;
  template <class Run>
  void for_each_step(const TensorPack& pack, Arena& arena, const Run& run) const;

  std::vector<TensorInfo> sources_;
  Operands results_;
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<Constant>> constants_;
  std::vector<Step> steps_;
  std::vector<Block> blocks_;
  std::vector<Tenant> tenants_;  // Only for ArenaPoison.
  int64_t footprint_ = 0, live_bytes_;
  double work_;
  bool is_brief_;
};

}  // namespace tentacl
