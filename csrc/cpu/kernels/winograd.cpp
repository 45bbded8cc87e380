// Winograd's F(4x4, 3x3): a 4x4 tile of outputs takes 36 products for each pair of channels, not
// 144.
//
// Transformed weights would be four times as large, and reading them would cost more than they
// save. So they are transformed as they are used: down the columns once for a block of tiles, and
// along the rows in the innermost loop's registers. The lanes of a vector are output channels
// there.
#include "cpu/kernels/winograd.h"

#include "ops/winograd.h"

#include <array>
#include <cmath>

#include "core/thread_pool.h"
#include "cpu/backend.h"
#include "cpu/kernels/block_copy.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

using V = Vec<float>;
constexpr int N = kLanes<float>;
constexpr int kTiles = kRegisters / 8;  // A group, with six sums for each in registers.
constexpr int kChunk = 64;              // The input channels whose weights are transformed at once.

constexpr double kA = winograd::kNear, kB = winograd::kFar;

// Tap i has been multiplied by kA^i.
TENTACL_INLINE std::array<V, 6> transform_weights(V g0, V g1, V g2) {
  constexpr float kRatio = kB / kA, kSquare = kB * kB / (kA * kA);
  const V near = g0 + g2, far = g0 + g2 * kSquare;
  return {g0, near + g1, near - g1, fma(g1, splat(kRatio), far), fma(g1, splat(-kRatio), far), g2};
}

// Each is the polynomial that is zero at the other points, over its value at its own.
TENTACL_INLINE std::array<V, 6> transform_inputs(const std::array<V, 6>& d) {
  constexpr double a = kA * kA, b = kB * kB, p = 1 / (2 * a * (a - b)), q = 1 / (2 * b * (b - a));
  const auto mix = [](V x, double s, V y, double t)
                       TENTACL_LAMBDA { return x * float(s) + y * float(t); };
  const V near_even = mix(d[4], p, d[2], -b * p), near_odd = mix(d[3], kA * p, d[1], -kA * b * p);
  const V far_even = mix(d[4], q, d[2], -a * q), far_odd = mix(d[3], kB * q, d[1], -kB * a * q);
  return {d[0] + mix(d[2], -(a + b) / (a * b), d[4], 1 / (a * b)),
          near_even + near_odd,
          near_even - near_odd,
          far_even + far_odd,
          far_even - far_odd,
          mix(d[1], b, d[3], -(a + b) / a) + d[5] * float(1 / a)};
}

TENTACL_INLINE std::array<V, 4> transform_sums(const std::array<V, 6>& m) {
  const V near_even = m[1] + m[2], near_odd = m[1] - m[2];
  const V far_even = m[3] + m[4], far_odd = m[3] - m[4];
  return {m[0] + near_even + far_even, near_odd * float(kA) + far_odd * float(kB),
          near_even * float(kA * kA) + far_even * float(kB * kB),
          near_odd * float(kA * kA * kA) + far_odd * float(kB * kB * kB) + m[5]};
}

template <int kCount, class At>
TENTACL_INLINE std::array<V, kCount> collect(const At& at) {
  return [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
    return std::array<V, kCount>{at(I)...};
  }(std::make_integer_sequence<int, kCount>());
}

// One row of a group's transformed inputs, for N channels.
using InputBlock = V[6][kTiles];
// A tile's sums, transformed along its rows.
using TileSums = V[6][4];
// The weights of one input channel: as they are, and transformed down their columns.
using Taps = V[3][3];
using WeightRow = V[3];

