#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/lowering.h"

namespace tentacl {

// Puts many operators in one plan. The caller says where each value lives.
class PlanBuilder {
 public:
  // `like` has the layouts of the plan's sources.
  PlanBuilder(const TensorPack& like, size_t result_count, ConstantStore& store);

  Operand source(size_t index) const { return sources_[index]; }
  // The next of the plan's results.
  Operand result(const TensorInfo& info, Device* device);
  // Its axes lie in memory in this order.
  Operand temporary(const TensorInfo& info, const Dims& order, Device* device);
  // The memory must outlive the plan.
  Operand constant(const ConstTensorView& view);
  Operand scalar(DType dtype, uint64_t bits);

  // Begins a part, to which the steps that follow belong. Its name is put before their errors.
  void begin(const std::string& name, Device* device);
  // No destination may overlap a source, unless the operator says so.
  void add(const Definition& definition, const Operands& src, const Operands& dst);
  // Along an axis that dst is broadcast in, one element is copied.
  void copy(Operand src, Operand dst);

  // At this point of each run, calls `observer` with C-order host copies of the operands. It
  // returns a negative number to stop the run.
  using Observer = int (*)(void* context, const std::vector<TensorView>& views);
  void observe(const Operands& operands, Observer observer, void* context);

  std::shared_ptr<Plan> finish();

 private:
  template <class Body>
  auto in_part(const Body& body) {
    return naming(names_.back(), body);
  }

  ConstantStore& store_;
  Recipe recipe_;
  Operands sources_, results_;
  std::vector<std::string> names_{"model"};
  double work_ = 0;
};

}  // namespace tentacl
