#include "ops/recipe.h"

#include <utility>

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

class Check : public Kernel {
 public:
  explicit Check(Error error) : error_(std::move(error)) {}

  void run(const Address* operands) const override {
    if (*operands[0].host<uint8_t>()) throw error_;
  }

 private:
  Error error_;
};

Fingerprint& add_program(Fingerprint& function, const Program& program) {
  function.add(program.code.size());
  for (const auto& [op, dtype, args, bits] : program.code) function.add(op, dtype, args, bits);
  return function;
}

std::optional<Fingerprint> function_of(const Primitive& primitive) {
  Fingerprint function = Fingerprint().add(primitive.index());
  if (auto* step = std::get_if<Elementwise>(&primitive))
    return add_program(function, step->program);
  if (auto* step = std::get_if<Reduce>(&primitive))
    return add_program(add_program(function.add(step->kind), step->map), step->finish);
  return std::holds_alternative<Concatenate>(primitive) ? std::optional(function) : std::nullopt;
}

bool accumulates(const Primitive& primitive) {
  if (auto* step = std::get_if<Conv>(&primitive)) return step->product.accumulates;
  return std::holds_alternative<Gemm>(primitive) && std::get<Gemm>(primitive).accumulates;
}

}  // namespace

Operand Recipe::temporary(const TensorInfo& info, Device* device) {
  temporaries_.push_back({device, info.extent().size() * size_of(info.dtype)});
  return {device, info, slot_count() - 1};
}

Operand Recipe::constant(std::shared_ptr<Constant> values, const TensorInfo& info, Device* device) {
  const Operand result = temporary(info, device);
  temporaries_.back().constant = std::move(values);
  return result;
}

Operand Recipe::table(const std::vector<double>& values, const Dims& shape, DType dtype,
                      Device* device) {
  const auto as = [&]<class T>(T) {
    const std::vector<T> data(values.begin(), values.end());
    const TensorInfo info(shape, dtype);
    Device& home = device ? *device : *device_;
    const Buffer buffer = home.allocate(info.bytes());
    if (!data.empty()) home.upload({buffer.get(), 0}, data.data(), info.bytes());
    return constant(std::make_shared<Constant>(Constant{buffer}), info, &home);
  };
  if (is_float(dtype)) return size_of(dtype) == 4 ? as(float()) : as(double());
  return size_of(dtype) == 2 ? as(int16_t()) : size_of(dtype) == 4 ? as(int32_t()) : as(int64_t());
}

// A long one is the sum of two short tables, so that cached plans stay small.
Operand Recipe::iota(int64_t count, DType dtype, Device* device) {
  constexpr int64_t kShort = 4096;
  const auto multiples = [&](int64_t size, int64_t step) {
    std::vector<double> values;
    for (int64_t i = 0; i < size; ++i) values.push_back(i * step);
    return table(values, {size}, dtype, device);
  };
  if (count <= kShort) return multiples(count, 1);
  const Operand coarse = multiples(ceil_div(count, kShort), kShort);
  const Operand sums = temporary({{coarse.shape()[0], kShort}, dtype}, coarse.device);
  map(
      {coarse.with_axis(1), multiples(kShort, 1)}, [](const Values& in) { return in[0] + in[1]; },
      sums);
  return sums.view({{count}, dtype});
}

Program Recipe::widening_program(const Operands& src, const Formula& formula) {
  std::vector<DType> dtypes;
  for (const Operand& operand : src) dtypes.push_back(operand.dtype());
  return program_of(dtypes, [&](Values in) {
    for (Value& value : in) value = value.widened();
    return formula(in);
  });
}

void Recipe::map(const Operands& src, const Formula& formula, const Operand& dst) {
  elementwise(
      widening_program(src, [&](const Values& in) { return formula(in).cast(dst.dtype()); }), src,
      dst);
}

Operand Recipe::map(const Operands& src, const Formula& formula) {
  const Program program = widening_program(src, formula);
  const Operand dst = temporary({broadcast_shape(src), program.dtype()});
  elementwise(program, src, dst);
  return dst;
}

