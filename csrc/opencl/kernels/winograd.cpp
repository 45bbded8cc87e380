#include "opencl/kernels/winograd.h"

#include "cl_sources.h"
#include "core/inline_vector.h"
#include "opencl/kernels/costs.h"
#include "opencl/kernels/gemm.h"
#include "opencl/kernels/kernel_builder.h"
#include "ops/variants.h"
#include "ops/winograd.h"

namespace tentacl::opencl {
namespace {

constexpr int64_t kPositions = 36;
// An item holds 36 vectors in registers, so small groups spread more evenly over a device.
constexpr int64_t kWidth = 4, kGroupSize = 64;
// For transformed inputs and their sums. A larger convolution takes several passes.
constexpr int64_t kWorkspaceBytes = 128 << 20;

struct Sizes {
  Sizes(const DeviceInfo& device, const Operands& operands) {
    const Dims& out = operands.back().shape();
    channels = operands[0].shape()[3], outputs = out[3];
    down = ceil_div(out[1], 4), across = ceil_div(out[2], 4), tiles = out[0] * down * across;
    const int64_t room = is_forced("device.small_workspace")
                             ? 32 << 10
                             : std::min(kWorkspaceBytes, device.max_allocation / 4);
    const int64_t tile_bytes = kPositions * (channels + outputs) * sizeof(float);
    passes = ceil_div(tiles, std::max<int64_t>(room / tile_bytes, 1));
    pass_tiles = ceil_div(tiles, passes);
  }

  // One of the products' operands.
  static TensorInfo matrices(int64_t rows, int64_t columns) {
    return {{1, 1, kPositions, rows, columns}, DType::Float32};
  }

  int64_t channels, outputs, down, across, tiles, passes, pass_tiles;
};

class Winograd final : public Kernel {
 public:
  Winograd(Scheduler& scheduler, const Conv& conv, const Operands& operands)
      : scheduler_(scheduler),
        inputs_(operands.size()),
        weights_(inputs_ + 1),
        sums_(inputs_ + 2),
        filter_layout_(Fingerprint().add(kPositions, operands[1].shape(), operands[1].strides())) {
    const Sizes sizes(scheduler.info(), operands);
    workspace = {Sizes::matrices(sizes.pass_tiles, sizes.channels),
                 Sizes::matrices(sizes.outputs, sizes.channels),
                 Sizes::matrices(sizes.pass_tiles, sizes.outputs)};
    Device* const device = operands.back().device;
    product_ = make_product(
        scheduler,
        {{device, workspace[0]}, {device, workspace[1].transposed()}, {device, workspace[2]}},
        Gemm{Program::identity(DType::Float32)}, nullptr);
    weight_transform_ = build(Weights, conv, operands, sizes, 0);
    for (int64_t first = 0; first < sizes.tiles; first += sizes.pass_tiles) {
      passes_.push_back({build(Inputs, conv, operands, sizes, first),
                         build(Outputs, conv, operands, sizes, first)});
    }
    workspace.insert(workspace.end(), product_->workspace.begin(), product_->workspace.end());
    choices = product_->choices;
    variants = product_->variants;
    variants.push_back("conv.winograd");
  }

  void prepare(std::span<const ConstantSource> sources) override {
    const auto [constant, address] = sources[1];
    if (!constant) return;
    Buffer& kept = constant->packings[Fingerprint(filter_layout_).add(address.offset)];
    if (!kept) {
      const Buffer made = scheduler_.pool().allocate(workspace[1].bytes());
      std::vector<Address> addresses(weights_ + 1);
      addresses[1] = address, addresses[weights_] = {made.get(), 0};
      weight_transform_->run(addresses.data());
      kept = made;
    }
    transformed_weights_ = kept;
  }

  void run(const Address* operands) const override {
    for_each_part(operands, [](const Kernel& part, const Address* own) { part.run(own); });
  }

  double timed_run(const Address* operands, Device& device) const override {
    double seconds = 0;
    for_each_part(operands, [&](const Kernel& part, const Address* own) {
      seconds += part.timed_run(own, device);
    });
    return seconds;
  }

 private:
  enum Stage { Weights, Inputs, Outputs };  // As in cl/winograd.cl.
  struct Pass {
    std::unique_ptr<Kernel> input_transform, output_transform;
  };

