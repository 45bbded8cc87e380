#include "opencl/kernels/gemm.h"

#include <cmath>
#include <utility>

#include "cl_sources.h"
#include "opencl/kernels/kernel_builder.h"
#include "opencl/kernels/kernels.h"
#include "ops/variants.h"

namespace tentacl::opencl {
namespace {

constexpr int kRowAxis = Gemm::kBatchRank, kColumnAxis = kRowAxis + 1;

// One running float32 sum of many more terms than this would miss the promised accuracy.
constexpr int64_t kRoundDepth = 512;

// A work-group computes rows x columns results, and each of its items item_rows x item_columns.
struct Tile {
  std::string_view name;
  int64_t rows, columns, depth, item_rows, item_columns;
  double efficiency;  // Its share of the device's peak when there is plenty of work.

  int64_t items() const { return rows / item_rows * (columns / item_columns); }
  // One item works alone, with no local memory or barrier, in a group of any size.
  bool is_private() const { return items() == 1; }
  bool fits(const DeviceInfo& device, int element_size) const {
    const int64_t local_bytes = 2 * depth * (rows + columns + 8) * element_size;
    return is_private() || (items() <= device.max_group_size && local_bytes <= device.local_bytes);
  }
};

constexpr Tile kTiles[] = {
    {"gemm.128x128", 128, 128, 8, 8, 8, 0.68}, {"gemm.128x64", 128, 64, 16, 8, 8, 0.66},
    {"gemm.64x128", 64, 128, 16, 8, 8, 0.66},  {"gemm.64x64", 64, 64, 16, 8, 4, 0.60},
    {"gemm.32x32", 32, 32, 16, 4, 4, 0.40},    {"gemm.private", 4, 4, 4, 4, 4, 0.10},
};

struct Choice {
  const Tile* tile;
  int64_t splits;  // Pieces of the depth that are summed apart, and then added by a second launch.
  double seconds;
};

struct Sizes {
  int64_t batch, rows, columns, depth;
};

double estimate_seconds(const DeviceInfo& device, const Sizes& sizes, const Tile& tile,
                        int64_t splits) {
  // A compute unit needs about this many items to hide latency. Starting and finishing a tile costs
  // as much as this much depth.
  constexpr double kItemsToFill = 384, kOverheadDepth = 32;
  constexpr double kLaunchSeconds = 3e-6, kFlopsPerPartialSum = 250;
  const double tiles =
      double(sizes.batch) * ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.columns, tile.columns);
  const double per_unit = std::ceil(tiles * splits / device.compute_units);
  const double fill = std::sqrt(std::min(1.0, per_unit * tile.items() / kItemsToFill));
  const double flops = 2 * per_unit * device.compute_units * tile.rows * tile.columns *
                       (round_up(ceil_div(sizes.depth, splits), tile.depth) + kOverheadDepth);
  const double partial_sums = double(sizes.batch) * sizes.rows * sizes.columns * splits;
  return flops / (device.flops * tile.efficiency * fill) +
         (splits > 1 ? kLaunchSeconds + partial_sums * kFlopsPerPartialSum / device.flops : 0);
}

// Each tile that the device has room for with its best split, fastest first.
std::vector<Choice> rank_choices(const DeviceInfo& device, const Sizes& sizes, int element_size) {
  constexpr int64_t kMaxDepth = kRoundDepth * kRoundDepth, kMinDepth = 64;
  const int64_t fewest =
      std::max<int64_t>(ceil_div(sizes.depth, kMaxDepth), is_forced("gemm.split") ? 2 : 1);
  std::vector<Choice> choices;
  for (const Tile& tile : kTiles) {
    if (!tile.fits(device, element_size)) continue;
    Choice best{&tile, fewest, estimate_seconds(device, sizes, tile, fewest)};
    for (int64_t splits = fewest + 1; splits * kMinDepth <= sizes.depth && splits <= kRoundDepth;
         splits += 1 + splits / 8) {
      const double seconds = estimate_seconds(device, sizes, tile, splits);
      if (seconds < best.seconds) best = {&tile, splits, seconds};
    }
    // 64-bit sums take twice the registers.
    if (element_size == 8 && tile.item_rows * tile.item_columns > 32) best.seconds *= 4;
    if (tile.is_private() && !device.has_fast_local) best.seconds = 0;
    if (is_forced(tile.name)) best.seconds = -1;
    choices.push_back(best);
  }
  std::sort(choices.begin(), choices.end(), [](auto& a, auto& b) { return a.seconds < b.seconds; });
  return choices;
}

class ProductBuilder {
 public:
  ProductBuilder(Scheduler& scheduler, Operands operands, const Gemm& step, const Patches* patches)
      : scheduler_(scheduler),
        operands_(std::move(operands)),
        step_(step),
        patches_(patches),
        planar_(patches && patches->order == ConvOrder::ChannelsFirst) {
    const Dims& shape = c().shape();
    batch_ = shape.first(Gemm::kBatchRank);
    sizes_ = {0, shape[kRowAxis], shape[kColumnAxis], operands_[0].shape()[kColumnAxis]};
    if (planar_) sizes_.columns *= std::exchange(batch_[1], 1);  // All images share tiles.
    sizes_.batch = batch_.product();
  }

