#include "runtime/plan_builder.h"

#include "core/hook.h"
#include "cpu/backend.h"

namespace tentacl {
namespace {

class Observation final : public Kernel {
 public:
  Observation(const Operands& operands, PlanBuilder::Observer observer, void* context)
      : observer_(observer), context_(context) {
    for (const Operand& operand : operands) views_.push_back({operand.device, {}, operand.info});
  }

  void run(const Address* operands) const override {
    std::vector<TensorView> views = views_;
    for (TensorView& view : views) view.address = *operands++;
    call_hook([&] { return observer_(context_, views); });
  }

 private:
  PlanBuilder::Observer observer_;
  void* context_;
  std::vector<TensorView> views_;
};

}  // namespace

PlanBuilder::PlanBuilder(const TensorPack& like, size_t result_count, ConstantStore& store)
    : store_(store), recipe_(cpu::backend(), cpu::backend(), like.src.size() + result_count) {
  for (const ConstTensorView& view : like.src)
    sources_.push_back(operand_for(view, sources_.size()));
}

Operand PlanBuilder::result(const TensorInfo& info, Device* device) {
  results_.push_back({device, info, int(sources_.size() + results_.size())});
  return results_.back();
}

Operand PlanBuilder::temporary(const TensorInfo& info, const Dims& order, Device* device) {
  return recipe_.temporary(order.empty() ? info : info.packed(order), device);
}

Operand PlanBuilder::constant(const ConstTensorView& view) {
  return recipe_.constant(store_.borrow(view.address.memory), view.info, view.device);
}

Operand PlanBuilder::scalar(DType dtype, uint64_t bits) {
  TensorInfo info({}, dtype);
  info.weak = true;
  return recipe_.constant(store_.scalar(bits), info, &recipe_.host());
}

void PlanBuilder::begin(const std::string& name, Device* device) {
  recipe_.begin_part(names_.size(), backend_of(device));
  names_.push_back(name);
}

void PlanBuilder::add(const Definition& definition, const Operands& src, const Operands& dst) {
  work_ += in_part([&] { return lower(recipe_, definition, src, dst, Overlap::None); });
}

void PlanBuilder::copy(Operand src, Operand dst) {
  src.info.shape = dst.info.shape = dst.info.unbroadcast().shape;
  in_part([&] { recipe_.copy(src, dst); });
  work_ += 2.0 * dst.info.size();
}

void PlanBuilder::observe(const Operands& operands, Observer observer, void* context) {
  Operands copies;
  for (const Operand& operand : operands) {
    copies.push_back(recipe_.temporary({operand.shape(), operand.dtype()}, &recipe_.host()));
    copy(operand, copies.back());
  }
  auto kernel = std::make_unique<Observation>(copies, observer, context);
  // An empty destination, and a workspace, which keeps it from being folded away.
  const size_t count = copies.size();
  copies.insert(copies.end(), 2, recipe_.temporary({{0}, DType::UInt8}, &recipe_.host()));
  recipe_.add_step(std::move(kernel), copies, count);
}

std::shared_ptr<Plan> PlanBuilder::finish() {
  store_.fold(recipe_);
  std::vector<TensorInfo> infos;
  for (const Operand& source : sources_) infos.push_back(source.info);
  return std::make_shared<Plan>(std::move(recipe_), infos, results_, std::move(names_), work_);
}

}  // namespace tentacl