// Row `row` of a group's products, over some channels.
void multiply_row(const InputBlock* inputs, const WeightRow* weights, int channels, TileSums* tiles,
                  int row, bool adds, const InputBlock* next, const char* upcoming,
                  int upcoming_step) {
  V sums[kTiles][6] = {};
  for (; channels > 0; channels -= N, ++inputs) {
    const char* ahead = reinterpret_cast<const char*>(channels > N ? inputs + 1 : next);
    const float* x = reinterpret_cast<const float*>(inputs);
    for (const float* end = x + std::min(channels, N); x != end; ++x, ++weights) {
      constexpr int kShare = sizeof(InputBlock) / N;
      unroll<(kShare + 63) / 64>([&](int line)
                                     TENTACL_LAMBDA { __builtin_prefetch(ahead + 64 * line); });
      ahead += kShare;
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += upcoming_step;
      const auto u = transform_weights((*weights)[0], (*weights)[1], (*weights)[2]);
      unroll<6>([&](auto column) TENTACL_LAMBDA {
        unroll<kTiles>([&](auto t) TENTACL_LAMBDA {
          sums[t][column] = fma(splat(x[(column * kTiles + t) * N]), u[column], sums[t][column]);
        });
      });
    }
  }
  unroll<kTiles>([&](auto t) TENTACL_LAMBDA {
    const auto y = transform_sums(collect<6>([&](int i) TENTACL_LAMBDA { return sums[t][i]; }));
    V* const to = tiles[t][row];
    unroll<4>([&](int i) TENTACL_LAMBDA { to[i] = adds ? to[i] + y[i] : y[i]; });
  });
}

// A task is a block of groups of tiles, and a range of vectors of output channels.
struct Division {
  Division(const Operands& operands, int threads) {
    const Dims& out = operands.back().shape();
    const int64_t channels = operands[0].shape()[3];
    down = ceil_div(out[1], 4), across = ceil_div(out[2], 4), tiles = out[0] * down * across;
    vectors = ceil_div(out[3], N), input_blocks = ceil_div(channels, N);
    const int64_t groups = ceil_div(tiles, kTiles);
    const int64_t fitting = l2_bytes() / 3 / (6 * input_blocks * sizeof(InputBlock));
    // In cycles. A block repeats the transform of the weights, and a range that of the inputs.
    const double product = channels * 6 * (kRegisters == 32 ? 15 : 12) + 80 * kTiles,
                 input = input_blocks * 130 * kTiles, weight = channels * 30;
    for (int64_t size = std::clamp<int64_t>(fitting, 16 / kTiles, 32); size >= 1; --size) {
      for (int64_t ranges = 1; ranges <= std::min<int64_t>(vectors, threads); ++ranges) {
        const int64_t blocks = ceil_div(groups, size), width = ceil_div(vectors, ranges);
        const double largest = size * (input + width * product) + width * weight;
        const double total =
            groups * (ranges * input + vectors * product) + blocks * vectors * weight;
        const double cost = (total / threads + ceil_div(blocks * ranges, threads) * largest) / 2;
        if (cost >= cycles) continue;
        cycles = cost, block_groups = size, range_vectors = width;
      }
    }
  }

  int64_t down, across, tiles, vectors, input_blocks, block_groups = 1, range_vectors = 1;
  double cycles = 1e300;  // For each thread.
};

double direct_cycles(const Operands& operands) {
  const Dims& out = operands.back().shape();
  return 0.57 * 9 * out.first(3).product() * operands[0].shape()[3] * ceil_div(out[3], N);
}

class Winograd final : public Kernel {
 public:
  Winograd(const Conv& conv, const Operands& operands)
      : y_(conv.y),
        x_(conv.x),
        in_(operands[0].strides()),
        weight_(operands[1].strides()),
        out_(operands.back().strides()),
        channels_(operands[0].shape()[3]),
        outputs_(operands.back().shape()[3]),
        result_(operands.size() - 1),
        accumulates_(conv.product.accumulates),
        epilogue_(conv.product.activation),
        threads_(threads_for(direct_cycles(operands) / 12)),
        division_(operands, threads_) {}

