#pragma once

#include <string>
#include <vector>

#include "core/tensor_pack.h"
#include "ops/definition.h"

namespace tentacl {

// An operator, configured for one device and for the layout and place of each tensor: a flat list
// of kernels. Apart from prepare() it never changes, so threads can share it.
class Plan {
 public:
  // `like` gives the layouts and devices, and which tensors overlap; no memory is touched. Without
  // destinations it is for new C-order results on `results_device`.
  Plan(std::string name, const Definition& definition, const TensorPack& like, Backend& device,
       Device& results_device);

  // The dtype that each weak scalar must be passed in is here.
  const std::vector<TensorInfo>& sources() const { return sources_; }
  const Operands& results() const { return results_; }
  // The temporaries on the plan's device, which a pack may supply.
  const std::vector<TensorInfo>& workspace() const { return workspace_; }
  // So short, and so sure not to block, that handing over the GIL would cost more.
  bool is_brief() const { return is_brief_; }

  // Roughly the memory that the plan itself takes.
  int64_t footprint() const;

  // Does once all that depends only on the sources from `first` on, which must never change.
  void prepare(size_t first, std::vector<ConstTensorHandle> constants);
  // `pack` must be laid out as the one that the plan was made for.
  void run(const TensorPack& pack) const;

 private:
  struct Reference {
    int slot;
    int64_t offset;  // In bytes.
  };
  struct Step {
    std::unique_ptr<Kernel> kernel;
    std::vector<Reference> operands;
    size_t source_count;
  };
  struct Temporary {
    Device* device;
    int64_t bytes;
    Buffer constant;  // A table, or a result of prepare().
    int block;        // Otherwise, where it lives; -1 if no step uses it.
  };
  // Memory that temporaries take turns in.
  struct Block {
    Device* device;
    int64_t bytes;
    int workspace_index;  // -1 if it is on another device.
  };

  size_t first_temporary() const { return sources_.size() + results_.size(); }
  void share_blocks(const Device& device);
  void run_steps(const TensorPack& pack) const;

  std::string name_;
  std::vector<TensorInfo> sources_, workspace_;
  Operands results_;
  std::vector<ConstTensorHandle> constants_;
  std::vector<Step> steps_;
  std::vector<Temporary> temporaries_;
  std::vector<Block> blocks_;
  bool is_brief_;
};

// Appends all that a plan depends on in a pack.
void append_signature(const TensorPack& pack, InlineVector<uint64_t, 128>& words);

}  // namespace tentacl
