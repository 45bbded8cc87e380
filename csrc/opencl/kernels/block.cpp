#include "opencl/kernels/costs.h"
#include "opencl/kernels/gemm.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

constexpr int64_t kQuad = 4, kMaxTaps = 25;

// How an axis is cut into regions; see cl/regions.cl.
struct Cut {
  int64_t count, pixels, outputs;
};

Cut cut_into(const WindowAxis& axis, int64_t outputs) {
  return {ceil_div(axis.output, outputs),
          std::min((outputs - 1) * axis.stride + axis.kernel, axis.input), outputs};
}

// The fewest regions of at most this many pixels.
std::array<Cut, 2> cut_image(const Window& window, int64_t pixels) {
  std::array<Cut, 2> best{cut_into(window.y, 1), cut_into(window.x, 1)};
  for (int64_t rows = 1; rows <= std::min(window.y.output, pixels); ++rows) {
    for (int64_t columns = 1; columns <= std::min(window.x.output, pixels / rows); ++columns) {
      const Cut y = cut_into(window.y, rows), x = cut_into(window.x, columns);
      if (y.pixels * x.pixels <= pixels && y.count * x.count < best[0].count * best[1].count)
        best = {y, x};
    }
  }
  return best;
}

bool can_join(const LayerPair& block) {
  const Window& window = block.window;
  const Operand &a = block.product[0], &c = block.product.back();
  const Operand &image = block.depthwise[0], &dst = block.depthwise.back();
  const Dims matrix{1, 1, 1, image.shape().first(3).product(), image.shape()[3]};
  const auto is_modest = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.stride <= axis.kernel &&
           std::max(axis.pad_before, axis.pad_after) < axis.kernel;
  };
  return (a.dtype() == DType::Float32 || a.dtype() == DType::Float16) && !block.gemm.accumulates &&
         window.reduction == Window::Depthwise && is_modest(window.y) && is_modest(window.x) &&
         window.y.kernel * window.x.kernel <= kMaxTaps && c.shape() == matrix &&
         c.info.is_contiguous() && image.info.is_contiguous() && matrix.back() % kQuad == 0 &&
         dst.is_aligned_along(3, kQuad) && a.strides().back() == 1 &&
         a.strides()[Gemm::kBatchRank] >= 1 && a.shape().back() <= kRoundDepth;
}

struct Option {
  Tiling tiling;
  std::array<Cut, 2> cuts;
  int64_t rows;
};

// Each tile's, fastest first.
std::vector<Option> rank_options(Scheduler& scheduler, const LayerPair& block, ProductSize size) {
  std::vector<Option> options;
  for (const int64_t tile_rows : {128, 64}) {
    const auto cuts = cut_image(block.window, tile_rows);
    size.rows = block.depthwise[0].shape()[0] * cuts[0].count * cuts[1].count * tile_rows;
    for (const Tiling& tiling : rank_tilings(scheduler, size)) {
      if (tiling.tile->rows == tile_rows && tiling.tile->columns == 32 && tiling.splits == 1)
        options.push_back({tiling, cuts, size.rows});
    }
  }
  std::ranges::stable_sort(options, {}, [](const Option& option) {
    return is_forced(option.tiling.tile->name) ? -1 : option.tiling.seconds;
  });
  return options;
}

// `operands` are the product's sources, and then the depthwise convolution's but the first.
std::unique_ptr<Kernel> build(Scheduler& scheduler, const LayerPair& block, const Option& option,
                              const Operands& operands) {
  const int weight = block.product.size() - 1;
  const bool is_shifted = block.depthwise.size() == 4;
  const Operand& dst = operands.back();
  const auto describe = [&](KernelBuilder& builder) {
    builder.program("after", block.window.activation);
    builder.define("TAPS_DOWN", block.window.y.kernel);
    builder.define("TAPS_ACROSS", block.window.x.kernel);
    builder.define("SHIFTED", is_shifted);
    builder.tensor(weight, dst.dtype());
    builder.tensor(weight + is_shifted, dst.dtype());
    for (const int i : {0, 1}) {
      const auto& [count, pixels, outputs] = option.cuts[i];
      builder.axis(i == 0 ? block.window.y : block.window.x, dst.strides()[1 + i]);
      for (const int64_t value : {count, pixels, outputs}) builder.divisor(value);
      builder.indices({operands[weight].strides()[1 + i]});
    }
    builder.indices({dst.strides()[0]});
  };
  Operands product = block.product;
  product[0].info.shape[Gemm::kBatchRank] = product.back().info.shape[Gemm::kBatchRank] =
      option.rows;
  return make_product(
      scheduler, product, block.gemm,
      {option.tiling, int(block.depthwise.size()) - 2, double(dst.info.extent().size()), describe});
}

}  // namespace

std::unique_ptr<Kernel> make_block(Scheduler& scheduler, const LayerPair& block,
                                   Operands& operands) {
  if (!can_join(block)) return nullptr;
  const Operand &image = block.depthwise[0], &dst = block.depthwise.back();
  const ProductSize size{1, block.product[0].shape()[Gemm::kBatchRank], image.shape()[3],
                         block.product[0].shape().back(), dst.dtype()};
  const std::vector<Option> options = rank_options(scheduler, block, size);
  if (options.empty()) return nullptr;
  const double floats = (image.info.bytes() + dst.info.bytes()) / double(sizeof(float));
  const double seconds_apart =
      rank_tilings(scheduler, size)[0].seconds + launch_seconds(scheduler.info(), 0, floats);
  if (options[0].tiling.seconds > seconds_apart && !is_forced("block.depthwise")) return nullptr;

  for (size_t i = block.product.size() - 1; i + 1 < operands.size(); ++i) {
    Operand& vectors = operands[i];
    if (vectors.is_aligned_along(0, kQuad)) continue;
    const TensorInfo packed(vectors.shape(), vectors.dtype());
    vectors.relayout(vectors.rank() == 1 ? packed : packed.packed({1, 2, 3, 0}));
  }
  std::vector<std::string> names;
  for (const Option& option : options) names.emplace_back(option.tiling.tile->name);
  auto kernel = scheduler.tuning().build(
      Fingerprint().add(image.shape(), dst.shape(), size.depth, size.dtype, block.window.y.kernel),
      names, [&](size_t i) { return build(scheduler, block, options[i], operands); });
  if (kernel) {
    kernel->variants.push_back("block.depthwise");
  }
  return kernel;
}

}  // namespace tentacl::opencl
