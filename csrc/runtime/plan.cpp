#include "runtime/plan.h"

#include <bit>

#include "cpu/backend.h"
#include "ops/variants.h"

namespace tentacl {
namespace {

// Host kernels take any alignment, so there it must not tell plans apart.
int64_t alignment_of(const ConstTensorView& view) {
  if (view.device->is_host) return 1;
  const uint64_t elements = view.address.offset / size_of(view.info.dtype);
  return int64_t(1) << std::countr_zero(elements | Operand::kMaxAlignment);
}

Operand operand_for(const ConstTensorView& view, int slot) {
  return {view.device, view.info, slot, 0, alignment_of(view)};
}

void check_destination(const Definition& definition, const TensorInfo& result,
                       const TensorInfo& out) {
  const bool fits = definition.pointwise ? broadcast_shapes(result.shape, out.shape) == out.shape
                                         : result.shape == out.shape;
  require(fits, "the result has shape ", result.shape, ", but out has ", out.shape);
  require(!out.may_overlap_itself(), "out has strides that make its elements overlap");
  if (kind_of(out.dtype) < kind_of(result.dtype)) {
    fail(ErrorKind::Type, "the ", result.dtype, " result cannot be stored in an out of dtype ",
         out.dtype);
  }
}

void lower(Recipe& recipe, Backend& device, const Definition& definition, Operands src,
           const Operands& dst, Overlap overlap) {
  for (size_t i = 0; i < src.size(); ++i) {
    const bool by_value = src[i].info.weak && definition.pointwise;
    if (!definition.crosses_devices && !by_value) src[i] = recipe.on(&device, src[i]);
  }
  const bool may_write =
      overlap == Overlap::None || (overlap == Overlap::InPlace && definition.pointwise);
  Operands written = dst;
  for (size_t i = 0; i < dst.size(); ++i) {
    const bool reachable = dst[i].device == &device || definition.crosses_devices;
    if (may_write && reachable && dst[i].dtype() == definition.dst[i].dtype) continue;
    written[i] = recipe.temporary(definition.dst[i]);
  }
  definition.lower(recipe, src, written);
  for (size_t i = 0; i < dst.size(); ++i) {
    if (written[i].slot != dst[i].slot) recipe.copy(written[i], dst[i]);
  }
}

void append_signature(const ConstTensorView& view, InlineVector<uint64_t, 128>& words) {
  const TensorInfo& info = view.info;
  uint64_t* word = words.extend(2 + 2 * info.rank());
  *word++ = uintptr_t(view.device);
  *word++ = uint64_t(info.dtype) | info.weak << 8 | info.rank() << 16 | alignment_of(view) << 24;
  for (int axis = 0; axis < info.rank(); ++axis) {
    *word++ = info.shape[axis];
    *word++ = info.strides[axis];
  }
}

}  // namespace

Plan::Plan(std::string name, const Definition& definition, const TensorPack& like, Backend& device,
           Device& results_device)
    : name_(std::move(name)), sources_(definition.src) {
  int slot = 0;
  double work = definition.flops / 16;
  Operands src;
  for (size_t i = 0; i < like.src.size(); ++i) {
    src.push_back(operand_for(like.src[i], slot++));
    src.back().info.dtype = sources_[i].dtype;
    work += sources_[i].size();
  }
  for (size_t i = 0; i < definition.dst.size(); ++i) {
    results_.push_back(like.dst.empty() ? Operand{&results_device, definition.dst[i], slot++}
                                        : operand_for(like.dst[i], slot++));
    work += results_[i].info.size();
  }
  Recipe recipe(device, cpu::backend(), slot);
  naming(name_, [&] {
    for (size_t i = 0; i < like.dst.size(); ++i) {
      check_destination(definition, definition.dst[i], like.dst[i].info);
    }
    lower(recipe, device, definition, src, results_, overlap(like));
  });

  constexpr double kBriefElements = 16 << 10;
  is_brief_ = work < kBriefElements;
  for (Recipe::Step& step : recipe.steps) {
    steps_.push_back({std::move(step.kernel), {}, step.source_count});
    for (const Operand& operand : step.operands) {
      steps_.back().operands.push_back({operand.slot, operand.offset * size_of(operand.dtype())});
      is_brief_ &= operand.device->is_host;
    }
  }
  for (const Operand& temporary : recipe.temporaries) {
    const int64_t bytes = temporary.info.extent().size() * size_of(temporary.dtype());
    const bool supplied = temporary.device == &device;
    temporaries_.push_back({temporary.device, bytes, supplied ? int(workspace_.size()) : -1, {}});
    if (supplied) workspace_.push_back({{bytes}, DType::UInt8});
  }
}

void Plan::prepare(size_t first, std::vector<ConstTensorHandle> constants) {
  const size_t first_temporary = sources_.size() + results_.size();
  std::vector<Address> slots(first_temporary + temporaries_.size());
  for (size_t i = 0; i < constants.size(); ++i) slots[first + i] = constants[i].view.address;
  std::vector<int> writers(slots.size());
  for (const Step& step : steps_) ++writers[step.operands[step.source_count].slot];

  std::vector<Step> remaining;
  for (Step& step : steps_) {
    const size_t result = step.operands[step.source_count].slot;
    bool folds = result >= first_temporary && writers[result] == 1 &&
                 step.operands.size() == step.source_count + 1;
    for (size_t i = 0; i < step.source_count; ++i) folds &= !!slots[step.operands[i].slot].memory;
    if (folds) {
      Temporary& temporary = temporaries_[result - first_temporary];
      temporary.constant = temporary.device->allocate(temporary.bytes);
      slots[result] = {temporary.constant.get(), 0};
    }
    std::vector<Address> addresses;
    for (const auto& [slot, offset] : step.operands) addresses.push_back(slots[slot] + offset);
    if (folds) {
      step.kernel->run(addresses.data());
    } else {
      step.kernel->prepare(addresses);
      remaining.push_back(std::move(step));
    }
  }
  steps_ = std::move(remaining);
  constants_ = std::move(constants);
}

void Plan::run(const TensorPack& pack) const {
  naming(name_, [&] { run_steps(pack); });
}

void Plan::run_steps(const TensorPack& pack) const {
  InlineVector<Address, 16> slots, addresses;
  for (const auto& view : pack.src) slots.push_back(view.address);
  for (const auto& view : pack.dst) slots.push_back(view.address);
  // Everything is allocated first, so that running out of memory leaves the results untouched.
  std::vector<Buffer> buffers;
  for (const Temporary& temporary : temporaries_) {
    if (temporary.constant) {
      slots.push_back({temporary.constant.get(), 0});
    } else if (temporary.workspace_index >= 0 && !pack.workspace.empty()) {
      slots.push_back(pack.workspace[temporary.workspace_index].address);
    } else {
      buffers.push_back(temporary.device->allocate(temporary.bytes));
      slots.push_back({buffers.back().get(), 0});
    }
  }
  for (const Step& step : steps_) {
    addresses.truncate(0);
    for (const auto& [slot, offset] : step.operands) addresses.push_back(slots[slot] + offset);
    step.kernel->run(addresses.data());
    if (!recording_launches) continue;
    for (const std::string_view variant : step.kernel->variants) record_launch(variant);
  }
}

void append_signature(const TensorPack& pack, InlineVector<uint64_t, 128>& words) {
  for (const auto& view : pack.src) append_signature(view, words);
  for (const auto& view : pack.dst) append_signature(view, words);
  words.push_back(pack.src.size() << 8 | uint64_t(overlap(pack)));
}

}  // namespace tentacl
