#include "ops/custom.h"

#include "core/hook.h"

namespace tentacl {
namespace {

class CustomKernel final : public Kernel {
 public:
  CustomKernel(CustomCall call, const Operands& operands) : call_(std::move(call)) {
    for (const Operand& x : operands) views_.push_back({x.device, {}, {x.shape(), x.dtype()}});
    variants = {operands.back().device->is_host ? "custom.numpy" : "custom.pyopencl"};
  }

  void run(const Address* operands) const override {
    std::vector<TensorView> views = views_;
    for (TensorView& view : views) view.address = *operands++;
    call_hook([&] { return custom_hooks.run(call_, views); });
  }

 private:
  CustomCall call_;
  std::vector<TensorView> views_;
};

void lower_custom(const CustomCall& call, Recipe& recipe, const Operands& src,
                  const Operands& dst) {
  if (call.host_only && !recipe.device().is_host)
    fail(ErrorKind::Unsupported, "it was registered with no OpenCL code");
  if (std::ranges::all_of(dst, [](const Operand& x) { return x.info.size() == 0; })) return;
  Operands operands;
  for (const Operand& x : src) operands.push_back(recipe.as(x, x.dtype(), true));
  for (const Operand& x : dst)
    operands.push_back(x.info.is_contiguous() ? x : recipe.temporary({x.shape(), x.dtype()}));
  auto kernel = std::make_unique<CustomKernel>(call, operands);
  // A step with a workspace is never folded into a constant.
  operands.push_back(recipe.temporary({{0}, DType::UInt8}));
  recipe.add_step(std::move(kernel), operands, src.size());
  for (size_t i = 0; i < dst.size(); ++i) recipe.copy(operands[src.size() + i], dst[i]);
}

}  // namespace

Definition define_custom(const std::string& name, std::vector<TensorInfo> src, Attrs& attrs) {
  if (attrs.has("quantized")) fail(ErrorKind::Type, "does not take QTensors");
  if (std::ranges::any_of(src, &TensorInfo::weak))
    fail(ErrorKind::Type, "its operands are arrays; pass a number as a keyword parameter");
  const std::optional<Attr> given = attrs.take("json");
  const std::string* parameters = given ? given->get<std::string>() : nullptr;
  attrs.refuse_rest();
  CustomCall call{name.substr(kCustomPrefix.size()), parameters ? *parameters : "{}", src};
  call_hook([&] { return custom_hooks.define(call); });

  Definition op;
  op.src = std::move(src);
  op.dst = call.dst;
  op.host_only = call.host_only;
  op.lower = [call](Recipe& recipe, const Operands& sources, const Operands& results) {
    lower_custom(call, recipe, sources, results);
  };
  return op;
}

}  // namespace tentacl
