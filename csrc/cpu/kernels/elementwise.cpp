// Elementwise programs over strided operands. The work is cut into two-dimensional tiles; an
// operand whose tile is not contiguous is first copied into scratch, so that every step is a plain
// vector loop.
#include "core/thread_pool.h"
#include "cpu/backend.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/byte_arithmetic.h"
#include "cpu/kernels/interpreter.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/streaming.h"
#include "cpu/kernels/tile_grid.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTile = Interpreter::kTile;
constexpr int64_t kSmallArea = 128;  // Of a tile that costs more to set up than to copy.

double nanoseconds_for(const Program& program, const Operands& operands) {
  constexpr double kBytesPerNanosecond = 100, kStepsPerNanosecond = kVectorBytes / 4;
  double per_element = (program.code.size() + 1 - operands.size()) / kStepsPerNanosecond;
  for (const Operand& operand : operands) {
    per_element += size_of(operand.dtype()) / kBytesPerNanosecond;
  }
  return per_element * operands.back().info.size();
}

// Of the last two axes.
int64_t area(const Operands& operands) {
  return operands[0].shape().from(std::max(operands[0].rank() - 2, 0)).product();
}

// One step over contiguous operands, straight from memory to memory.
class Direct final : public Kernel {
 public:
  Direct(const Program& program, const Operands& operands)
      : interpreter_(program),
        count_(operands.back().info.size()),
        threads_(threads_for(nanoseconds_for(program, operands))),
        piece_(task_elements(count_, threads_)) {
    for (const Operand& operand : operands) sizes_.push_back(size_of(operand.dtype()));
  }

  void run(const Address* operands) const override {
    parallel_for(count_ <= piece_ ? 1 : ceil_div(count_, piece_), threads_, [&](int64_t task) {
      const int64_t first = task * piece_;
      void* pointers[4] = {};
      for (size_t i = 0; i < sizes_.size(); ++i)
        pointers[i] = operands[i].host<std::byte>() + first * sizes_[i];
      interpreter_.run(nullptr, pointers, pointers[sizes_.size() - 1],
                       std::min(piece_, count_ - first));
    });
  }

 private:
  const Interpreter interpreter_;
  std::vector<int> sizes_;
  const int64_t count_;
  const Threads threads_;
  const int64_t piece_;
};

// One float32 step between rows, every other element of rows, or a number for each row. Nothing is
// gathered.
class ByRow final : public StreamingKernel {
 public:
  static bool can_run(const Program& program, const Operands& operands) {
    const auto& code = program.code;
    if (operands.size() != 3 || code.size() != 3 || code[2].args != std::vector{0, 1} ||
        !can_link(code[2]))
      return false;
    const int64_t a = operands[0].strides().back(), b = operands[1].strides().back();
    return operands[2].strides().back() == 1 && std::min(a, b) >= 0 && std::max(a, b) <= 2;
  }

  ByRow(const Program& program, const Operands& operands)
      : StreamingKernel(operands),
        op_(program.code.back().op),
        threads_(threads_for(nanoseconds_for(program, operands))),
        grid_(operands,
              TileGrid::widest_tile(operands, task_elements(operands[2].info.size(), threads_)),
              threads_) {}

  void run(const Address* operands) const override {
    parallel_for(grid_.tasks(), threads_, [&](int64_t task) {
      const Stream stream(streams(operands));
      grid_.for_each_tile(task, [&](const int64_t* offsets, int64_t rows, int64_t columns) {
        const auto at = [&](int i) { return (operands[i] + offsets[i]).host<float>(); };
        const auto source = [&](int i) {
          return Block<const float>{at(i), grid_.layouts[i].row_stride,
                                    grid_.layouts[i].column_stride};
        };
        run_link_by_rows(op_, {at(2), grid_.layouts[2].row_stride, 1}, source(0), source(1), rows,
                         columns, stream);
      });
    });
  }

 private:
  const Op op_;
  const Threads threads_;
  const TileGrid grid_;
};

