// What the CPU and OpenCL back ends implement.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/device.h"
#include "ops/constant.h"
#include "ops/operand.h"
#include "ops/primitives.h"

namespace tentacl {

// A primitive configured for one device, and for fixed shapes and strides. It holds no tensors, and
// may run on several threads at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Offers the sources that will never change, for packing.
  virtual void prepare(std::span<const ConstantSource> /*sources*/) {}
  // Takes the addresses of the sources, the destination and the workspace, in that order.
  virtual void run(const Address* operands) const = 0;
  // The same, but waits for its device, and returns the seconds that the work took there.
  virtual double timed_run(const Address* operands, Device& device) const {
    device.sync();
    const auto start = std::chrono::steady_clock::now();
    run(operands);
    device.sync();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  // One of several ways to do the problem that `key` stands for, which a tuner may compare.
  struct Choice {
    std::string key, name;
    int index;
    std::vector<std::string> candidates;  // The names of all, but only for the tuner.
  };

  std::vector<Choice> choices;  // Each may decide which follow it.
  std::vector<TensorInfo> workspace;
  std::vector<std::string_view> variants;  // Those of Backend::variants() that it uses.
};

// A Gemm, and a Window that alone reads its result, each with its operands.
struct LayerPair {
  const Gemm& gemm;
  const Window& window;
  const Operands &product, &depthwise;
};

// Rough speeds, for choosing a device.
struct Speed {
  double flops, bytes_per_second, latency_seconds;
  int64_t tasks;  // How many independent pieces of work keep it busy.
};

class Backend : public Device {
 public:
  // The last operand is the destination. Any operand may be replaced through Operand::relayout, and
  // is then copied in before the kernel runs, or out after it.
  virtual std::unique_ptr<Kernel> configure(const Primitive& primitive, Operands& operands) = 0;
  // One kernel for both steps, or null if they are better apart. `operands` are theirs but for the
  // one between them, and may be replaced as in configure().
  virtual std::unique_ptr<Kernel> configure_block(const LayerPair&, Operands&) { return nullptr; }
  // Whether Attend on these operands beats two products and a softmax.
  virtual bool attends(const Attend&, const Operands&) const { return false; }
  virtual std::vector<std::string_view> variants() const = 0;
  virtual bool can_hold(const TensorInfo& info) const = 0;
  virtual int64_t max_allocation() const = 0;
  // Whether it can do this float32 primitive on operands that are all float16, apart from
  // a Normalize's weight and bias. Those of Attend may be any mixture of the two.
  virtual bool takes_halves(const Primitive&) const { return false; }
  // Whether a quantised Gemm or Conv takes the bytes of a as int8, not uint8.
  virtual bool has_signed_bytes() const { return false; }
  // The most complex numbers, with parts of this dtype, in one Fourier step.
  virtual int64_t longest_fourier(DType) const { return Fourier::kMaxSize; }
  virtual Speed speed() const = 0;

 protected:
  using Device::Device;
};

// Every device is a back end; `core` just cannot say so.
inline Backend& backend_of(Device* device) { return *static_cast<Backend*>(device); }

}  // namespace tentacl
