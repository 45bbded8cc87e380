// The lanes of a vector lie either along each line, and are combined at its end, or across many
// lines.
#include "ops/reduce.h"

#include <limits>

#include "cpu/kernels/byte_products.h"
#include "cpu/kernels/interpreter.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lines.h"
#include "cpu/kernels/requantize.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTile = Interpreter::kTile, kTileBytes = Interpreter::kTileBytes;
// Lines side by side. Long runs of memory suit the prefetchers.
constexpr int64_t kBundle = 8 * kTile;
constexpr int kRowsAtOnce = 4, kPrefetchBytes = 4096;

// What a reduction does with its values; the rest of the kernel does not depend on their type.
struct Folder {
  // Each of `lines`, `stride` elements apart, into its total, which holds a value unless `starts`.
  void (*along)(void* totals, const void* line, int64_t count, bool starts, int64_t stride,
                int64_t lines);
  // `rows` rows, `stride` elements apart, into a row of totals.
  void (*across)(void* totals, const void* row, int64_t count, int64_t stride, int rows);
  // For positions: the first place in a line that holds `*value`, and a step of `across` that notes
  // `position` where it improves on a total.
  int64_t (*find)(const void* value, const void* line, int64_t count);
  void (*improve)(void* totals, int32_t* positions, const void* row, int64_t count,
                  int32_t position);
  decltype(along) along_every_other;  // Only for some types.
};

template <class T, Reduce::Kind kKind>
struct Fold {
  template <class V>
  TENTACL_INLINE V operator()(V a, V b) const {
    if constexpr (kKind == Reduce::Sum) return a + b;
    if constexpr (kKind == Reduce::Product) return a * b;
    // The first argument is tested for NaN, which must not hold up the running value.
    return kKind == Reduce::Max ? maximum(b, a) : minimum(b, a);
  }

  template <int kStride>
  static void along(void* totals, const void* line, int64_t count, bool starts, int64_t stride,
                    int64_t lines) {
    const T* x = static_cast<const T*>(line);
    for (T *total = static_cast<T*>(totals), *end = total + lines; total < end;
         ++total, x += stride) {
      const Vec<T> neutral = splat(kKind == Reduce::Sum       ? T(0)
                                   : kKind == Reduce::Product ? T(1)
                                                              : x[0]);
      const T value = fold_lanes(
          fold_line<kPrefetchBytes, kStride>(x, count, neutral, kUnchanged, Fold()), Fold())[0];
      *total = starts ? value : T(Fold()(*total, value));
    }
  }

  static void across(void* totals, const void* row, int64_t count, int64_t stride, int rows) {
    const T* x = static_cast<const T*>(row);
    T* to = static_cast<T*>(totals);
    const auto fold_rows = [&](auto height) TENTACL_LAMBDA {
      for_each_vector<kLanes<T>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        Vec<T> value = load(x + i, lanes);
        for (int r = 1; r < height; ++r) value = Fold()(value, load(x + r * stride + i, lanes));
        // Each row starts a new stream, which the hardware would be late for.
        for (int r = 0; height == kRowsAtOnce && r < height; ++r)
          __builtin_prefetch(x + (r + height) * stride + i);
        store(to + i, Fold()(load(to + i, lanes), value), lanes);
      });
    };
    rows == kRowsAtOnce ? fold_rows(std::integral_constant<int, kRowsAtOnce>()) : fold_rows(rows);
  }

  static int64_t find(const void* value, const void* line, int64_t count) {
    const T *x = static_cast<const T*>(line), wanted = *static_cast<const T*>(value);
    int64_t i = 0;
    while (i + kLanes<T> <= count && !any((load(x + i) == wanted) | (load(x + i) != load(x + i))))
      i += kLanes<T>;
    while (i + 1 < count && x[i] != wanted && x[i] == x[i]) ++i;
    return i;
  }

  static void improve(void* totals, int32_t* __restrict positions, const void* row, int64_t count,
                      int32_t position) {
    T* __restrict best = static_cast<T*>(totals);
    const T* __restrict x = static_cast<const T*>(row);
    for (int64_t i = 0; i < count; ++i) {
      const bool better =
          (best[i] == best[i]) & !(kKind == Reduce::Max ? x[i] <= best[i] : x[i] >= best[i]);
      positions[i] = better ? position : positions[i];
      best[i] = better ? x[i] : best[i];
    }
  }

  static Folder folder() {
    Folder made{along<1>, across};
    if constexpr (kKind == Reduce::Max || kKind == Reduce::Min)
      made.find = find, made.improve = improve;
    if constexpr (sizeof(T) >= 4) made.along_every_other = along<2>;
    return made;
  }
};