  std::unique_ptr<Kernel> build() const {
    for (const Choice& choice : rank_choices(scheduler_.info(), sizes_, size_of(dtype()))) {
      if (auto kernel = try_build(*choice.tile, choice.splits)) return kernel;
    }
    fail(ErrorKind::Device, "no matrix kernel fits ", scheduler_.info().name);
  }

 private:
  const Operand& c() const { return operands_.back(); }
  DType dtype() const { return operands_[0].dtype(); }
  bool has_bias() const { return operands_.size() == 4; }

  // Null if the compiled kernel turns out not to allow its group size.
  std::unique_ptr<Kernel> try_build(const Tile& tile, int64_t splits) const {
    const int64_t piece = round_up(ceil_div(sizes_.depth, splits), tile.depth);
    splits = ceil_div(sizes_.depth, piece);
    const int64_t down = ceil_div(sizes_.rows, tile.rows),
                  across = ceil_div(sizes_.columns, tile.columns);
    const int64_t tiles = sizes_.batch * down * across * splits;
    const TensorInfo partial({splits, sizes_.batch, sizes_.rows, sizes_.columns}, dtype());
    const int result = operands_.size() - 1, workspace = result + 1;

    // Partial sums get no activation, so their kernel is shared among all activations.
    const Program& program = splits > 1 ? Program::copy(dtype(), dtype()) : step_.activation;
    KernelBuilder builder = start(program, partial.size(), splits == 1);
    builder.tensor(planar_ ? 1 : 0, dtype());
    builder.tensor(planar_ ? 0 : 1, dtype());
    if (splits == 1 && has_bias()) builder.tensor(2, dtype());
    builder.tensor(splits > 1 ? workspace : result, splits > 1 ? dtype() : c().dtype());
    builder.define("ROUNDS", dtype() == DType::Float32 && piece > kRoundDepth * 3 / 2);
    builder.define("ROUND_DEPTH", kRoundDepth);
    builder.define("TILE_ROWS", tile.rows);
    builder.define("TILE_COLUMNS", tile.columns);
    builder.define("TILE_DEPTH", tile.depth);
    builder.define("ITEM_ROWS", tile.item_rows);
    builder.define("ITEM_COLUMNS", tile.item_columns);
    describe_result(builder, splits > 1 ? &partial : nullptr);
    builder.indices({tiles, sizes_.depth, piece, partial.strides[0]});
    for (const int64_t count : {across, down, splits}) builder.divisor(count);
    describe_factors(builder);
    BoundLaunch launch =
        builder.build(text(cl_source::gemm_result, cl_source::conv, cl_source::gemm));
    if (launch.kernel->max_group_size < tile.items()) return nullptr;
    launch.groups = tiles;
    launch.group_size = tile.items();
    if (tile.is_private()) launch.cover(tiles);

    auto sequence = builder.sequence({tile.name});
    sequence->launches = {launch};
    if (step_.requantize) sequence->variants.push_back("bytes.widened");
    if (splits > 1) {
      sequence->variants.push_back("gemm.split");
      sequence->workspace = {partial};
      sequence->launches.push_back(build_sum(partial));
    }
    return sequence;
  }

  BoundLaunch build_sum(const TensorInfo& partial) const {
    const int result = operands_.size() - 1;
    KernelBuilder builder = start(step_.activation, partial.size(), true);
    builder.tensor(result + 1, dtype());
    if (has_bias()) builder.tensor(2, dtype());
    builder.tensor(result, c().dtype());
    describe_result(builder, nullptr);
    builder.indices({partial.shape[0], partial.strides[0]});
    builder.divisor(sizes_.columns);
    builder.divisor(sizes_.rows);
    BoundLaunch launch = builder.build(text(cl_source::gemm_result, cl_source::gemm_sum));
    launch.cover(partial.strides[0]);
    return launch;
  }

