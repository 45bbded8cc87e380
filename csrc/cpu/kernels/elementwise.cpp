// Elementwise programs over strided operands. The work is cut into two-dimensional tiles; an
// operand whose tile is not contiguous is first copied into scratch, so that every step is a plain
// vector loop.
#include "core/thread_pool.h"
#include "cpu/backend.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/byte_arithmetic.h"
#include "cpu/kernels/interpreter.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/odometer.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTile = Interpreter::kTile;
constexpr int64_t kTaskElements = 16 * kTile;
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
        threads_(threads_for(nanoseconds_for(program, operands))) {
    for (const Operand& operand : operands) sizes_.push_back(size_of(operand.dtype()));
  }

  void run(const Address* operands) const override {
    parallel_for(ceil_div(count_, kTaskElements), threads_, [&](int64_t task) {
      const int64_t first = task * kTaskElements;
      void* pointers[4] = {};
      for (size_t i = 0; i < sizes_.size(); ++i) {
        pointers[i] = operands[i].host<std::byte>() + first * sizes_[i];
      }
      interpreter_.run(nullptr, pointers, pointers[sizes_.size() - 1],
                       std::min(kTaskElements, count_ - first));
    });
  }

 private:
  Interpreter interpreter_;
  std::vector<int> sizes_;
  int64_t count_;
  int threads_;
};

// One step between rows and a number for each row, which then stays in a register.
class ByRow final : public Kernel {
 public:
  // The position of the operand that holds the numbers, if this can run the program.
  static std::optional<int> numbers_in(const Program& program, const Operands& operands) {
    const auto& code = program.code;
    if (operands.size() != 3 || code.size() != 3 || code[2].args != std::vector{0, 1} ||
        !can_link(code[2]) || operands[2].strides().back() != 1)
      return {};
    for (const int i : {0, 1}) {
      if (operands[i].strides().back() == 0 && operands[1 - i].strides().back() == 1) return i;
    }
    return {};
  }

  ByRow(const Program& program, const Operands& operands)
      : op_(program.code.back().op),
        numbers_(*numbers_in(program, operands)),
        threads_(threads_for(nanoseconds_for(program, operands))),
        columns_(operands[2].shape().back()),
        piece_(std::min(columns_, kTaskElements)),
        pieces_(operands[2].shape().with(operands[2].rank() - 1, ceil_div(columns_, piece_))) {
    for (const Operand& x : operands)
      strides_.push_back(x.strides().with(x.rank() - 1, x.strides().back() * piece_));
  }

  void run(const Address* operands) const override {
    const int64_t count = pieces_.product(), per_task = kTaskElements / piece_;
    parallel_for(ceil_div(count, per_task), threads_, [&](int64_t task) {
      Odometer piece(pieces_, strides_, task * per_task);
      for (int64_t left = std::min(per_task, count - task * per_task); left > 0;
           --left, piece.advance()) {
        const auto at = [&](int i) { return operands[i].host<float>() + piece.offsets[i]; };
        const Link link{op_, numbers_ == 0, *at(numbers_)};
        const void* const row = at(1 - numbers_);
        run_links({&link, 1}, at(2), &row,
                  std::min(piece_, columns_ - piece.index.back() * piece_));
      }
    });
  }

 private:
  const Op op_;
  const int numbers_, threads_;
  const int64_t columns_, piece_;
  const Dims pieces_;
  std::vector<Dims> strides_;
};

class Tiled final : public Kernel {
 public:
  Tiled(const Program& program, Operands operands)
      : interpreter_(program),
        copies_(program.is_identity()),
        threads_(threads_for(nanoseconds_for(program, operands))) {
    const bool transposes = arrange(operands);
    for (Operand& operand : operands) {
      if (operand.info.rank() == 1) operand.info = operand.info.with_axis(0);
    }
    const Dims& shape = operands.back().shape();
    const int rank = shape.size();
    rows_ = shape[rank - 2];
    columns_ = shape[rank - 1];
    // A copy has no values to keep in L1, and one step few. A transposition reads and writes whole
    // cache lines.
    int widest = 1;
    for (const Instruction& step : program.code) widest = std::max(widest, size_of(step.dtype));
    const int tile_bytes = interpreter_.is_single_step() ? 8 : 4;
    const int64_t area = copies_ ? kTaskElements / 2 : kTile * std::max(tile_bytes / widest, 1);
    const int64_t least_rows = transposes ? std::min<int64_t>(rows_, copies_ ? 64 : 16) : 1;
    tile_columns_ = std::min(columns_, area / least_rows);
    tile_rows_ = std::min(rows_, area / tile_columns_);
    tiles_ = shape;
    tiles_[rank - 2] = ceil_div(rows_, tile_rows_);
    tiles_[rank - 1] = ceil_div(columns_, tile_columns_);
    tile_count_ = tiles_.product();
    tiles_per_task_ = kTaskElements / (tile_rows_ * tile_columns_);
    for (const Operand& operand : operands) {
      const int size = size_of(operand.dtype());
      Dims strides = operand.strides();
      layouts_.push_back({size, strides[rank - 2], strides[rank - 1]});
      strides[rank - 2] *= tile_rows_;
      strides[rank - 1] *= tile_columns_;
      for (int64_t& stride : strides) stride *= size;
      tile_strides_.push_back(strides);
    }
  }

