#include "opencl/kernels/gemm.h"

#include <bit>
#include <utility>

#include "cl_sources.h"
#include "opencl/kernels/kernels.h"
#include "ops/promotion.h"

namespace tentacl::opencl {
namespace {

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
    sizes_ = {0,       shape[kRowAxis],      shape[kColumnAxis], operands_[0].shape()[kColumnAxis],
              dtype(), bool(step.requantize)};
    if (planar_) sizes_.columns *= std::exchange(batch_[1], 1);  // All images share tiles.
    sizes_.batch = batch_.product();
    sizes_.gathers_rows = !(mode(0, 16 / size_of(dtype())) & Vector);
    sizes_.gathers_columns = !(mode(1, 16 / size_of(dtype())) & Vector);
  }

  std::unique_ptr<Kernel> build() const {
    const std::vector<Tiling> tilings = rank_tilings(scheduler_, sizes_);
    const Fingerprint problem =
        Fingerprint().add(sizes_.batch, sizes_.rows, sizes_.columns, sizes_.depth, dtype(),
                          sizes_.is_bytes, mode(0, 4), mode(1, 4), step_.accumulates);
    std::vector<std::string> names;
    for (const Tiling& tiling : tilings) names.push_back(tiling.name());
    auto kernel =
        scheduler_.tuning().build(problem, names, [&](size_t i) { return try_build(tilings[i]); });
    if (!kernel) fail(ErrorKind::Device, "no matrix kernel fits ", scheduler_.info().name);
    return kernel;
  }

  // Null if the compiled kernel turns out not to allow its group size.
  std::unique_ptr<Kernel> try_build(const Tiling& tiling, const Sequel* sequel = nullptr) const {
    const auto& [tile_pointer, splits, piece, seconds] = tiling;
    const Tile& tile = *tile_pointer;
    const int64_t down = ceil_div(sizes_.rows, tile.rows),
                  across = ceil_div(sizes_.columns, tile.columns);
    const int64_t tiles = sizes_.batch * down * across * splits;
    // Portable OpenCL has no way for groups to meet, so a second launch adds their sums.
    const bool finishes = splits == 1 || tile.uses_tensor_cores();
    const TensorInfo partial({finishes ? 1 : splits, sizes_.batch, sizes_.rows, sizes_.columns},
                             sum_dtype());
    const int result = operands_.size() - 1 + (sequel ? sequel->sources : 0),
              workspace = result + 1;

    KernelBuilder builder = start(partial.size() + (sequel ? sequel->reach : 0), finishes);
    builder.define("BLOCK", sequel != nullptr);
    builder.tensor(planar_ ? 1 : 0, dtype());
    builder.tensor(planar_ ? 0 : 1, dtype());
    if (finishes ? has_bias() : sizes_.is_bytes) builder.tensor(2, dtype());
    builder.tensor(finishes ? result : workspace, finishes ? c().dtype() : sum_dtype());
    builder.define("GROUP", tile.items());
    builder.define("RUN", tile.run(dtype()));
    builder.define("TILE_ROWS", tile.rows);
    builder.define("TILE_COLUMNS", tile.columns);
    builder.define("TILE_DEPTH", tile.depth(dtype()));
    builder.define("PART_ROWS", tile.part_rows);
    builder.define("PART_COLUMNS", tile.part_columns);
    describe_result(builder, finishes ? nullptr : &partial);
    builder.indices(
        {tiles, sizes_.depth, piece, partial.strides[0], step_.requantize.flips ? 0x80808080 : 0});
    for (const int64_t count : {across, down, splits}) builder.divisor(count);
    describe_factors(builder, tile.run(dtype()), sequel);
    if (sequel) sequel->describe(builder);
    BoundLaunch launch =
        tile.uses_tensor_cores() ? build_tensor(builder, tiling) : build_portable(builder, tiling);
    if (!launch.set_groups(tiles, tile.items())) return nullptr;
    if (tile.is_private()) launch.cover(tiles);

    auto sequence = builder.sequence({tile.name}, {launch});
    if (step_.requantize && !tile.uses_tensor_cores())
      sequence->variants.push_back("bytes.widened");
    if (splits > 1) sequence->variants.push_back("gemm.split");
    if (!finishes) {
      sequence->workspace = {partial};
      sequence->launches.push_back(build_sum(partial));
    }
    return sequence;
  }