  void prepare(std::span<const ConstantSource> sources) override {
    if (!sources[1].constant) return;
    const Address weights = sources[1].address;
    Buffer& packed = sources[1].constant->packings[Fingerprint().add(sizeof(Taps), weights.offset,
                                                                     weight_, channels_, outputs_)];
    if (!packed) {
      const Buffer made = backend().allocate(division_.vectors * channels_ * sizeof(Taps));
      parallel_for(division_.vectors, thread_count(), [&](int64_t vector) {
        pack(weights.host<float>(), vector, 0, channels_,
             static_cast<Taps*>(made.get()) + vector * channels_);
      });
      packed = made;
    }
    packed_ = packed;
  }

  void run(const Address* operands) const override {
    const int64_t ranges = ceil_div(division_.vectors, division_.range_vectors);
    const int64_t block_tiles = division_.block_groups * kTiles;
    parallel_for(ceil_div(division_.tiles, block_tiles) * ranges, threads_, [&](int64_t task) {
      const int64_t tile = task / ranges * block_tiles,
                    vector = task % ranges * division_.range_vectors;
      run_task(operands, tile, std::min(block_tiles, division_.tiles - tile), vector,
               std::min(vector + division_.range_vectors, division_.vectors));
    });
  }

 private:
  struct Corner {
    int64_t image, y, x;  // Of the tile's first output.
  };

  int lanes_of(int64_t vector) const { return std::min<int64_t>(N, outputs_ - vector * N); }

  void pack(const float* weights, int64_t vector, int64_t first, int64_t count, Taps* to) const {
    if (lanes_of(vector) < N) std::fill_n(&to[0][0][0], 9 * count, V{});
    if (weight_[1] == 3 && weight_[2] == 1 && weight_[3] == 9) {  // They lie as Taps do.
      return copy_block<float>({reinterpret_cast<float*>(to), N, 1},
                               {weights + vector * N * weight_[0] + first * 9, 1, weight_[0]},
                               9 * count, lanes_of(vector));
    }
    for (int tap = 0; tap < 9; ++tap) {
      const float* from = weights + vector * N * weight_[0] + tap / 3 * weight_[1] +
                          tap % 3 * weight_[2] + first * weight_[3];
      copy_block<float>({reinterpret_cast<float*>(&to[0][tap / 3][tap % 3]), 9 * N, 1},
                        {from, weight_[3], weight_[0]}, count, lanes_of(vector));
    }
  }

  void run_task(const Address* operands, int64_t first_tile, int64_t tiles, int64_t first_vector,
                int64_t end_vector) const {
    const int64_t groups = ceil_div(tiles, kTiles), blocks = division_.input_blocks;
    struct Fixed {
      Taps taps[kChunk];
      WeightRow rows[6][kChunk + 1];  // The spare one keeps the rows in different cache sets.
      TileSums sums[32 * kTiles];
      Corner corners[32 * kTiles];
    };
    const int64_t row_blocks = groups * blocks | 1,
                  own_bytes = sizeof(Fixed) + 6 * row_blocks * sizeof(InputBlock);
    std::byte* const memory = thread_scratch(round_up(own_bytes, 64) + epilogue_.scratch_bytes());
    auto& [taps, rows, sums, corners] = *reinterpret_cast<Fixed*>(memory);
    InputBlock* const inputs = reinterpret_cast<InputBlock*>(memory + sizeof(Fixed));

    for (int64_t t = 0; t < groups * kTiles; ++t) {
      const int64_t tile = first_tile + std::min(t, tiles - 1), line = tile / division_.across;
      corners[t] = {line / division_.down, line % division_.down * 4, tile % division_.across * 4};
      transform_tile(operands[0].host<float>(), corners[t], inputs + t / kTiles * blocks,
                     t % kTiles, row_blocks);
    }
    for (int64_t vector = first_vector; vector < end_vector; ++vector) {
      for (int64_t first = 0; first < channels_; first += kChunk) {
        const int count = std::min<int64_t>(kChunk, channels_ - first);
        const Taps* given = taps;
        if (packed_) given = static_cast<const Taps*>(packed_.get()) + vector * channels_ + first;
        if (!packed_) pack(operands[1].host<float>(), vector, first, count, taps);
        transform_columns(given, count, rows);
        // The next chunk's weights, which may be in main memory, are fetched during this one.
        const char* upcoming = reinterpret_cast<const char*>(packed_ ? given + count : given);
        const int step = std::min<int64_t>(64, ceil_div(sizeof(Taps), 6 * groups));
        for (int row = 0; row < 6; ++row) {
          for (int64_t group = 0; group < groups; ++group, upcoming += count * step) {
            const InputBlock* own = inputs + row * row_blocks + group * blocks + first / N;
            multiply_row(own, rows[row], count, sums + group * kTiles, row, first > 0,
                         group + 1 < groups ? own + blocks : own - group * blocks + row_blocks,
                         upcoming, step);
          }
        }
      }
      for (int64_t t = 0; t < tiles; ++t) finish_tile(operands, sums[t], corners[t], vector);
    }

    std::byte* const scratch = memory + round_up(own_bytes, 64);
    epilogue_.begin(scratch);
    for (int64_t t = 0; epilogue_.interprets && t < tiles; ++t) {
      for (int64_t y = corners[t].y; y < std::min(corners[t].y + 4, y_.output); ++y) {
        epilogue_.finish(
            scratch, result_at(operands, {corners[t].image, y, corners[t].x}) + first_vector * N,
            std::min<int64_t>(4, x_.output - corners[t].x), out_[2],
            std::min(end_vector * N, outputs_) - first_vector * N);
      }
    }
  }