Folder folder_for(Reduce::Kind kind, DType dtype) {
  if (kind == Reduce::Sum || kind == Reduce::Product) {
    return with_accumulator_type(dtype, [&]<class T>(T) {
      return kind == Reduce::Sum ? Fold<T, Reduce::Sum>::folder()
                                 : Fold<T, Reduce::Product>::folder();
    });
  }
  return with_number_type(dtype, [&]<class T>(T) {
    return kind == Reduce::Max || kind == Reduce::ArgMax ? Fold<T, Reduce::Max>::folder()
                                                         : Fold<T, Reduce::Min>::folder();
  });
}

// Quantised means, and the weights of quantised products, are sums of bytes. Those widen as they
// add.
bool sums_bytes(const Reduce& step, const Operands& operands, bool along) {
  const auto& code = step.map.code;
  const Operand& x = operands[0];
  return step.kind == Reduce::Sum && x.strides()[x.rank() - (along ? 1 : 2)] == 1 &&
         code.size() == 2 && is_integer(code[0].dtype) && size_of(code[0].dtype) == 1 &&
         code[1].op == Op::Cast && code[1].dtype == DType::Int32;
}

// These always add to what the totals hold.
template <class T>
struct ByteSum {
  static void along(void* totals, const void* first, int64_t count, bool, int64_t stride,
                    int64_t lines) {
    for (int64_t line = 0; line < lines; ++line) {
      const T* from = static_cast<const T*>(first) + line * stride;
      Vec<int32_t> sums{};
      for_each_vector<kVectorBytes>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        sums += add_bytes<T>(Vec<int32_t>(load(from + i, lanes)), Vec<int32_t>{});
      });
      static_cast<int32_t*>(totals)[line] += sum_of_lanes(sums);
    }
  }

  static void across(void* totals, const void* row, int64_t count, int64_t stride, int rows) {
    for_each_vector<kLanes<int32_t>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
      Vec<int32_t> sum = load(static_cast<int32_t*>(totals) + i, lanes);
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r)
        sum += load_widened(static_cast<const T*>(row) + r * stride + i, lanes);
      store(static_cast<int32_t*>(totals) + i, sum, lanes);
    });
  }
};

Folder byte_folder(DType dtype) {
  if (is_signed(dtype)) return {ByteSum<int8_t>::along, ByteSum<int8_t>::across};
  return {ByteSum<uint8_t>::along, ByteSum<uint8_t>::across};
}

class Reduction final : public Kernel {
 public:
  Reduction(const Reduce& step, const Operands& operands, bool along)
      : widens_(sums_bytes(step, operands, along)),
        lines_(operands, along ? 1 : kTile, along ? kTile : kBundle,
               widens_ ? 0.02 : 0.03 * (step.map.code.size() + 1)),
        map_(step.map),
        finish_(step.finish),
        folder_(widens_ ? byte_folder(operands[0].dtype())
                        : folder_for(step.kind, step.map.dtype())),
        size_(size_of(step.map.dtype())),
        sources_(operands.size() - 1),
        along_(along),
        finds_(step.finds_position()),
        is_unmapped_(step.map.is_identity() && sources_ == 1),
        direct_(widens_ || (step.map.is_identity() &&
                            (along ? lines_.strides[0].along : lines_.strides[0].across) == 1)) {}

  void run(const Address* operands) const override {
    lines_.run(operands, [&] {
      const int64_t programs = map_.scratch_bytes() + finish_.scratch_bytes();
      std::byte* memory = thread_scratch(programs + (sources_ + 1) * kTileBytes + kBundle * 12);
      std::byte* tiles = memory + programs;
      std::byte* totals = tiles + (sources_ + 1) * kTileBytes;
      const Scratch scratch{memory, memory + map_.scratch_bytes(), tiles, totals,
                            reinterpret_cast<int32_t*>(totals + kBundle * 8)};
      map_.begin(scratch.map, kTile);
      finish_.begin(scratch.finish, kTile);
      return [this, scratch](std::byte* const* pointers, int64_t count) {
        if (widens_) std::memset(scratch.totals, 0, count * size_);
        along_ ? fold_along(scratch, pointers, count) : fold_across(scratch, pointers, count);
        for (int64_t first = 0; first < count; first += kTile)
          write(scratch, pointers[sources_], first, std::min(kTile, count - first));
      };
    });
  }

 private:
  struct Scratch {
    std::byte *map, *finish, *tiles, *totals;
    int32_t* positions;
  };

