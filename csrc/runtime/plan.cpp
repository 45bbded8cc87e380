#include "runtime/plan.h"

#include <iomanip>
#include <utility>

#include "core/log.h"
#include "ops/definition.h"
#include "ops/variants.h"
#include "runtime/arena_poison.h"

namespace tentacl {

Plan::Plan(Recipe recipe, std::vector<TensorInfo> sources, Operands results,
           std::vector<std::string> names, double work)
    : sources_(std::move(sources)),
      results_(std::move(results)),
      names_(std::move(names)),
      work_(work) {
  constexpr double kBriefElements = 16 << 10;
  constexpr int64_t kStepBytes = 2048;
  is_brief_ = work < kBriefElements && recipe.steps.size() < 16;
  footprint_ = kStepBytes * (recipe.steps.size() + 1);
  const std::vector<Reference> slots = place_slots(recipe);
  for (Recipe::Step& given : recipe.steps) {
    Step step{std::move(given.kernel), {}, given.part, given.result().device, 0};
    for (const Operand& operand : given.operands) {
      const Reference& slot = slots[operand.slot];
      step.operands.push_back({slot.base, slot.address + operand.byte_offset()});
      step.bytes += operand.info.unbroadcast().bytes();
      if (!operand.device->is_host) step.device = operand.device;
    }
    is_brief_ &= step.device->is_host;
    steps_.push_back(std::move(step));
  }
}

// Each temporary has its place in the arena from its first step to its last.
std::vector<Plan::Reference> Plan::place_slots(Recipe& recipe) {
  constexpr int kUnseen = -1, kFixed = -2;
  const int first = recipe.first_temporary();
  std::vector<Reference> slots(recipe.slot_count());
  std::vector<int> tenant_in(slots.size(), kUnseen);
  std::vector<Tenant> tenants;
  for (int64_t i = 0; i < std::ssize(recipe.steps); ++i) {
    for (const Operand& operand : recipe.steps[i].operands) {
      int& tenant = tenant_in[operand.slot];
      if (tenant >= 0) tenants[tenant].last_step = i;
      if (tenant != kUnseen) continue;
      tenant = kFixed;
      if (operand.slot < first) {
        slots[operand.slot].base = operand.slot;
        continue;
      }
      const auto& [device, bytes, constant] = recipe.temporary_in(operand.slot);
      if (constant) {
        slots[operand.slot] = {Reference::kConstant, {constant->buffer.get(), 0}};
        // Not if it is borrowed, or another plan has it already.
        if (constant.use_count() == 1 && constant->buffer.use_count() > 0) footprint_ += bytes;
        constants_.push_back(constant);
      } else {
        tenant = tenants.size();
        tenants.push_back({device, bytes, i, i});
      }
    }
  }
  blocks_ = assign_places(tenants);
  live_bytes_ = peak_live_bytes(tenants);
  for (size_t slot = first; slot < slots.size(); ++slot) {
    if (tenant_in[slot] < 0) continue;
    const Tenant& tenant = tenants[tenant_in[slot]];
    slots[slot] = {first + tenant.block, {nullptr, tenant.offset}};
  }
  if (kPoisons) tenants_ = tenants;
  return slots;
}

std::vector<TensorInfo> Plan::workspace(const Device& device) const {
  std::vector<TensorInfo> infos;
  for (const Block& block : blocks_) {
    if (block.device == &device) infos.push_back({{block.bytes}, DType::UInt8});
  }
  return infos;
}

int64_t Plan::arena_bytes() const {
  int64_t bytes = 0;
  for (const Block& block : blocks_) bytes += block.bytes;
  return bytes;
}

std::vector<Plan::Launch> Plan::launches() const {
  std::vector<Launch> list;
  for (const Step& step : steps_)
    list.push_back({step.part, join(step.kernel->variants, "/"), step.bytes});
  return list;
}

std::vector<std::vector<Kernel::Choice>> Plan::choices() const {
  std::vector<std::vector<Kernel::Choice>> list;
  for (const Step& step : steps_) list.push_back(step.kernel->choices);
  return list;
}

void Plan::run_step(const Step& step, const Address* operands) const {
  if (!logs_kernels) [[likely]]
    return step.kernel->run(operands);
  const double seconds = step.kernel->timed_run(operands, *step.device);
  std::string name = join(step.kernel->variants, "/");
  if (name.empty()) name = step.device->is_host ? "check" : "transfer";
  write_log(LogRecord::kDebug, names_[step.part], ": ", name, " on ", step.device->id,
            step.device->is_host ? "" : text(" (", step.device->name, ")"), ", ", std::fixed,
            std::setprecision(1), 1e6 * seconds, " us");
}

template <class Run>
void Plan::for_each_step(const TensorPack& pack, Arena& arena, const Run& run) const {
  InlineVector<Address, 64> bases, addresses;
  for (const auto& view : pack.src) bases.push_back(view.address);
  for (const auto& view : pack.dst) bases.push_back(view.address);
  // Everything is allocated first, so that running out of memory leaves the results untouched.
  const TensorView* supplied = pack.workspace.begin();
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const bool given = supplied != pack.workspace.end() && supplied->device == blocks_[i].device;
    bases.push_back(given ? supplied++->address
                          : naming(names_[0], [&] { return arena.reserve(i, blocks_[i]); }));
  }
  ArenaPoison poisoned(blocks_, bases.end() - blocks_.size(), tenants_);
  for (const Step& step : steps_) {
    poisoned.next_step();
    addresses.truncate(0);
    for (const auto& [base, address] : step.operands)
      addresses.push_back(base == Reference::kConstant ? address : bases[base] + address.offset);
    naming(names_[step.part], [&] { run(step, addresses.data()); });
    if (!recording_launches) continue;
    for (const std::string_view variant : step.kernel->variants) record_launch(variant);
  }
}

void Plan::run(const TensorPack& pack) const {
  Arena arena;
  run(pack, arena);
}

void Plan::run(const TensorPack& pack, Arena& arena) const {
  for_each_step(pack, arena,
                [&](const Step& step, const Address* operands) { run_step(step, operands); });
}

void Plan::run_interruptibly(const TensorPack& pack, Arena& arena,
                             Interruptible::Check check) const {
  // A wait for a device cannot be interrupted. So where the results have to be waited for, no more
  // is queued at once than should take this long.
  constexpr double kQueuedSeconds = 0.02;
  const bool waits = std::ranges::any_of(results_, [](auto& x) { return x.device->is_host; });
  const Interruptible scope(check);
  double queued = 0;
  for_each_step(pack, arena, [&](const Step& step, const Address* operands) {
    poll_interrupt();
    run_step(step, operands);
    if (step.device->is_host || !waits) return;
    queued += work_ * kFlopsPerElement / steps_.size() / backend_of(step.device).speed().flops;
    if (queued > kQueuedSeconds) step.device->sync(), queued = 0;
  });
}

std::vector<double> Plan::profile(const TensorPack& pack, Arena& arena) const {
  std::vector<double> seconds;
  for_each_step(pack, arena, [&](const Step& step, const Address* operands) {
    seconds.push_back(step.kernel->timed_run(operands, *step.device));
  });
  return seconds;
}

}  // namespace tentacl