  template <class Run>
  void for_each_part(const Address* given, const Run& run) const {
    InlineVector<Address, 16> addresses;
    for (size_t i = 0; i < inputs_ + workspace.size(); ++i) addresses.push_back(given[i]);
    if (transformed_weights_) {
      addresses[weights_] = {transformed_weights_.get(), 0};
    } else {
      run(*weight_transform_, addresses.data());
    }
    for (const Pass& pass : passes_) {
      run(*pass.input_transform, addresses.data());
      run(*product_, addresses.data() + inputs_);
      run(*pass.output_transform, addresses.data());
    }
  }

  std::unique_ptr<Kernel> build(Stage stage, const Conv& conv, const Operands& operands,
                                const Sizes& sizes, int64_t first_tile) const {
    const Operand &image = operands[0], &filters = operands[1], &result = operands.back();
    const Operand& walked = stage == Weights ? filters : stage == Inputs ? image : result;
    const int matrix = stage == Weights ? weights_ : stage == Inputs ? inputs_ : sums_;
    const int64_t channels = walked.shape()[3], elements = workspace[matrix - inputs_].size();
    const int64_t width = channels % kWidth == 0 && walked.is_aligned_along(3, kWidth) ? kWidth : 1;
    const int64_t items = elements / kPositions / width;
    const bool biased = operands.size() == 4;

    KernelBuilder builder(scheduler_, operands,
                          window_reach(conv.y, conv.x, image.info) + elements + 2.0 * sizes.tiles);
    builder.define("STAGE", int(stage));
    builder.define("WIDTH", width);
    builder.define("NEAR", winograd::kNear, "f");
    builder.define("FAR", winograd::kFar, "f");
    if (stage == Outputs) {
      builder.program("compute", conv.product.activation);
      builder.define("BIASED", biased);
      builder.define("ACCUMULATES", conv.product.accumulates);
      builder.tensors(operands);
    } else {
      builder.tensor(stage == Weights ? 1 : 0, DType::Float32);
    }
    builder.tensor(matrix, DType::Float32);
    builder.indices({items, first_tile, sizes.tiles - 1});
    builder.indices({conv.y.input, conv.x.input, sizes.channels});
    builder.indices({conv.y.pad_before, conv.x.pad_before, conv.y.output, conv.x.output});
    builder.indices({biased ? operands[2].strides()[0] : 0});
    for (const int64_t count : {channels / width, sizes.across, sizes.down}) builder.divisor(count);
    for (const Operand* operand : {&image, &filters, &result}) builder.indices(operand->strides());

    BoundLaunch launch = builder.build(cl_source::winograd);
    launch.cover(items, kGroupSize);
    return builder.sequence({}, {launch});
  }

  Scheduler& scheduler_;
  // Positions among the addresses. They are in the product's order, and its workspace follows.
  const int inputs_, weights_, sums_;
  const Fingerprint filter_layout_;
  std::unique_ptr<Kernel> weight_transform_, product_;
  std::vector<Pass> passes_;
  Buffer transformed_weights_;
};

}  // namespace

bool can_run_winograd(const DeviceInfo& device, const Conv& conv, const Operands& operands) {
  const double weight_bytes = 4.0 * operands[1].info.bytes();
  return winograd::suits(conv, operands) &&
         weight_bytes <= std::min(kWorkspaceBytes, device.max_allocation);
}

// The weights are taken to be constant, as a network's are.
bool winograd_is_faster(const DeviceInfo& device, const Operands& operands) {
  const Operand &image = operands[0], &result = operands.back();
  if (!image.info.is_unit(3) || !result.info.is_unit(3)) return false;  // It would not coalesce.
  const Sizes sizes(device, operands);
  const double pairs = double(sizes.channels) * sizes.outputs, rows = kPositions * sizes.pass_tiles;
  const double pixels = double(image.info.size()) + result.info.size();
  const double transformed = rows * (sizes.channels + sizes.outputs);
  const double transforms =
                   2 * launch_seconds(device, 0, (pixels / sizes.passes + transformed) / 2),
               products =
                   launch_seconds(device, 2 * rows * pairs, transformed + kPositions * pairs);
  const double direct =
      launch_seconds(device, 18 * pairs * result.shape().first(3).product(), pixels + 9 * pairs);
  return sizes.passes * (transforms + products) < direct;
}

std::unique_ptr<Kernel> make_winograd(Scheduler& scheduler, const Conv& conv,
                                      const Operands& operands) {
  return std::make_unique<Winograd>(scheduler, conv, operands);
}

}  // namespace tentacl::opencl