// For large operands that lie across one another. Those that lie across the result are transposed
// into scratch in big tiles, so that all memory is read and written in runs of many cache lines;
// the program then runs row by row.
class Crossed final : public StreamingKernel {
 public:
  static constexpr int64_t kRows = 128, kColumns = 128, kRowsAhead = 4;

  Crossed(const Program& program, const Operands& operands)
      : StreamingKernel(operands),
        interpreter_(program),
        copies_(program.is_identity()),
        threads_(threads_for(2 * nanoseconds_for(program, operands))),
        grid_(operands, {kRows, kColumns}, threads_) {}

  void run(const Address* operands) const override {
    parallel_for(grid_.tasks(), threads_, [&](int64_t task) {
      constexpr int64_t kBytes = kRows * (kColumns * 8 + 64);
      std::byte* const scratch = thread_scratch(interpreter_.scratch_bytes() + result_ * kBytes);
      interpreter_.begin(scratch, kColumns);
      const Stream stream(streams(operands));
      grid_.for_each_tile(task, [&](const int64_t* offsets, int64_t rows, int64_t columns) {
        InlineVector<std::byte*, 8> pointers;
        InlineVector<int64_t, 8> pitches;
        for (size_t i = 0; i <= result_; ++i) {
          const auto& [size, row_stride, column_stride] = grid_.layouts[i];
          pointers.push_back(operands[i].host<std::byte>() + offsets[i]);
          pitches.push_back(row_stride * size);
          if (column_stride == 1) continue;
          std::byte* const tile = scratch + interpreter_.scratch_bytes() + i * kBytes;
          pitches[i] = kColumns * size + 64;
          copy_block(size, {tile, pitches[i] / size, 1}, {pointers[i], row_stride, column_stride},
                     rows, columns);
          pointers[i] = tile;
        }
        for (int64_t row = 0; row < rows; ++row) {
          alignas(64) std::byte line[kColumns * 8];
          std::byte* const to = pointers[result_];
          for (size_t i = 0; stream && i < result_; ++i) {
            const TileGrid::Layout& layout = grid_.layouts[i];
            for (int64_t j = 0; layout.column_stride == 1 && j <= columns * layout.size; j += 64)
              __builtin_prefetch(pointers[i] + kRowsAhead * pitches[i] + j);
          }
          if (!copies_) {
            interpreter_.run(scratch, reinterpret_cast<void**>(pointers.data()), stream ? line : to,
                             columns);
          }
          if (copies_ || stream)
            stream.copy(to, copies_ ? pointers[0] : line, columns * grid_.layouts[result_].size);
          for (size_t i = 0; i <= result_; ++i) pointers[i] += pitches[i];
        }
      });
    });
  }

 private:
  const Interpreter interpreter_;
  const bool copies_;
  const Threads threads_;
  const TileGrid grid_;
};

class Tiled final : public Kernel {
 public:
  Tiled(const Program& program, Operands operands) : Tiled(program, operands, arrange(operands)) {}

  void run(const Address* operands) const override {
    parallel_for(grid_.tasks(), threads_, [&](int64_t task) { run_tiles(operands, task); });
  }

 private:
  Tiled(const Program& program, const Operands& operands, bool transposes)
      : interpreter_(program),
        copies_(program.is_identity()),
        threads_(threads_for(nanoseconds_for(program, operands))),
        // A transposition reads and writes whole cache lines.
        grid_(operands,
              TileGrid::widest_tile(operands, tile_area(program),
                                    !transposes ? 1
                                    : copies_   ? 64
                                                : 16),
              threads_) {}

  // A copy has no values to keep in L1, and one step few.
  int64_t tile_area(const Program& program) const {
    int widest = 1;
    for (const Instruction& step : program.code) widest = std::max(widest, size_of(step.dtype));
    const int tile_bytes = interpreter_.is_single_step() ? 8 : 4;
    return copies_ ? 8 * kTile : kTile * std::max(tile_bytes / widest, 1);
  }

