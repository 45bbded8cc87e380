#include "runtime/operator.h"

namespace tentacl {
namespace {

template <class Views>
void check_tensors(const char* role, const Views& views, const std::vector<TensorInfo>& infos,
                   const Device& device) {
  require(views.size() == infos.size(), "the pack has ", views.size(), " ", role,
          " tensors, but the operator takes ", infos.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    const TensorInfo& info = views[i].info;
    if (info.shape != infos[i].shape || info.dtype != infos[i].dtype) {
      fail(info.shape != infos[i].shape ? ErrorKind::Value : ErrorKind::Type, role, "[", i, "] is ",
           info, ", but the operator was configured for ", infos[i]);
    }
    require(views[i].device == &device, role, "[", i, "] is on ", views[i].device->id,
            ", but the operator is on ", device.id);
  }
}

ConstTensorHandle copy_of(const ConstTensorView& view) {
  const UniqueTensor copy({view.info.shape, view.info.dtype}, *view.device);
  TensorPack pack;
  pack.src.push_back(view);
  pack.dst.push_back(copy.view());
  plan_for("copy", define("copy", {view.info}, Attrs()), pack, backend_of(view.device),
           *view.device)
      ->run(pack);
  return copy.share();
}

// Whether a workspace that suits `offered` is enough for `needed`.
bool covers(const std::vector<TensorInfo>& offered, const std::vector<TensorInfo>& needed) {
  return std::equal(offered.begin(), offered.end(), needed.begin(), needed.end(),
                    [](auto& a, auto& b) { return a.bytes() >= b.bytes(); });
}

}  // namespace

std::vector<TensorInfo> Operator::validate(const std::string& name, std::vector<TensorInfo> src,
                                           const AttrWriter& attrs) {
  return define(name, std::move(src), attrs).dst;
}

Operator::Operator(const std::string& name, std::vector<TensorInfo> src, const AttrWriter& attrs,
                   Device* device)
    : name_(name), definition_(define(name, std::move(src), attrs)), device_(backend_of(device)) {
  TensorPack like;
  for (const TensorInfo& info : definition_.src) like.src.push_back({device, {}, info});
  workspace_ = plan_for(name_, definition_, like, device_, device_)->workspace(device_);
}

std::unique_lock<ForkSafeMutex> Operator::locked() {
  std::unique_lock lock(mutex_);
  if (mutex_.was_abandoned()) abandon(store_), abandon(plans_, kPlanBytes);
  return lock;
}

void Operator::check(const TensorPack& pack) const {
  naming(name_, [&] {
    check_tensors("src", pack.src, definition_.src, device_);
    check_tensors("dst", pack.dst, definition_.dst, device_);
    if (!pack.workspace.empty()) check_workspace(pack);
  });
}

void Operator::check_workspace(const TensorPack& pack) const {
  check_tensors("workspace", pack.workspace, workspace_, device_);
  for (size_t i = 0; i < pack.workspace.size(); ++i) {
    const TensorView& view = pack.workspace[i];
    const bool aligned = device_.is_host ? uintptr_t(view.address.host<std::byte>()) % 8 == 0
                                         : view.address.offset % kArenaAlignment == 0;
    require(view.info.is_contiguous() && aligned, "workspace[", i,
            "] must be contiguous and aligned as a new tensor is");
    const auto shared = [&](const ConstTensorView& other) {
      return overlap(view, other) != Overlap::None;
    };
    require(std::none_of(pack.src.begin(), pack.src.end(), shared) &&
                std::none_of(pack.dst.begin(), pack.dst.end(), shared) &&
                std::none_of(pack.workspace.begin(), &view, shared),
            "workspace[", i, "] shares memory with another tensor of the pack");
  }
}

void Operator::prepare(const TensorPack& pack) {
  check(pack);
  std::vector<ConstTensorHandle> weights;
  for (size_t i = definition_.first_weight; i < pack.src.size(); ++i)
    weights.push_back(copy_of(pack.src[i]));
  {
    const auto lock = locked();
    weights_ = std::move(weights);
    plans_.clear();
    store_ = {};
  }
  TensorPack bound = pack;
  bind(bound);
}

std::pair<std::shared_ptr<const Plan>, std::vector<ConstTensorHandle>> Operator::bind(
    TensorPack& pack) {
  const auto lock = locked();
  for (size_t i = 0; i < weights_.size(); ++i)
    pack.src[definition_.first_weight + i] = weights_[i].view;
  KeyWords key;
  append_signature(pack, key);
  std::shared_ptr<const Plan> plan = plans_.find(key);
  if (!plan) {
    plan =
        plan_for(name_, definition_, pack, device_, device_, weights_.empty() ? nullptr : &store_);
    plans_.insert(key, plan);
  }
  return {plan, weights_};
}

void Operator::run(const TensorPack& pack) {
  check(pack);
  TensorPack bound = pack;
  const auto [plan, weights] = bind(bound);
  // Other strides may need other temporaries than those that workspace() told of.
  if (!covers(workspace_, plan->workspace(device_))) bound.workspace.truncate(0);
  plan->run(bound);
}

}  // namespace tentacl