  void run(const Address* operands) const override {
    parallel_for(ceil_div(tile_count_, tiles_per_task_), threads_, [&](int64_t task) {
      const int64_t first = task * tiles_per_task_;
      run_tiles(operands, first, std::min(tiles_per_task_, tile_count_ - first));
    });
  }

 private:
  struct Layout {
    int size;
    int64_t row_stride, column_stride;

    bool is_contiguous(int64_t rows, int64_t columns) const {
      return column_stride == 1 && (rows == 1 || row_stride == columns);
    }
  };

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

  void run_tiles(const Address* operands, int64_t first, int64_t count) const {
    const size_t sources = layouts_.size() - 1;
    const int rank = tiles_.size();
    std::byte* const scratch =
        thread_scratch(interpreter_.scratch_bytes() + layouts_.size() * Interpreter::kTileBytes);
    const auto tile_of = [&](size_t i) {
      return scratch + interpreter_.scratch_bytes() + i * Interpreter::kTileBytes;
    };
    interpreter_.begin(scratch, tile_rows_ * tile_columns_);
    InlineVector<const void*, 8> inputs;
    InlineVector<Gathered, 8> gathered;
    inputs.extend(sources);
    std::fill_n(gathered.extend(sources), sources, Gathered{});

    const Layout& out = layouts_.back();
    for (Odometer tile(tiles_, tile_strides_, first); count-- > 0; tile.advance()) {
      const int64_t rows = std::min(tile_rows_, rows_ - tile.index[rank - 2] * tile_rows_);
      const int64_t columns =
          std::min(tile_columns_, columns_ - tile.index[rank - 1] * tile_columns_);
      const auto at = [&](size_t i) { return operands[i].host<std::byte>() + tile.offsets[i]; };
      const Block<void> destination{at(sources), out.row_stride, out.column_stride};
      for (size_t i = 0; i < sources; ++i) {
        const Layout& in = layouts_[i];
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
      if (copies_) continue;
      const bool direct = out.is_contiguous(rows, columns);
      interpreter_.run(scratch, inputs.data(), direct ? destination.data : tile_of(sources),
                       rows * columns);
      if (!direct) copy_block(out.size, destination, {tile_of(sources), columns, 1}, rows, columns);
    }
  }

  Interpreter interpreter_;
  bool copies_;
  int threads_;
  int64_t rows_, columns_, tile_rows_, tile_columns_, tile_count_, tiles_per_task_;
  Dims tiles_;
  std::vector<Dims> tile_strides_;
  std::vector<Layout> layouts_;
};

// A copy that shuffles several short axes is a Gather, by a table of offsets that spans them all.
class Shuffled final : public Kernel {
 public:
  struct Block {
    Operand x, dst;  // Each of their elements stands for a block.
    std::vector<int32_t> offsets{0};
  };

  // Takes in the last axes, and a part of the next, for as long as dst is contiguous.
  static Block block_of(const Operands& operands) {
    constexpr int64_t kMaxOffsets = 2048;
    Block block{operands[0], operands[1]};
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

  explicit Shuffled(const Block& block) : offsets_(block.offsets) {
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
  const auto block =
      copies && has_scattered_tiles(operands) ? Shuffled::block_of(operands) : Shuffled::Block();
  auto bytes = make_byte_arithmetic(step.program, operands);
  const auto variant = choose_variant({
      {"elementwise.bytes", bytes != nullptr, true},
      {"elementwise.direct", direct, true},
      {"elementwise.by_row", ByRow::numbers_in(step.program, operands).has_value(),
       operands[0].shape().back() >= kSmallArea},
      {"elementwise.shuffled", block.offsets.size() > 1 && block.x.rank() < kMaxRank,
       block.offsets.size() >= 32},
      {"elementwise.tiled", true, true},
  });
  if (variant == "elementwise.bytes") return bytes;
  if (variant == "elementwise.shuffled") return make_variant<Shuffled>(variant, block);
  if (variant == "elementwise.direct") return make_variant<Direct>(variant, step.program, operands);
  if (variant == "elementwise.by_row") return make_variant<ByRow>(variant, step.program, operands);
  return make_variant<Tiled>(variant, step.program, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
