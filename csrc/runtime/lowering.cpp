#include "runtime/lowering.h"

#include <bit>

#include "cpu/backend.h"

namespace tentacl {
namespace {

// Host kernels take any alignment, so there it must not tell plans apart.
int64_t alignment_of(const ConstTensorView& view) {
  if (view.device->is_host) return 1;
  const uint64_t elements = view.address.offset / size_of(view.info.dtype);
  return int64_t(1) << std::countr_zero(elements | Operand::kMaxAlignment);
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

void append_signature(const ConstTensorView& view, KeyWords& words) {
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

Operand operand_for(const ConstTensorView& view, int slot) {
  return {view.device, view.info, slot, 0, alignment_of(view)};
}

double lower(Recipe& recipe, const Definition& definition, Operands src, const Operands& dst,
             Overlap overlap) {
  Backend& device = recipe.device();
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
  double work = definition.flops / Plan::kFlopsPerElement;
  for (const Operand& operand : src) work += operand.info.size();
  for (const Operand& operand : dst) work += operand.info.size();
  return work;
}

std::shared_ptr<Plan> plan_for(const std::string& name, const Definition& definition,
                               const TensorPack& like, Backend& device, Device& results_device,
                               ConstantStore* store) {
  int slot = 0;
  require(like.dst.empty() || like.dst.size() == definition.dst.size(), name, ": it has ",
          definition.dst.size(), " results, so it takes no out");
  Recipe recipe(device, cpu::backend(), like.src.size() + definition.dst.size());
  recipe.writes_to_out = !like.dst.empty();
  Operands src, dst;
  for (size_t i = 0; i < like.src.size(); ++i) {
    const ConstTensorView& view = like.src[i];
    src.push_back(operand_for(view, slot++));
    src.back().info.dtype = definition.src[i].dtype;
    if (store && i >= definition.first_weight)
      src.back() = recipe.constant(store->borrow(view.address.memory), view.info, view.device);
  }
  for (size_t i = 0; i < definition.dst.size(); ++i) {
    dst.push_back(like.dst.empty() ? Operand{&results_device, definition.dst[i], slot++}
                                   : operand_for(like.dst[i], slot++));
  }
  return naming(name, [&] {
    for (size_t i = 0; i < like.dst.size(); ++i) {
      check_destination(definition, definition.dst[i], like.dst[i].info);
    }
    const double work = lower(recipe, definition, src, dst, overlap(like));
    if (store) store->fold(recipe);
    return std::make_shared<Plan>(std::move(recipe), definition.src, dst, std::vector{name}, work);
  });
}

void append_signature(const TensorPack& pack, KeyWords& words) {
  for (const auto& view : pack.src) append_signature(view, words);
  for (const auto& view : pack.dst) append_signature(view, words);
  words.push_back(pack.src.size() << 8 | uint64_t(overlap(pack)));
}

}  // namespace tentacl