  KernelBuilder start(const Program& program, double reach, bool finishes) const {
    if (patches_) reach += window_reach(patches_->conv.y, patches_->conv.x, patches_->image.info);
    KernelBuilder builder(scheduler_, operands_, reach);
    builder.program("compute", program);
    builder.define("T", accumulator_name(dtype()));
    builder.define("BYTES", bool(step_.requantize));
    builder.define("QUANTIZED", finishes && step_.requantize);
    builder.define("BIASED", finishes && has_bias());
    builder.define("ACCUMULATES", finishes && step_.accumulates);
    return builder;
  }

  // The Result struct of cl/gemm_result.cl: c itself, or one piece's partial sums.
  void describe_result(KernelBuilder& builder, const TensorInfo* partial) const {
    Operand target = c();
    if (partial) {
      Dims shape = batch_;
      shape.push_back(sizes_.rows);
      shape.push_back(sizes_.columns);
      target.relayout({shape, dtype()});
    }
    builder.define("FOLDED_IMAGES", target.shape().back() != sizes_.columns);
    builder.define("C_VECTOR",
                   target.shape().back() % 4 == 0 && target.is_aligned_along(kColumnAxis, 4));
    builder.indices({sizes_.rows, sizes_.columns, step_.requantize.row_stride});
    for (const int64_t count : {batch_[2], batch_[1], target.shape().back()})
      builder.divisor(count);
    builder.indices(target.strides());
    builder.indices(operands_[2].strides());  // Unread without a bias.
  }

  // The Factor structs and the Patches struct, and how each factor is best read.
  void describe_factors(KernelBuilder& builder) const {
    for (const int side : {0, 1}) {
      const Operand factor =
          side == 0 ? operands_[0] : operands_[1].view(operands_[1].info.transposed());
      const bool patches = patches_ && side == planar_;
      const int64_t lines = side == 0 ? sizes_.rows : sizes_.columns;
      const int64_t line_stride = factor.strides()[kRowAxis],
                    depth_stride = factor.strides()[kColumnAxis];
      bool along_depth = lines == 1 || std::abs(depth_stride) <= std::abs(line_stride);
      bool vector = (along_depth ? sizes_.depth : lines) % 4 == 0 &&
                    factor.is_aligned_along(along_depth ? kColumnAxis : kRowAxis, 4);
      if (patches) {
        along_depth = !planar_;
        vector = along_depth && channels() % 4 == 0 && patches_->image.is_aligned_along(3, 4);
      }
      builder.define(side == 0 ? "A_MODE" : "B_MODE", "(", along_depth ? "ALONG_DEPTH" : "0",
                     vector ? " | VECTOR" : "", patches ? " | PATCHES" : "", ")");
      builder.indices({lines});
      builder.indices(factor.strides());
    }
    builder.define("CONVOLUTION", patches_ != nullptr);
    if (!patches_) return;
    const Dims& strides = patches_->image.strides();
    builder.axis(patches_->conv.y, strides[1]);
    builder.axis(patches_->conv.x, strides[2]);
    builder.divisor(channels());
    builder.indices({strides[0], strides[3]});
  }

  int64_t channels() const { return patches_->image.shape()[3] / patches_->conv.groups; }

  Scheduler& scheduler_;
  const Operands operands_;
  const Gemm& step_;
  const Patches* const patches_;
  const bool planar_;
  Dims batch_;
  Sizes sizes_;
};

}  // namespace

std::vector<std::string_view> gemm_tile_names(const DeviceInfo& device) {
  std::vector<std::string_view> names;
  for (const Tile& tile : kTiles) {
    if (tile.fits(device, sizeof(float))) names.push_back(tile.name);
  }
  return names;
}

std::unique_ptr<Kernel> make_product(Scheduler& scheduler, Operands operands, const Gemm& step,
                                     const Patches* patches) {
  return ProductBuilder(scheduler, std::move(operands), step, patches).build();
}

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Gemm& gemm, Operands& operands) {
  return make_product(scheduler, operands, gemm, nullptr);
}

}  // namespace tentacl::opencl
