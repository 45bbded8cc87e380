#include "core/thread_pool.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/odometer.h"
#include "ops/variants.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

constexpr int64_t kTaskElements = 8192;

// The operands along their last axis: x, the indices, and dst.
struct Row {
  struct {
    int64_t size, stride;
  } step;
  int64_t x_stride, index_stride, stride;
};
using Copy = void (*)(const Row&, const void* x, const void* indices, void* dst, int64_t count);

template <class Index>
TENTACL_INLINE int64_t offset_of(const Row& row, Index index) {
  return (index + (int64_t(index) < 0 ? row.step.size : 0)) * row.step.stride;
}

using Check = bool (*)(const Row&, const void* indices, int64_t count);

template <class Index>
bool are_valid(const Row& row, const void* given, int64_t count) {
  const Index* indices = static_cast<const Index*>(given);
  Vec<Index> most{};
  const auto note = [&](Vec<Index> index)
                        TENTACL_LAMBDA { most = maximum(most, maximum(index, ~index)); };
  if (row.index_stride == 1) {
    for_each_vector<kLanes<Index>>(
        count, [&](int64_t i, auto lanes) TENTACL_LAMBDA { note(load(indices + i, lanes)); });
  } else {
    for (int64_t i = 0; i < (row.index_stride ? count : 1); ++i)
      note(splat(indices[i * row.index_stride]));
  }
  return !any(most >= splat(Index(row.step.size)));
}

// One index serves the whole row.
template <class T, class Index>
void copy_slice(const Row& row, const void* x, const void* indices, void* dst, int64_t count) {
  const T* from = static_cast<const T*>(x) + offset_of(row, *static_cast<const Index*>(indices));
  if (row.x_stride == 1 && row.stride == 1) return copy_row(static_cast<T*>(dst), from, count);
  copy_block<T>({static_cast<T*>(dst), 0, row.stride}, {from, 0, row.x_stride}, 1, count);
}

template <class T, class Index>
void copy_elements(const Row& given, const void* x, const void* indices, void* dst, int64_t count) {
  const Row row = given;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t offset = offset_of(row, static_cast<const Index*>(indices)[i * row.index_stride]);
    static_cast<T*>(dst)[i * row.stride] = static_cast<const T*>(x)[i * row.x_stride + offset];
  }
}

// 32-bit elements at offsets that fit 32 bits, with contiguous indices and results.
template <class Index>
void copy_vectors(const Row& row, const void* x, const void* indices, void* dst, int64_t count) {
  using Ints = Vec<int32_t>;
  constexpr int N = kLanes<int32_t>;
  const int32_t size = row.step.size, stride = row.step.stride, x_stride = row.x_stride;
  constexpr int64_t kPiece = 256;
  int32_t offsets[kPiece];
  int64_t i = 0;
  for (int64_t piece; (piece = std::min(kPiece, (count - i) / N * N)) > 0; i += piece) {
    for (int32_t j = 0; j < piece; j += N) {
      const Ints index = __builtin_convertvector(
          (load<Index, N>(static_cast<const Index*>(indices) + i + j)), Ints);
      store(offsets + j,
            (index + (index >> 31 & size)) * stride + (lane_numbers<Ints>() + j) * x_stride);
    }
    for (int64_t j = 0; j < piece; j += N) {
      store(static_cast<uint32_t*>(dst) + i + j,
            gather(static_cast<const uint32_t*>(x) + i * x_stride, offsets + j));
    }
  }
  copy_elements<uint32_t, Index>(row, static_cast<const uint32_t*>(x) + i * x_stride,
                                 static_cast<const Index*>(indices) + i,
                                 static_cast<uint32_t*>(dst) + i, count - i);
}

// A table of 256 bytes, held in registers.
void copy_table_bytes([[maybe_unused]] const Row& row, const void* x, const void* indices,
                      void* dst, int64_t count) {
#if defined(__AVX2__) || defined(__aarch64__)
  using Bytes = Vec<uint8_t>;
  const auto* table = static_cast<const uint8_t*>(x);
  for_each_vector<kVectorBytes>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    const Bytes index = load(static_cast<const uint8_t*>(indices) + i, lanes), low = index & 15,
                high = index & 0xf0;
    Bytes result{};
    unroll<16>([&](int part) TENTACL_LAMBDA {
      const auto sixteen = load<uint8_t, 16>(table + 16 * part);
#if defined(__AVX512F__)
      const auto picked = Bytes(
          _mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(-1, __m128i(sixteen)), __m512i(low)));
#elif defined(__AVX2__)
      const auto picked = Bytes(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(sixteen)), __m256i(low)));
#else
      const Bytes picked = vqtbl1q_u8(sixteen, low);
#endif
      result = high == uint8_t(16 * part) ? picked : result;
    });
    store(static_cast<uint8_t*>(dst) + i, result, lanes);
  });
#else
  copy_elements<uint8_t, uint8_t>(row, x, indices, dst, count);  // SSE2 cannot shuffle bytes.
#endif
}