 private:
  // See cl/gemm_factors.cl.
  enum Mode { AlongDepth = 1, Vector = 2, FromPatches = 4, FromRegions = 8 };

  const Operand& c() const { return operands_.back(); }
  DType dtype() const { return operands_[0].dtype(); }
  DType sum_dtype() const { return arithmetic_dtype(dtype()); }
  bool has_bias() const { return operands_.size() == 4; }

  // The usual activations share one program, since each takes a while to build.
  std::optional<std::array<double, 2>> bounds() const {
    const auto clamp = sum_dtype() == DType::Float32 ? step_.activation.as_clamp() : std::nullopt;
    return clamp && (*clamp)[0] <= (*clamp)[1] ? clamp : std::nullopt;
  }

  static std::string shared_source() {
    return text(cl_source::gemm_result, cl_source::conv, cl_source::regions,
                cl_source::gemm_factors, cl_source::block);
  }

  BoundLaunch build_portable(KernelBuilder& builder, const Tiling& tiling) const {
    builder.define("ROUNDS", dtype() == DType::Float32 && tiling.piece > kRoundDepth * 3 / 2);
    builder.define("ROUND_DEPTH", kRoundDepth);
    // With a few more registers, only one of the largest groups would fit a compute unit.
    const bool caps = scheduler_.info().takes_nvidia_options && tiling.tile->items() == 256 &&
                      size_of(dtype()) <= 4;
    return builder.build(shared_source() + cl_source::gemm, caps ? " -cl-nv-maxrregcount=128" : "");
  }

  BoundLaunch build_tensor(KernelBuilder& builder, const Tiling& tiling) const {
    const Tile& tile = *tiling.tile;
    builder.define("STAGES", tile.stages);
    builder.define("SLICES", tile.slices);
    builder.define("MAX_GROUPS", TensorCores::kMaxGroups);
    BoundLaunch launch = builder.build(cl_source::ptx + shared_source() + cl_source::gemm_tensor);
    // Each buffer adds a tenth to the host's time for a launch.
    _cl_mem* const meeting = tiling.splits > 1 ? scheduler_.tensor_cores().meeting.get() : nullptr;
    launch.values.emplace_back(reinterpret_cast<const char*>(&meeting), sizeof meeting);
    return launch;
  }