  float* result_at(const Address* operands, Corner at) const {
    return operands[result_].host<float>() + at.image * out_[0] + at.y * out_[1] + at.x * out_[2];
  }

  void transform_tile(const float* image, Corner corner, InputBlock* to, int slot,
                      int64_t row_blocks) const {
    const int64_t top = y_.start(corner.y), left = x_.start(corner.x), down = in_[1],
                  across = in_[2];
    image += corner.image * in_[0] + top * down + left * across;
    uint64_t present = 0;  // A bit for each pixel that lies in the image.
    for (int i = 0; i < 6; ++i) {
      present |= (uint64_t(top + i) < uint64_t(y_.input)) << i |
                 (uint64_t(left + i) < uint64_t(x_.input)) << (8 + i);
    }
    for (int64_t c = 0; c < channels_; c += N, ++to) {
      const int lanes = std::min<int64_t>(N, channels_ - c);
      std::array<V, 6> columns[6];
      const auto read = [&](const auto& at) TENTACL_LAMBDA {
#pragma GCC unroll 1
        for (int x = 0; x < 6; ++x)
          columns[x] = transform_inputs(collect<6>(
              [&](int y) TENTACL_LAMBDA { return at(image + c + y * down + x * across, y, x); }));
      };
      if (present == 0x3f3f && lanes == N) {
        read([](const float* from, int, int) TENTACL_LAMBDA { return load(from); });
      } else {
        read([&](const float* from, int y, int x) TENTACL_LAMBDA {
          return present >> y & present >> (8 + x) & 1 ? load(from, lanes) : V{};
        });
      }
      for (int y = 0; y < 6; ++y) {
        const auto row =
            transform_inputs(collect<6>([&](int x) TENTACL_LAMBDA { return columns[x][y]; }));
        unroll<6>([&](int x) TENTACL_LAMBDA { to[y * row_blocks][x][slot] = row[x]; });
      }
    }
  }

  static void transform_columns(const Taps* taps, int count, WeightRow (*rows)[kChunk + 1]) {
    for (int c = 0; c < count; ++c) {
      unroll<3>([&](auto x) TENTACL_LAMBDA {
        constexpr double kScale = x == 0 ? 1 : x == 1 ? kA : kA * kA;
        const auto column =
            transform_weights(taps[c][0][x] * float(kScale), taps[c][1][x] * float(kScale * kA),
                              taps[c][2][x] * float(kScale * kA * kA));
        unroll<6>([&](int row) TENTACL_LAMBDA { rows[row][c][x] = column[row]; });
      });
    }
  }

