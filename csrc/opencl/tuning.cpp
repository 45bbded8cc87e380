#include "opencl/tuning.h"

#include <algorithm>
#include <sstream>

#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

thread_local std::optional<Picks> trial;

}  // namespace

void begin_trial(Picks picks) { trial = std::move(picks); }
void end_trial() { trial.reset(); }

// What wins without tensor cores says nothing about a process that may use them.
Tuning::Tuning(const DeviceInfo& device, DiskCache disk)
    : disk_(std::move(disk)),
      entry_(text("tuning\n", device.identity, device.tensor_speedup > 0, "\n")),
      winners_(read()) {}

Kernel::Choice Tuning::choose(const Fingerprint& problem,
                              const std::vector<std::string>& names) const {
  Kernel::Choice choice{text(std::hex, problem.low), names[0], 0};
  if (trial) choice.candidates = names;
  if (!trial && is_any_forced()) return choice;
  const std::lock_guard lock(mutex_);
  const Picks& picks = trial ? *trial : winners_;
  if (const auto pick = picks.find(choice.key); pick != picks.end()) {
    // Another version may have stored a name that this one lacks.
    const auto found = std::ranges::find(names, pick->second);
    if (found != names.end()) choice.name = *found, choice.index = found - names.begin();
  }
  return choice;
}

std::unique_ptr<Kernel> Tuning::build(
    const Fingerprint& problem, const std::vector<std::string>& names,
    const std::function<std::unique_ptr<Kernel>(size_t)>& build) const {
  for (std::vector<std::string> left = names; !left.empty();) {
    const Kernel::Choice choice = choose(problem, left);
    if (auto kernel = build(std::ranges::find(names, choice.name) - names.begin())) {
      kernel->choices = {choice};
      return kernel;
    }
    left.erase(left.begin() + choice.index);
  }
  return nullptr;
}

Picks Tuning::winners() const {
  const std::lock_guard lock(mutex_);
  return winners_;
}

void Tuning::keep(const Picks& winners) {
  const std::lock_guard lock(mutex_);
  // Another process may have stored some since this one began.
  for (const Picks& newer : {read(), winners}) {
    for (const auto& [key, name] : newer) winners_[key] = name;
  }
  std::string lines;
  for (const auto& [key, name] : winners_) lines += text(key, " ", name, "\n");
  disk_.write(entry_, lines);
}

Picks Tuning::read() const {
  Picks stored;
  std::istringstream lines(disk_.read(entry_).value_or(""));
  for (std::string key, name; lines >> key >> name;) stored[key] = name;
  return stored;
}

}  // namespace tentacl::opencl