  // What an operand's scratch holds. A broadcast operand often needs the same tile again.
  struct Gathered {
    const void* source;
    int64_t rows, columns;
  };

  // Chooses the last two axes, of which tiles are made, and says whether tiles are to be
  // transposed.
  static bool arrange(Operands& operands) {
    Operands crossed = operands;
    constexpr int64_t kTinyArea = 24;
    const bool transposes = bring_crossing_axis_inward(crossed) &&
                            area(crossed) >= std::min(kSmallArea, area(operands));
    if (transposes) operands = crossed;
    if (area(operands) >= kTinyArea) return transposes;
    // Any order in memory beats tiles of a few elements.
    const Dims& shape = operands[0].shape();
    const int longest = std::max_element(shape.begin(), shape.end()) - shape.begin();
    for (Operand& operand : operands) operand = operand.with_last(longest);
    return false;
  }

  void run_tiles(const Address* operands, int64_t task) const {
    const size_t sources = grid_.layouts.size() - 1;
    std::byte* const scratch =
        thread_scratch(interpreter_.scratch_bytes() + (sources + 1) * Interpreter::kTileBytes);
    const auto tile_of = [&](size_t i) {
      return scratch + interpreter_.scratch_bytes() + i * Interpreter::kTileBytes;
    };
    interpreter_.begin(scratch, grid_.tile_area());
    InlineVector<const void*, 8> inputs;
    InlineVector<Gathered, 8> gathered;
    inputs.extend(sources);
    std::fill_n(gathered.extend(sources), sources, Gathered{});

    const TileGrid::Layout& out = grid_.layouts.back();
    grid_.for_each_tile(task, [&](const int64_t* offsets, int64_t rows, int64_t columns) {
      const auto at = [&](size_t i) { return operands[i].host<std::byte>() + offsets[i]; };
      const Block<void> destination{at(sources), out.row_stride, out.column_stride};
      for (size_t i = 0; i < sources; ++i) {
        const TileGrid::Layout& in = grid_.layouts[i];
        const Block<const void> source{at(i), in.row_stride, in.column_stride};
        Gathered& held = gathered[i];
        inputs[i] = tile_of(i);
        if (copies_) {
          copy_block(in.size, destination, source, rows, columns);
        } else if (in.is_contiguous(rows, columns)) {
          inputs[i] = source.data;
        } else if (held.source != source.data || held.rows < rows ||
                   (rows == 1 ? held.columns < columns : held.columns != columns)) {
          copy_block(in.size, {tile_of(i), columns, 1}, source, rows, columns);
          held = {source.data, rows, columns};
        }
      }
      if (copies_) return;
      const bool direct = out.is_contiguous(rows, columns);
      interpreter_.run(scratch, inputs.data(), direct ? destination.data : tile_of(sources),
                       rows * columns);
      if (!direct) copy_block(out.size, destination, {tile_of(sources), columns, 1}, rows, columns);
    });
  }

  const Interpreter interpreter_;
  const bool copies_;
  const Threads threads_;
  const TileGrid grid_;
};

// A copy that shuffles several short axes is a Gather, by a table of offsets that spans them all.
class Shuffled final : public Kernel {
 public:
  struct Pattern {
    Operand x, dst;  // Each of their elements stands for a block.
    std::vector<int32_t> offsets{0};
  };

  // Takes in the last axes, and a part of the next, for as long as dst is contiguous.
  static Pattern pattern_of(const Operands& operands) {
    constexpr int64_t kMaxOffsets = 2048;
    Pattern block{operands[0], operands[1]};
    if (block.x.info.extent().size() > INT32_MAX) return block;
    for (int axis = block.x.rank() - 1; axis >= 0; --axis) {
      const int64_t size = block.offsets.size(), length = block.x.shape()[axis];
      if (block.dst.strides()[axis] != size) break;
      int64_t taken = std::min(length, kMaxOffsets / size);
      while (length % taken != 0) --taken;
      for (int64_t i = size; i < taken * size; ++i)
        block.offsets.push_back(block.offsets[i - size] + block.x.strides()[axis]);
      for (Operand* side : {&block.x, &block.dst})
        *side = taken == length ? side->at(axis, 0) : side->slice(axis, 0, length / taken, taken);
      if (taken < length) break;
    }
    return block;
  }