void Recipe::fill(const Operand& dst, double value) {
  Program program;
  Value::constant(program, dst.dtype(), value);
  elementwise(program, {}, dst);
}

void Recipe::fail_if(const Operand& flag, Error error) {
  const Operand here = on(&host_, flag);
  add_step(std::make_unique<Check>(std::move(error)), {here, here}, 1);
}

void Recipe::add_step(std::unique_ptr<Kernel> kernel, Operands operands, size_t source_count,
                      std::optional<Fingerprint> function) {
  release_held();
  originals_.erase(operands[source_count].slot);
  steps.push_back({std::move(kernel), std::move(operands), source_count, part_, function});
}

Operand Recipe::as(const Operand& operand, DType dtype, bool contiguous) {
  if (operand.dtype() == dtype && (!contiguous || operand.info.is_contiguous())) return operand;
  if (!contiguous) return copy_of(operand, operand.info.packed_as(dtype), device_);
  const Operand result = temporary({operand.shape(), dtype});
  copy(operand, result);
  return result;
}

void Recipe::write_reshaped(const Operand& dst, const Dims& shape,
                            const std::function<void(const Operand&)>& write,
                            std::optional<DType> contiguous_as) {
  const DType dtype = contiguous_as.value_or(dst.dtype());
  const auto view = dst.info.reshaped(shape);
  if (view && dst.dtype() == dtype && (!contiguous_as || view->is_contiguous()))
    return write(dst.view(*view));
  const TensorInfo layout(shape, dtype);
  const Operand written = temporary(layout);
  write(written);
  copy(written.view({dst.shape(), dtype}), dst);
}

void Recipe::elementwise(const Program& program, Operands src, const Operand& dst) {
  if (dst.info.size() == 0) return;
  for (Operand& operand : src) operand.info = operand.info.broadcast_to(dst.shape());
  src.push_back(dst);
  append(Elementwise{program}, src, src);
}

void Recipe::add(const Primitive& primitive, Operands src, const Operand& dst,
                 std::optional<DType> dtype) {
  if (dst.info.size() == 0) return;
  for (Operand& operand : src) operand = on(dst.device, operand);
  src.push_back(dst);
  const auto is_float16 = [](const Operand& x) { return x.dtype() == DType::Float16; };
  const bool casts = dtype && !(std::ranges::all_of(src, is_float16) &&
                                backend_of(dst.device).takes_halves(primitive));
  Operands wanted = src;
  for (Operand& operand : wanted) {
    if (casts && operand.dtype() != dtype) operand.relayout(operand.info.packed_as(*dtype));
  }
  append(primitive, src, wanted);
}

void Recipe::as_block(const std::function<void()>& lower) {
  held_.emplace();
  try {
    lower();
  } catch (...) {
    held_.reset();
    throw;
  }
  if (held_ && held_->size() == 2) {
    const std::vector<Request> pair = *std::exchange(held_, std::nullopt);
    if (!join(pair[0], pair[1])) held_ = pair;
  }
  release_held();
}

bool Recipe::join(const Request& first, const Request& second) {
  const auto* gemm = std::get_if<Gemm>(&first.primitive);
  const auto* window = std::get_if<Window>(&second.primitive);
  if (!gemm || !window || first.given != first.wanted || second.given != second.wanted)
    return false;
  const Operand &written = first.given.back(), &read = second.given[0];
  if (written.slot != read.slot || written.offset != read.offset) return false;
  Operands given(first.given.begin(), first.given.end() - 1);
  given.insert(given.end(), second.given.begin() + 1, second.given.end());
  Operands wanted = given;
  auto kernel = device_->configure_block({*gemm, *window, first.given, second.given}, wanted);
  if (!kernel) return false;
  add_configured(std::move(kernel), given, std::move(wanted), false, {});
  return true;
}

