#include "runtime/constants.h"

#include <utility>

namespace tentacl {
namespace {

enum class Origin { Borrowed, Scalar, Computed };
using Step = Recipe::Step;

// For each slot, whether its values may differ between runs.
std::vector<bool> find_varying(const Recipe& recipe) {
  std::vector<bool> varies(recipe.slot_count()), was_read(varies.size());
  std::fill_n(varies.begin(), recipe.first_temporary(), true);
  for (const Step& step : recipe.steps) {
    // So do the results of a step with workspace, and what is written again after being read, like
    // a state.
    for (size_t i = step.source_count + 1; i < step.operands.size(); ++i)
      varies[step.result().slot] = varies[step.operands[i].slot] = true;
    if (was_read[step.result().slot]) varies[step.result().slot] = true;
    for (const Operand& source : step.sources()) was_read[source.slot] = true;
  }
  // A later step can make an earlier one's result vary, so this repeats until nothing changes.
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Step& step : recipe.steps) {
      for (const Operand& source : step.sources()) {
        if (varies[source.slot] && !varies[step.result().slot])
          changed = varies[step.result().slot] = true;
      }
    }
  }
  return varies;
}

// A computed constant is identified by the steps that write it, and by their sources' identities.
std::vector<std::optional<Fingerprint>> find_identities(Recipe& recipe,
                                                        const std::vector<bool>& varies) {
  std::vector<std::optional<Fingerprint>> identities(varies.size());
  for (size_t slot = recipe.first_temporary(); slot < varies.size(); ++slot) {
    const Recipe::Temporary& temporary = recipe.temporary_in(slot);
    identities[slot] = temporary.constant
                           ? temporary.constant->identity
                           : Fingerprint().add(Origin::Computed, temporary.device, temporary.bytes);
  }
  for (const Step& step : recipe.steps) {
    std::optional<Fingerprint>& identity = identities[step.result().slot];
    if (varies[step.result().slot] || !identity) continue;
    const auto is_known = [&](const Operand& x) { return identities[x.slot].has_value(); };
    if (!step.function || !std::ranges::all_of(step.sources(), is_known)) {
      identity.reset();
      continue;
    }
    Fingerprint next = *step.function;
    for (const Operand& x : step.operands)
      next.add(*identities[x.slot], x.offset, x.dtype(), x.shape(), x.strides());
    identity = next;
  }
  return identities;
}

}  // namespace

std::shared_ptr<Constant> ConstantStore::find(const Fingerprint& identity) const {
  const auto found = entries_.find(identity);
  return found == entries_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Constant> ConstantStore::keep(std::shared_ptr<Constant> constant) {
  if (constant->identity) entries_[*constant->identity] = constant;
  return constant;
}

std::shared_ptr<Constant> ConstantStore::borrow(void* memory) {
  const Fingerprint identity = Fingerprint().add(Origin::Borrowed, memory);
  if (const auto known = find(identity)) return known;
  return keep(std::make_shared<Constant>(Constant{Buffer(Buffer(), memory), identity}));
}

std::shared_ptr<Constant> ConstantStore::scalar(uint64_t bits) {
  return std::make_shared<Constant>(
      Constant{std::make_shared<uint64_t>(bits), Fingerprint().add(Origin::Scalar, bits)});
}

void ConstantStore::fold(Recipe& recipe) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  const std::vector<bool> varies = find_varying(recipe);
  const auto identities = find_identities(recipe, varies);
  const auto constant_in = [&](const Operand& x) -> std::shared_ptr<Constant>& {
    return recipe.temporary_in(x.slot).constant;
  };

  // From the last step back, find what has to be computed, and how many steps will read each.
  std::vector<int> readers(varies.size());
  std::vector<bool> runs(recipe.steps.size());
  for (size_t i = recipe.steps.size(); i-- > 0;) {
    const Step& step = recipe.steps[i];
    if (const int slot = step.result().slot; !varies[slot]) {
      if (identities[slot]) constant_in(step.result()) = find(*identities[slot]);
      // A step with no function may be a check, which has to run for its own sake.
      runs[i] = !step.function || (readers[slot] > 0 && !constant_in(step.result()));
      if (!runs[i]) continue;
    }
    for (const Operand& source : step.sources()) ++readers[source.slot];
  }

  std::vector<Step> remaining;
  for (size_t i = 0; i < recipe.steps.size(); ++i) {
    Step& step = recipe.steps[i];
    if (!runs[i] && !varies[step.result().slot]) continue;
    std::vector<ConstantSource> operands;
    std::vector<Address> addresses;
    for (const Operand& x : step.operands) {
      if (!varies[x.slot] && !constant_in(x)) {
        constant_in(x) = std::make_shared<Constant>(
            Constant{x.device->allocate(recipe.temporary_in(x.slot).bytes), identities[x.slot]});
      }
      Constant* const constant = varies[x.slot] ? nullptr : constant_in(x).get();
      addresses.push_back({constant ? constant->buffer.get() : nullptr, x.byte_offset()});
      operands.push_back({constant, addresses.back()});
      if (constant && !runs[i]) keep(constant_in(x));
    }
    if (!runs[i]) {
      step.kernel->prepare(operands);
      remaining.push_back(std::move(step));
      continue;
    }
    step.kernel->run(addresses.data());
    for (const Operand& source : step.sources()) {
      if (--readers[source.slot] == 0) constant_in(source).reset();
    }
  }
  recipe.steps = std::move(remaining);
}

}  // namespace tentacl
