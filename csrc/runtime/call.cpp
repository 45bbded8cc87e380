#include "runtime/call.h"

#include "runtime/devices.h"
#include "runtime/plan_cache.h"

namespace tentacl {
namespace {

PlanCache& cache = *new PlanCache(64 << 20);
uint64_t clearings = 0;

}  // namespace

// The key is the parameters, with all the rest written after them.
bool Call::find(std::string_view name, Device* device, Device* results_device) {
  name_ = name;
  device_ = device;
  results_device_ = results_device;
  gpu_ = device ? nullptr : running_gpu();
  attr_words_ = attrs.words.size();
  attrs.text(name.data(), name.size());
  append_signature(pack, attrs.words);
  for (const Device* part : {device_, results_device_, gpu_})
    attrs.words.push_back(uintptr_t(part));
  attrs.words.push_back(attr_words_);
  plan_ = cache.find(attrs.words);
  return plan_ != nullptr;
}

void Call::build() {
  std::vector<TensorInfo> src;
  for (const auto& view : pack.src) src.push_back(view.info);
  const std::string name(name_);
  const Definition definition =
      define(name, std::move(src), Attrs({attrs.words.data(), attr_words_}));
  Backend& device = device_ ? backend_of(device_) : device_for_call(definition, gpu_);
  plan_ = plan_for(name, definition, pack, device, *results_device_);
}

void Call::remember() { cache.insert(attrs.words, plan_); }

void Call::forget_all() {
  cache.clear();
  ++clearings;
}

uint64_t Call::generation() { return clearings; }

}  // namespace tentacl