  BoundLaunch build_sum(const TensorInfo& partial) const {
    const int result = operands_.size() - 1;
    KernelBuilder builder = start(partial.size(), true);
    builder.define("BLOCK", false);
    builder.tensor(result + 1, sum_dtype());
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

  KernelBuilder start(double reach, bool finishes) const {
    if (patches_) reach += window_reach(patches_->conv.y, patches_->conv.x, patches_->image.info);
    KernelBuilder builder(scheduler_, operands_, reach);
    // Partial sums get no activation, so their kernel is shared among all activations.
    const bool clamps = finishes && bounds();
    builder.program("compute",
                    finishes && !clamps ? step_.activation : Program::identity(sum_dtype()));
    builder.define("CLAMPS", clamps);
    const bool halves = dtype() == DType::Float16;
    const char* const sum = accumulator_name(sum_dtype());
    builder.define("T", sum);
    builder.define("FACTOR", halves ? "ushort" : sum);
    builder.define("STORED", !finishes ? sum : step_.requantize ? "uchar" : "FACTOR");
    builder.define("HALVES", halves);
    builder.define("FINISHED", finishes);
    builder.define("BYTES", bool(step_.requantize));
    builder.define("QUANTIZED", finishes && step_.requantize);
    builder.define("BIASED", finishes && has_bias());
    builder.define("BIAS_PER_ROW", finishes && has_bias() && sizes_.rows > 1 &&
                                       operands_[2].strides()[kRowAxis] != 0);
    return builder;
  }

  // The Result struct of cl/gemm_result.cl: c itself, or one piece's partial sums.
  void describe_result(KernelBuilder& builder, const TensorInfo* partial) const {
    Operand target = c();
    if (partial) {
      Dims shape = batch_;
      shape.push_back(sizes_.rows);
      shape.push_back(sizes_.columns);
      target.relayout({shape, sum_dtype()});
    }
    builder.define("FOLDED_IMAGES", target.shape().back() != sizes_.columns);
    builder.define("C_VECTOR",
                   target.shape().back() % 4 == 0 && target.is_aligned_along(kColumnAxis, 4));
    builder.indices({sizes_.rows, sizes_.columns, step_.requantize.row_stride, step_.accumulates});
    for (const float bound : bounds().value_or(std::array<double, 2>()))
      builder.indices({std::bit_cast<int32_t>(bound)});
    for (const int64_t count : {batch_[2], batch_[1], target.shape().back()})
      builder.divisor(count);
    builder.indices(target.strides());
    builder.indices(operands_[2].strides());  // Unread without a bias.
  }

  // Its rows are the lines, and its columns the depth.
  Operand factor(int side) const { return side == 0 ? operands_[0] : operands_[1].transposed(); }
  int64_t lines(int side) const { return side == 0 ? sizes_.rows : sizes_.columns; }

  // How a factor is best read, in runs of this length.
  int mode(int side, int64_t run) const {
    if (patches_ && side == planar_) {
      const bool whole = channels() % run == 0 && patches_->image.is_aligned_along(3, run);
      return FromPatches | (planar_ ? 0 : whole ? AlongDepth | Vector : AlongDepth);
    }
    const Operand matrix = factor(side);
    const bool along_depth = lines(side) == 1 || std::abs(matrix.strides()[kColumnAxis]) <=
                                                     std::abs(matrix.strides()[kRowAxis]);
    const bool whole = (along_depth ? sizes_.depth : lines(side)) % run == 0 &&
                       matrix.is_aligned_along(along_depth ? kColumnAxis : kRowAxis, run);
    return (along_depth ? AlongDepth : 0) | (whole ? Vector : 0);
  }

  // The Factor structs and the Patches struct.
  void describe_factors(KernelBuilder& builder, int64_t run, bool has_regions) const {
    for (const int side : {0, 1}) {
      builder.define(side == 0 ? "A_MODE" : "B_MODE",
                     mode(side, run) | (has_regions && side == 0 ? FromRegions : 0));
      builder.indices({lines(side)});
      builder.indices(factor(side).strides());
    }
    builder.define("CONVOLUTION", patches_ != nullptr);
    if (!patches_) return;
    const Dims& strides = patches_->image.strides();
    builder.axis(patches_->conv.y, strides[1]);
    builder.axis(patches_->conv.x, strides[2]);
    builder.divisor(channels());
    builder.indices({strides[0], strides[3], 0});  // The kernel fills in the last.
  }

  int64_t channels() const { return patches_->image.shape()[3] / patches_->conv.groups; }

  Scheduler& scheduler_;
  const Operands operands_;
  const Gemm& step_;
  const Patches* const patches_;
  const bool planar_;
  Dims batch_;
  ProductSize sizes_;
};

}  // namespace

std::unique_ptr<Kernel> make_product(Scheduler& scheduler, Operands operands, const Gemm& step,
                                     const Patches* patches) {
  return ProductBuilder(scheduler, std::move(operands), step, patches).build();
}

std::unique_ptr<Kernel> make_product(Scheduler& scheduler, Operands operands, const Gemm& step,
                                     const Sequel& sequel) {
  return ProductBuilder(scheduler, std::move(operands), step, nullptr)
      .try_build(sequel.tiling, &sequel);
}

std::unique_ptr<Kernel> make_kernel(Scheduler& scheduler, const Gemm& gemm, Operands& operands) {
  return make_product(scheduler, operands, gemm, nullptr);
}

}  // namespace tentacl::opencl