// The same with AVX-512 VBMI, which not all processors of that build have.
#if defined(__AVX512F__)
void permute_table_bytes(const Row&, const void* x, const void* indices, void* dst, int64_t count) {
  using Bytes = Vec<int8_t>;
  Bytes quarters[4];
  unroll<4>([&](int i)
                TENTACL_LAMBDA { quarters[i] = load(static_cast<const int8_t*>(x) + 64 * i); });
  for_each_vector<kVectorBytes>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    const Bytes index = load(static_cast<const int8_t*>(indices) + i, lanes);
    const auto half = [&](int first) TENTACL_LAMBDA {
      Bytes picked = index;
      asm("vpermi2b %2, %1, %0" : "+v"(picked) : "v"(quarters[first]), "v"(quarters[first + 1]));
      return picked;
    };
    const Bytes low = half(0), high = half(2);
    store(static_cast<int8_t*>(dst) + i, index < 0 ? high : low, lanes);
  });
}
#endif

Copy table_copy() {
#if defined(__AVX512F__)
  // Forcing the variant tests the way that the other processors take.
  if (__builtin_cpu_supports("avx512vbmi") && !is_forced("gather.table"))
    return permute_table_bytes;
#endif
  return copy_table_bytes;
}

class Gathering final : public Kernel {
 public:
  Gathering(const Row& row, Copy copy, const std::optional<Error>& refusal,
            const Operands& operands)
      : row_(row),
        copy_(copy),
        refusal_(refusal),
        check_(operands[1].dtype() == DType::Int32 ? are_valid<int32_t> : are_valid<int64_t>),
        length_(operands[2].shape().back()),
        piece_(std::min(length_, kTaskElements)),
        rows_(operands[2].shape()[operands[2].rank() - 2]),
        block_(std::min(rows_, kTaskElements / piece_)),
        threads_(threads_for(operands[2].info.size() * (row.index_stride ? 0.3 : 0.08))) {
    const int last = operands[2].rank() - 1;
    pieces_ = operands[2]
                  .shape()
                  .with(last, ceil_div(length_, piece_))
                  .with(last - 1, ceil_div(rows_, block_));
    for (const Operand& operand : operands) {
      Dims steps = operand.strides();
      for (int64_t& step : steps) step *= size_of(operand.dtype());
      row_steps_.push_back(steps[last - 1]);
      steps[last - 1] *= block_;
      steps[last] *= piece_;
      steps_.push_back(steps);
    }
  }

  void run(const Address* operands) const override {
    const int64_t total = pieces_.product(), per_task = kTaskElements / (piece_ * block_);
    parallel_for(ceil_div(total, per_task), threads_, [&](int64_t task) {
      Odometer piece(pieces_, steps_, task * per_task);
      for (int64_t left = std::min(per_task, total - task * per_task); left > 0;
           --left, piece.advance()) {
        const int64_t rows = std::min(block_, rows_ - piece.index[pieces_.size() - 2] * block_),
                      count = std::min(piece_, length_ - piece.index.back() * piece_);
        const auto at = [&](int i) { return operands[i].host<std::byte>() + piece.offsets[i]; };
        std::byte *x = at(0), *indices = at(1), *dst = at(2);
        for (int64_t row = 0; row < rows; ++row) {
          if (refusal_ && !check_(row_, indices + row * row_steps_[1], count)) throw *refusal_;
          copy_(row_, x + row * row_steps_[0], indices + row * row_steps_[1],
                dst + row * row_steps_[2], count);
        }
      }
    });
  }

 private:
  const Row row_;
  const Copy copy_;
  const std::optional<Error> refusal_;
  const Check check_;
  const int64_t length_, piece_, rows_, block_;
  const Threads threads_;
  Dims pieces_, row_steps_;
  std::vector<Dims> steps_;
};

template <class Index>
Copy copy_for(std::string_view variant, int size) {
  if (variant == "gather.table") return table_copy();
  if (variant == "gather.vectors") return copy_vectors<Index>;
  return with_sized_type(size, [&]<class T>(T) -> Copy {
    return variant == "gather.slices" ? copy_slice<T, Index> : copy_elements<T, Index>;
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Gather& step, Operands& given) {
  Operands operands = given;
  simplify_loops(operands);
  for (Operand& operand : operands) {
    if (operand.rank() == 1) operand = operand.with_axis(0);
  }
  const Row row{{step.size, step.stride},
                operands[0].strides().back(),
                operands[1].strides().back(),
                operands[2].strides().back()};
  const int size = size_of(operands[0].dtype());
  const DType index = operands[1].dtype();
  const bool dense = row.index_stride == 1 && row.stride == 1;
  const bool near =
      step.size
          ? double(step.size) * std::abs(step.stride) + 256.0 * std::abs(row.x_stride) < INT32_MAX
          : index == DType::Int32 && row.x_stride == 0;
  const auto variant = choose_variant({
      {"gather.slices", row.index_stride == 0, true},
      {"gather.table",
       dense && size == 1 && index == DType::UInt8 && step.size == 256 && step.stride == 1 &&
           row.x_stride == 0,
       true},
      {"gather.vectors", dense && size == 4 && near, true},
      {"gather.elements", true, true},
  });
  const Copy copy = index == DType::UInt8   ? copy_for<uint8_t>(variant, size)
                    : index == DType::Int32 ? copy_for<int32_t>(variant, size)
                                            : copy_for<int64_t>(variant, size);
  return make_variant<Gathering>(variant, row, copy, step.refusal, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