  explicit Shuffled(const Pattern& block) : offsets_(block.offsets) {
    const int64_t size = offsets_.size();
    const Dims shape = block.dst.shape() + Dims{size};
    Operands operands{block.x.with_axis(block.x.rank()).broadcast_to(shape),
                      block.x.view({{size}, DType::Int32}).broadcast_to(shape),
                      block.dst.view({shape, block.dst.strides() + Dims{1}, block.dst.dtype()})};
    gather_ = make_kernel(Gather{0, 1}, operands);
  }

  void run(const Address* operands) const override {
    const Address all[] = {operands[0], {const_cast<int32_t*>(offsets_.data()), 0}, operands[1]};
    gather_->run(all);
  }

 private:
  const std::vector<int32_t> offsets_;
  std::unique_ptr<Kernel> gather_;
};

// Whether tiles of crossing operands are large, and for a mere copy also whether transposing
// straight into the result would write rows that share a few cache sets.
bool has_conflicting_rows(const Program& program, const Operands& operands) {
  constexpr int64_t kConflictBytes = 2048;
  const Operand& dst = operands.back();
  const int rows = dst.rank() - 2;
  return dst.shape()[rows] >= Crossed::kRows / 4 && dst.shape().back() >= Crossed::kColumns &&
         (!program.is_identity() || is_worth_streaming(dst) ||
          dst.strides()[rows] * size_of(dst.dtype()) % kConflictBytes == 0);
}

// Whether a copy's tiles would be small, and their rows no plain runs of memory either.
bool has_scattered_tiles(const Operands& operands) {
  Operands crossed = operands;
  bring_crossing_axis_inward(crossed);
  return operands[0].rank() > 2 && std::max(area(operands), area(crossed)) < kSmallArea &&
         (lies_across(operands[0]) || operands[0].shape().back() < 8);
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Elementwise& step, Operands& given) {
  Operands operands = given;
  simplify_loops(operands);
  const bool contiguous = std::all_of(operands.begin(), operands.end(),
                                      [](const Operand& x) { return x.info.is_contiguous(); });
  const bool direct =
      contiguous && operands.size() <= 4 && Interpreter(step.program).is_single_step();
  const bool copies = step.program.is_identity() && operands.size() == 2;
  const auto block = copies && has_scattered_tiles(operands) ? Shuffled::pattern_of(operands)
                                                             : Shuffled::Pattern();
  Operands crossed = operands;
  const bool crosses = bring_crossing_axis_inward(crossed) && crossed.back().strides().back() == 1;
  const bool by_row = ByRow::can_run(step.program, operands);
  auto bytes = make_byte_arithmetic(step.program, operands);
  const auto variant = choose_variant({
      {"elementwise.bytes", bytes != nullptr, true},
      {"elementwise.direct", direct, !(by_row && is_worth_streaming(operands.back()))},
      {"elementwise.by_row", by_row, operands[0].shape().back() >= 2 * kLanes<float>},
      {"elementwise.crossed", crosses, crosses && has_conflicting_rows(step.program, crossed)},
      {"elementwise.shuffled", block.offsets.size() > 1 && block.x.rank() < kMaxRank,
       block.offsets.size() >= 32},
      {"elementwise.tiled", true, true},
  });
  if (variant == "elementwise.bytes") return bytes;
  if (variant == "elementwise.shuffled") return make_variant<Shuffled>(variant, block);
  if (variant == "elementwise.direct") return make_variant<Direct>(variant, step.program, operands);
  if (variant == "elementwise.crossed")
    return make_variant<Crossed>(variant, step.program, crossed);
  if (variant == "elementwise.by_row") return make_variant<ByRow>(variant, step.program, operands);
  return make_variant<Tiled>(variant, step.program, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