void Recipe::release_held() {
  if (!held_) return;
  const std::vector<Request> requests = *std::exchange(held_, std::nullopt);
  for (const auto& [primitive, given, wanted] : requests) append(primitive, given, wanted);
}

void Recipe::append(const Primitive& primitive, const Operands& given, Operands wanted) {
  if (held_) return held_->push_back({primitive, given, std::move(wanted)});
  auto kernel = backend_of(given.back().device).configure(primitive, wanted);
  add_configured(std::move(kernel), given, std::move(wanted), accumulates(primitive),
                 function_of(primitive));
}

void Recipe::add_configured(std::unique_ptr<Kernel> kernel, const Operands& given, Operands wanted,
                            bool accumulates, std::optional<Fingerprint> function) {
  const Operand& dst = given.back();
  const size_t source_count = given.size() - 1;
  for (size_t i = 0; i < source_count; ++i) {
    if (wanted[i].slot != Operand::kUnplaced) continue;
    wanted[i] = copy_of(given[i], wanted[i].info, dst.device);
  }
  const bool indirect = wanted.back().slot == Operand::kUnplaced;
  if (indirect) wanted.back() = temporary(wanted.back().info, dst.device);
  const Operand written = wanted.back();
  if (accumulates) copy(dst, written);
  for (const TensorInfo& info : kernel->workspace) wanted.push_back(temporary(info, dst.device));
  add_step(std::move(kernel), std::move(wanted), source_count, function);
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

std::optional<Operand> Recipe::host_original(const Operand& operand) const {
  const auto found = originals_.find(operand.slot);
  if (found == originals_.end() || found->second.dtype() != operand.dtype()) return std::nullopt;
  return found->second.view(operand.info, operand.offset);
}

void Recipe::on_host(const std::function<void()>& lower) {
  struct Restore {
    Backend *&device, *const was;
    ~Restore() { device = was; }
  } const restore{device_, std::exchange(device_, &host_)};
  lower();
}

Operand Recipe::reshape(const Operand& operand, const Dims& shape) {
  if (const auto view = operand.info.reshaped(shape)) return operand.view(*view);
  const DType dtype = operand.dtype();
  return as(operand, dtype, true).view({shape, dtype});
}

void Recipe::copy(const Operand& src, const Operand& dst) {
  if (dst.info.size() == 0 || src.coincides(dst)) return;
  if (src.dtype() == DType::Complex128 || dst.dtype() == DType::Complex128) {
    if (!is_complex(src.dtype()) || !is_complex(dst.dtype())) {
      fail(ErrorKind::Type, "complex128 converts only to and from complex64");
    }
    const auto parts = [](const Operand& x) {
      return x.reinterpreted(size_of(x.dtype()) == 8 ? DType::Float32 : DType::Float64);
    };
    copy(parts(src), parts(dst));
  } else if (src.device == dst.device || (src.info.weak && src.device->is_host)) {
    elementwise(Program::copy(src.dtype(), dst.dtype()), {src}, dst);
  } else if (!src.device->is_host && !dst.device->is_host) {
    copy(on(&host_, src), dst);
  } else {
    transfer(src, dst);
  }
}

// Only dense blocks cross. Each side packs, casts or unpacks with its own kernels.
void Recipe::transfer(const Operand& src, const Operand& dst) {
  if (src.info.is_dense() && src.info.is_laid_out_as(dst.info)) {
    add_step(std::make_unique<Transfer>(src, dst), {src, dst}, 1, Fingerprint());
    const bool is_whole =
        dst.slot >= first_temporary_ && temporary_in(dst.slot).bytes == dst.info.bytes();
    if (is_whole && src.device->is_host && src.slot < first_temporary_) originals_[dst.slot] = src;
  } else if (dst.info.is_dense() && src.info.unbroadcast().shape == dst.shape() &&
             (!src.info.is_dense() || size_of(dst.dtype()) < size_of(src.dtype()))) {
    transfer(copy_of(src, dst.info, src.device), dst);
  } else {
    copy(on(dst.device, src), dst);
  }
}

}  // namespace tentacl
