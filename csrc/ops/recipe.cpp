#include "ops/recipe.h"

namespace tentacl {
namespace {

// Moves a dense block of bytes between the host and a device.
class Transfer : public Kernel {
 public:
  Transfer(const Operand& src, const Operand& dst)
      : from_(*src.device), to_(*dst.device), bytes_(src.info.bytes()) {}

  void run(const Address* operands) const override {
    if (from_.is_host) {
      to_.upload(operands[1], operands[0].host<std::byte>(), bytes_);
    } else {
      from_.download(operands[1].host<std::byte>(), operands[0], bytes_);
    }
  }

 private:
  Device &from_, &to_;
  int64_t bytes_;
};

// Whether each element lies at the same place in both.
bool same_layout(const TensorInfo& a, const TensorInfo& b) {
  if (a.shape != b.shape || a.dtype != b.dtype) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace

Operand Recipe::temporary(const TensorInfo& info, Device* device) {
  temporaries.push_back({device, info, first_temporary_ + int(temporaries.size())});
  return temporaries.back();
}

void Recipe::elementwise(const Program& program, Operands src, const Operand& dst) {
  if (dst.info.size() == 0) return;
  for (Operand& operand : src) operand.info = operand.info.broadcast_to(dst.shape());
  src.push_back(dst);
  append(Elementwise{program}, src, src);
}

void Recipe::add(const Primitive& primitive, Operands src, const Operand& dst, DType dtype) {
  if (dst.info.size() == 0) return;
  for (Operand& operand : src) operand = on(dst.device, operand);
  src.push_back(dst);
  Operands wanted = src;
  for (Operand& operand : wanted) {
    if (operand.dtype() != dtype) operand.relayout(operand.info.packed_as(dtype));
  }
  append(primitive, src, wanted);
}

void Recipe::append(const Primitive& primitive, const Operands& given, Operands wanted) {
  const Operand& dst = given.back();
  const size_t source_count = given.size() - 1;
  auto kernel = backend_of(dst.device).configure(primitive, wanted);
  for (size_t i = 0; i < source_count; ++i) {
    if (wanted[i].slot != Operand::kUnplaced) continue;
    wanted[i] = copy_of(given[i], wanted[i].info, dst.device);
  }
  const bool indirect = wanted.back().slot == Operand::kUnplaced;
  if (indirect) wanted.back() = temporary(wanted.back().info, dst.device);
  const Operand written = wanted.back();
  for (const TensorInfo& info : kernel->workspace) wanted.push_back(temporary(info, dst.device));
  steps.push_back({std::move(kernel), std::move(wanted), source_count});
  if (indirect) copy(written, dst);
}

// Axes that are broadcast in `layout` are copied once, not once per repeat.
Operand Recipe::copy_of(const Operand& operand, const TensorInfo& layout, Device* device) {
  const Operand result = temporary(layout, device);
  const TensorInfo distinct = layout.unbroadcast();
  Operand source = operand;
  source.info.shape = distinct.shape;
  copy(source, result.view(distinct));
  return result;
}

Operand Recipe::on(Device* device, const Operand& operand) {
  if (operand.device == device) return operand;
  return copy_of(operand, operand.info.packed_as(operand.dtype()), device);
}

Operand Recipe::reshape(const Operand& operand, const Dims& shape) {
  if (const auto view = operand.info.reshaped(shape)) return operand.view(*view);
  const DType dtype = operand.dtype();
  return copy_of(operand, {operand.shape(), dtype}, operand.device).view({shape, dtype});
}

void Recipe::copy(const Operand& src, const Operand& dst) {
  if (dst.info.size() == 0) return;
  if (src.device == dst.device || (src.info.weak && src.device->is_host)) {
    elementwise(Program::copy(src.dtype(), dst.dtype()), {src}, dst);
  } else if (!src.device->is_host && !dst.device->is_host) {
    copy(on(&host_, src), dst);
  } else {
    transfer(src, dst);
  }
}

// Only dense blocks cross. Each side packs, casts or unpacks with its own kernels.
void Recipe::transfer(const Operand& src, const Operand& dst) {
  if (src.info.is_dense() && same_layout(src.info, dst.info)) {
    steps.push_back({std::make_unique<Transfer>(src, dst), {src, dst}, 1});
  } else if (dst.info.is_dense() && src.info.unbroadcast().shape == dst.shape() &&
             (!src.info.is_dense() || size_of(dst.dtype()) < size_of(src.dtype()))) {
    transfer(copy_of(src, dst.info, src.device), dst);
  } else {
    copy(on(dst.device, src), dst);
  }
}

}  // namespace tentacl