  void finish_tile(const Address* operands, const TileSums& sums, Corner corner,
                   int64_t vector) const {
    std::array<V, 4> results[4];  // By column.
    V zero = {};
    unroll<4>([&](int x) TENTACL_LAMBDA {
      results[x] = transform_sums(collect<6>([&](int y) TENTACL_LAMBDA { return sums[y][x]; }));
      unroll<4>([&](int y) TENTACL_LAMBDA { zero += results[x][y] * 0; });
    });
    // The transforms spread an infinity or a NaN over the whole tile.
    if (any(zero != zero)) [[unlikely]]
      convolve_directly(operands, corner, vector, results);

    const int lanes = lanes_of(vector);
    const V bias = result_ == 3 ? load(operands[2].host<float>() + vector * N, lanes) : V{};
    const V low = splat(epilogue_.clamps ? epilogue_.low : -INFINITY),
            high = splat(epilogue_.clamps ? epilogue_.high : INFINITY);
    float* const first = result_at(operands, corner) + vector * N;
    const int64_t height = std::min<int64_t>(4, y_.output - corner.y),
                  width = std::min<int64_t>(4, x_.output - corner.x);
    const int64_t down = out_[1], across = out_[2];
    const bool accumulates = accumulates_;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        float* const to = first + y * down + x * across;
        V value = results[x][y] + bias;
        if (accumulates) value += load(to, lanes);
        store(to, clamp(value, low, high), lanes);
      }
    }
  }

  [[gnu::noinline]] void convolve_directly(const Address* operands, Corner corner, int64_t vector,
                                           std::array<V, 4>* results) const {
    std::fill_n(results, 4, std::array<V, 4>{});
    const float* const image = operands[0].host<float>() + corner.image * in_[0];
    for (int64_t first = 0; first < channels_; first += N) {
      Taps taps[N];
      const int count = std::min<int64_t>(N, channels_ - first);
      pack(operands[1].host<float>(), vector, first, count, taps);
      for (int pixel = 0; pixel < 16; ++pixel) {
        V sum = {};
        for (int tap = 0; tap < 9; ++tap) {
          const int64_t y = y_.start(corner.y + pixel / 4) + tap / 3,
                        x = x_.start(corner.x + pixel % 4) + tap % 3;
          const bool inside = uint64_t(y) < uint64_t(y_.input) && uint64_t(x) < uint64_t(x_.input);
          for (int c = 0; c < count; ++c)
            sum += taps[c][tap / 3][tap % 3] *
                   (inside ? image[y * in_[1] + x * in_[2] + first + c] : 0);
        }
        results[pixel % 4][pixel / 4] += sum;
      }
    }
  }

  const WindowAxis y_, x_;
  const Dims in_, weight_, out_;
  const int64_t channels_, outputs_;
  const size_t result_;
  const bool accumulates_;
  const Epilogue<float> epilogue_;
  const Threads threads_;
  const Division division_;
  Buffer packed_;
};

}  // namespace

bool winograd_is_faster(const Operands& operands) {
  // Planar images have to be transposed for it, which the direct way is spared.
  double transposed = 0;
  for (const Operand* image : {&operands[0], &operands.back()})
    transposed += operands.back().info.is_unit(3) ? 0 : image->info.size();
  return Division(operands, 1).cycles + transposed * 8 / N < 0.9 * direct_cycles(operands);
}

std::unique_ptr<Kernel> make_winograd(const Conv& conv, Operands& operands) {
  for (Operand* image : {&operands[0], &operands.back()}) {
    if (!image->info.is_unit(3)) image->relayout({image->shape(), image->dtype()});
  }
  if (operands.size() == 4 && !operands[2].info.is_unit(0))
    operands[2].relayout(operands[2].info.packed({0}));
  return make_variant<Winograd>("conv.winograd", conv, operands);
}

}  // namespace tentacl::cpu::TENTACL_ISA
