#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ops/backend.h"
#include "ops/value.h"

namespace tentacl {

// The kernels that an operator is lowered to, in order, and the temporaries between them. It adds
// the casts, copies and transfers that kernels need, so that neither operators nor kernels do.
class Recipe {
 public:
  struct Step {
    std::unique_ptr<Kernel> kernel;
    Operands operands;  // Sources, destination, workspace.
    size_t source_count;
    int part;
    // Stands for what it computes from its operands, if that is of a kind that weights go through.
    std::optional<Fingerprint> function;

    std::span<const Operand> sources() const { return {operands.data(), source_count}; }
    const Operand& result() const { return operands[source_count]; }
  };
  struct Temporary {
    Device* device;
    int64_t bytes;
    std::shared_ptr<Constant> constant;  // Null if it lives in the arena.
  };

  // Work runs on `device`. Slots below `first_temporary` are the caller's.
  Recipe(Backend& device, Backend& host, int first_temporary)
      : device_(&device), host_(host), first_temporary_(first_temporary) {}

  // A network's recipe has a part for each operator.
  void begin_part(int part, Backend& device) { part_ = part, device_ = &device; }

  // `info` must be dense, apart from broadcast axes.
  Operand temporary(const TensorInfo& info) { return temporary(info, device_); }
  Operand temporary(const TensorInfo& info, Device* device);

  Operand constant(std::shared_ptr<Constant> values, const TensorInfo& info, Device* device);

  // A table that is made once, with the plan.
  // It is int16, int32, int64, float32 or float64, and on the recipe's device unless another is
  // given.
  Operand table(const std::vector<double>& values, const Dims& shape, DType dtype,
                Device* device = nullptr);
  // 0, 1, ... count - 1.
  Operand iota(int64_t count, DType dtype, Device* device = nullptr);

  // Sources are broadcast to the destination's shape. They may be weak scalars on the host.
  void elementwise(const Program& program, Operands src, const Operand& dst);
  // The same for a formula, which gets 16-bit floats widened. Its result is cast to dst's dtype.
  void map(const Operands& src, const Formula& formula, const Operand& dst);
  // The same into a new temporary.
  Operand map(const Operands& src, const Formula& formula);
  static Program widening_program(const Operands& src, const Formula& formula);
  void fill(const Operand& dst, double value);
  // Runs any other primitive; with `dtype`, after casting all its operands to that.
  void add(const Primitive& primitive, Operands src, const Operand& dst,
           std::optional<DType> dtype = {});
  // Runs `lower`. If it adds just a Gemm and a Window on that one's result, which nothing else may
  // read, the device can make them one kernel.
  void as_block(const std::function<void()>& lower);
  void add_step(std::unique_ptr<Kernel> kernel, Operands operands, size_t source_count,
                std::optional<Fingerprint> function = {});
  // Stops the run with this error if the one boolean is true. On OpenCL it waits for that boolean.
  void fail_if(const Operand& flag, Error error);
  // Broadcasts and casts, within a device or between any two. Nothing is copied onto itself.
  void copy(const Operand& src, const Operand& dst);
  // The operand itself if it is on `device`, else a copy there.
  Operand on(Device* device, const Operand& operand);
  // The operand itself if it has this dtype, else a copy; with `contiguous`, also unless in C
  // order.
  Operand as(const Operand& operand, DType dtype, bool contiguous = false);
  // Lets `write` fill dst as a tensor of another shape, through a temporary if no view can be had.
  // With `contiguous_as`, that tensor is in C order and of that dtype.
  void write_reshaped(const Operand& dst, const Dims& shape,
                      const std::function<void(const Operand&)>& write,
                      std::optional<DType> contiguous_as = {});
  // A view where the strides allow one, else a view of a copy.
  Operand reshape(const Operand& operand, const Dims& shape);

  // The caller's array that an operand is a copy of, if it is one.
  std::optional<Operand> host_original(const Operand& operand) const;
  // Lets `lower` add steps for the host.
  void on_host(const std::function<void()>& lower);

  Backend& device() const { return *device_; }
  Backend& host() const { return host_; }

  int first_temporary() const { return first_temporary_; }
  int slot_count() const { return first_temporary_ + int(temporaries_.size()); }
  Temporary& temporary_in(int slot) { return temporaries_[slot - first_temporary_]; }

  bool writes_to_out = false;  // The caller would then see what a run that fails has written.
  std::vector<Step> steps;

 private:
  struct Request {
    Primitive primitive;
    Operands given, wanted;
  };

  Operand copy_of(const Operand& operand, const TensorInfo& layout, Device* device);
  void append(const Primitive& primitive, const Operands& given, Operands wanted);
  void add_configured(std::unique_ptr<Kernel> kernel, const Operands& given, Operands wanted,
                      bool accumulates, std::optional<Fingerprint> function);
  bool join(const Request& first, const Request& second);
  void release_held();
  void transfer(const Operand& src, const Operand& dst);

  Backend* device_;
  Backend& host_;
  int first_temporary_, part_ = 0;
  std::vector<Temporary> temporaries_;
  std::map<int, Operand> originals_;          // By the slots that hold copies of them.
  std::optional<std::vector<Request>> held_;  // During as_block().
};

}  // namespace tentacl
