#include "runtime/plan.h"

#include <bit>
#include <utility>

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
    const bool stays = src[i].info.weak || definition.stages_sources || definition.crosses_devices;
    if (!stays) src[i] = recipe.on(&device, src[i]);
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
  is_brief_ = work < kBriefElements && recipe.steps.size() < 16;
  for (Recipe::Step& step : recipe.steps) {
    steps_.push_back({std::move(step.kernel), {}, step.source_count});
    for (const Operand& operand : step.operands) {
      steps_.back().operands.push_back({operand.slot, operand.offset * size_of(operand.dtype())});
      is_brief_ &= operand.device->is_host;
    }
  }
  for (size_t i = 0; i < recipe.temporaries.size(); ++i) {
    const Operand& temporary = recipe.temporaries[i];
    temporaries_.push_back({temporary.device,
                            temporary.info.extent().size() * size_of(temporary.dtype()),
                            recipe.constants[i], -1});
  }
  share_blocks(device);
}

// Each temporary takes a block at its first step and gives it back after its last.
void Plan::share_blocks(const Device& device) {
  std::vector<size_t> last_use(first_temporary() + temporaries_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const Reference& operand : steps_[i].operands) last_use[operand.slot] = i;
  }
  std::vector<int> idle;
  const auto take = [&](const Temporary& wanted) {
    // The smallest that is large enough, but not so large that a later one will miss it.
    auto best = idle.end();
    for (auto block = idle.begin(); block != idle.end(); ++block) {
      const Block& offer = blocks_[*block];
      if (offer.device != wanted.device || offer.bytes < wanted.bytes ||
          offer.bytes / 4 > wanted.bytes + 1024)
        continue;
      if (best == idle.end() || offer.bytes < blocks_[*best].bytes) best = block;
    }
    if (best != idle.end()) {
      const int block = *best;
      idle.erase(best);
      return block;
    }
    const bool supplied = wanted.device == &device;
    blocks_.push_back(
        {wanted.device, round_up(wanted.bytes, 64), supplied ? int(workspace_.size()) : -1});
    if (supplied) workspace_.push_back({{blocks_.back().bytes}, DType::UInt8});
    return int(blocks_.size()) - 1;
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    std::vector<int> finished;
    for (const Reference& operand : steps_[i].operands) {
      if (size_t(operand.slot) < first_temporary()) continue;
      Temporary& temporary = temporaries_[operand.slot - first_temporary()];
      if (temporary.constant) continue;
      if (temporary.block < 0) temporary.block = take(temporary);
      if (last_use[operand.slot] != i) continue;
      finished.push_back(temporary.block);
      last_use[operand.slot] = SIZE_MAX;
    }
    idle.insert(idle.end(), finished.begin(), finished.end());
  }
}

int64_t Plan::footprint() const {
  constexpr int64_t kStepBytes = 2048;
  int64_t bytes = kStepBytes * (steps_.size() + 1);
  for (const Temporary& temporary : temporaries_) bytes += temporary.constant ? temporary.bytes : 0;
  return bytes;
}

void Plan::prepare(size_t first, std::vector<ConstTensorHandle> constants) {
  // A temporary varies if any step that writes it reads something that does. A later step can make
  // an earlier one's source vary, so this repeats until nothing changes.
  std::vector<bool> varies(first_temporary() + temporaries_.size());
  for (size_t slot = 0; slot < first_temporary(); ++slot)
    varies[slot] = slot < first || slot >= sources_.size();
  const auto result_of = [](const Step& step) { return step.operands[step.source_count].slot; };
  std::vector<bool> was_read(varies.size());
  for (const Step& step : steps_) {
    // So does one that is written again after being read, like a state.
    if (was_read[result_of(step)] || step.operands.size() > step.source_count + 1)
      varies[result_of(step)] = true;
    for (size_t i = 0; i < step.source_count; ++i) was_read[step.operands[i].slot] = true;
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Step& step : steps_) {
      for (size_t i = 0; i < step.source_count; ++i) {
        if (varies[step.operands[i].slot] && !varies[result_of(step)])
          changed = varies[result_of(step)] = true;
      }
    }
  }

  std::vector<Address> slots(varies.size());
  for (size_t i = 0; i < constants.size(); ++i) slots[first + i] = constants[i].view.address;
  for (size_t i = 0; i < temporaries_.size(); ++i) {
    Temporary& temporary = temporaries_[i];
    if (!varies[first_temporary() + i] && temporary.block >= 0)
      temporary.constant = temporary.device->allocate(temporary.bytes);
    slots[first_temporary() + i] = {temporary.constant.get(), 0};
  }
  std::vector<Step> remaining;
  for (Step& step : steps_) {
    std::vector<Address> addresses;
    for (const auto& [slot, offset] : step.operands) addresses.push_back(slots[slot] + offset);
    if (varies[result_of(step)]) {
      step.kernel->prepare(addresses);
      remaining.push_back(std::move(step));
    } else {
      step.kernel->run(addresses.data());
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
  for (const Block& block : blocks_) {
    const bool supplied = block.workspace_index >= 0 && !pack.workspace.empty();
    if (!supplied) buffers.push_back(block.device->allocate(block.bytes));
    addresses.push_back(supplied ? pack.workspace[block.workspace_index].address
                                 : Address{buffers.back().get(), 0});
  }
  for (const Temporary& temporary : temporaries_) {
    slots.push_back(temporary.constant || temporary.block < 0 ? Address{temporary.constant.get(), 0}
                                                              : addresses[temporary.block]);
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