  // The mapped values from position k of a line on, in the direction that the lanes lie in.
  const void* values(const Scratch& scratch, std::byte* const* pointers, int64_t line, int64_t k,
                     int64_t count) const {
    InlineVector<const void*, 8> inputs;
    for (size_t i = 0; i < sources_; ++i) {
      const auto& [size, across, along] = lines_.strides[i];
      const std::byte* first = pointers[i] + (line * across + k * along) * size;
      if (direct_) return first;
      const int64_t stride = along_ ? along : across;
      if (stride != 1)
        copy_block(size, {scratch.tiles + i * kTileBytes, 0, 1}, {first, 0, stride}, 1, count);
      inputs.push_back(stride == 1 ? first : scratch.tiles + i * kTileBytes);
    }
    if (is_unmapped_) return inputs[0];
    map_.run(scratch.map, inputs.data(), scratch.tiles + sources_ * kTileBytes, count);
    return scratch.tiles + sources_ * kTileBytes;
  }

  void fold_along(const Scratch& scratch, std::byte* const* pointers, int64_t count) const {
    // Values that are only gathered can fill the tile of the mapped ones too.
    const int64_t length = lines_.length, piece = direct_        ? kBundle
                                                  : is_unmapped_ ? 2 * kTileBytes / size_
                                                                 : kTile;
    const bool skips = is_unmapped_ && lines_.strides[0].along == 2 && folder_.along_every_other;
    if ((direct_ || skips) && !finds_)
      return (skips ? folder_.along_every_other : folder_.along)(
          scratch.totals, pointers[0], length, true, lines_.strides[0].across, count);
    for (int64_t line = 0; line < count; ++line) {
      std::byte* total = scratch.totals + line * size_;
      // A position is looked for only in the last piece that changed the extreme.
      int64_t best_piece = 0;
      for (int64_t k = 0; k < length; k += piece) {
        const int64_t size = std::min(piece, length - k);
        const void* x = values(scratch, pointers, line, k, size);
        if (!finds_ || k == 0) {
          folder_.along(total, x, size, k == 0, 0, 1);
          continue;
        }
        uint64_t extreme;
        int32_t improved = 0;
        folder_.along(&extreme, x, size, true, 0, 1);
        folder_.improve(total, &improved, &extreme, 1, 1);
        if (improved) best_piece = k;
      }
      if (!finds_) continue;
      const int64_t size = std::min(piece, length - best_piece);
      scratch.positions[line] =
          best_piece + folder_.find(total, values(scratch, pointers, line, best_piece, size), size);
    }
  }

  void fold_across(const Scratch& scratch, std::byte* const* pointers, int64_t count) const {
    const int64_t piece = direct_ ? count : kTile;
    // Rows that are read in turn are separate streams of memory, unless they are short.
    const bool is_narrow = std::abs(lines_.strides[0].along) * lines_.strides[0].size <= 256;
    const int64_t most_rows = is_narrow ? 32 : widens_ ? 8 : kRowsAtOnce;
    if (finds_) std::fill_n(scratch.positions, count, 0);
    for (int64_t k = 0, rows; k < lines_.length; k += rows) {
      const bool starts = k == 0 && !widens_;
      rows = starts || finds_ || !direct_ ? 1 : std::min(most_rows, lines_.length - k);
      for (int64_t line = 0; line < count; line += piece) {
        const int64_t size = std::min(piece, count - line);
        const void* x = values(scratch, pointers, line, k, size);
        std::byte* totals = scratch.totals + line * size_;
        if (starts) {
          std::memcpy(totals, x, size * size_);
        } else if (finds_) {
          folder_.improve(totals, scratch.positions + line, x, size, k);
        } else {
          folder_.across(totals, x, size, lines_.strides[0].along, rows);
        }
      }
    }
  }

  void write(const Scratch& scratch, std::byte* dst, int64_t first, int64_t count) const {
    const auto& [size, across, along] = lines_.strides[sources_];
    const void* totals = scratch.totals + first * size_;
    if (finds_) {
      std::copy_n(scratch.positions + first, count, reinterpret_cast<int64_t*>(scratch.tiles));
    } else {
      finish_.run(scratch.finish, &totals, scratch.tiles, count);
    }
    copy_block(size, {dst + first * across * size, 0, across}, {scratch.tiles, 0, 1}, 1, count);
  }

  const bool widens_;
  const Lines lines_;
  const Interpreter map_, finish_;
  const Folder folder_;
  const int size_;
  const size_t sources_;
  const bool along_, finds_, is_unmapped_, direct_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Reduce& step, Operands& given) {
  Operands operands = given;
  const auto variant = choose_variant(
      {{"reduce.along", true, simplify_lines(operands)}, {"reduce.across", true, true}});
  return make_variant<Reduction>(variant, step, operands, variant == "reduce.along");
}

}  // namespace tentacl::cpu::TENTACL_ISA
