// The few things that a back end must know how to do. Every operator is lowered to these, on views
// with any strides. The last operand of each is its destination, and none is empty.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "core/error.h"
#include "ops/program.h"
#include "ops/window_axis.h"

namespace tentacl {

// dst = program(src...), all of one shape.
struct Elementwise {
  Program program;
};

// How Gemm, Conv and Window finish an int32 sum when they are quantised. Their bias is then the
// first row of a table with a column per output channel, and dst has 8 bits:
//   dst = round(clamp((float(sum + bias) + excess) * multiplier, low, high)) + zero point
struct Requantize {
  // Multiplier, Low, High and Excess are the bits of floats. Padding is what is read outside an
  // image.
  enum Row { Bias, Multiplier, Low, High, ZeroPoint, Padding, Excess, WeightZero, kRows };
  int64_t row_stride = 0;
  // False for a plain matrix product, which has no use for that row.
  bool has_padding = true;
  // For Gemm and Conv: the bytes of a are int8, and have 128 added as they are read.
  bool flips = false;

  // The rest is only for Gemm and Conv on the host. There, dst may also be sum + bias as int32, or
  // clamp(float(sum + bias) * multiplier + excess, low, high) as float32.

  // The sum is of (a - Padding) * b. The factors must lie along the depth.
  bool centers = false;
  // The sum is of a * (b - WeightZero), which is the same in each column.
  bool has_weight_zero = false;

  explicit operator bool() const { return row_stride != 0; }
};

// dst = activation(a @ b + bias), with src = (a, b) or (a, b, bias). Each has kBatchRank batch axes
// and two matrix axes; the bias has dst's shape, and a stride of zero along one of the latter.
//
// Quantised, each int32 element of a holds four uint8 and each of b four int8, and the product of
// two elements is the dot product of those. With Backend::has_signed_bytes(), a holds int8 too.
struct Gemm {
  static constexpr int kBatchRank = 3;
  Program activation;
  Requantize requantize;
  bool accumulates = false;  // What dst holds is added too, before the activation.
};

// Of the operands of Gemm and Attend.
inline constexpr int kRowAxis = Gemm::kBatchRank, kColumnAxis = kRowAxis + 1,
                     kGemmRank = kColumnAxis + 1;

// src = (x, weight) or (x, weight, bias). Whatever their order in memory, x and dst have the axes
// (N, H, W, C), and weight (O, H, W, C / groups). Quantised, it is as Gemm, with channels last.
struct Conv {
  WindowAxis y, x;
  int64_t groups;
  Gemm product;
};

// Reduces a window of each channel on its own. The axes are as in Conv, with one input channel per
// weight; only Depthwise has a weight and may have a bias. Quantised, x has 8 bits and the
// weight 32.
struct Window {
  enum Reduction { Depthwise, Max, Average };
  static constexpr int kTapsPerSum = 512;  // One running sum of more would be too inexact.
  WindowAxis y, x;
  Reduction reduction;
  bool count_padding;  // In an average's divisor.
  Program activation;
  Requantize requantize;
};

// dst = finish(reduction of map(src...) over the last axis), in which dst has one element. Each
// result is one running sum, so the axis must not be long; see ops/reduce.h. ArgMax and ArgMin have
// the identity for both programs, and give the first such position as int64.
struct Reduce {
  enum Kind { Sum, Product, Max, Min, ArgMax, ArgMin };
  // The most terms of one running sum. Off the host, lines that lie side by side may be kTeamAcross
  // times as long, here and in Scan.
  static constexpr int64_t kLongestRun = 512, kTeamAcross = 16;
  Kind kind;
  Program map, finish;

  bool finds_position() const { return kind >= ArgMax; }
};

// Running sums along the last axis. src = (x) or (x, start), with one element of start per line.
struct Scan {};

// Normalises x, with the axes (A, B, P, Q), over its contiguous last two. src may go on with a
// weight and then a bias; both have x's shape, and strides of 0 or 1 along Q.
struct Normalize {
  enum Kind {
    Softmax,      // Of x * parameter; the parameter is positive.
    SafeSoftmax,  // The same, but zero where all of x is -inf.
    LogSoftmax,
    Standardize,     // (x - mean) / sqrt(variance + parameter)
    RootMeanSquare,  // x / sqrt(mean of squares + parameter)
    UnitLength,      // x / max(length, parameter)
  };
  Kind kind;
  double parameter;

  bool is_softmax() const { return kind <= LogSoftmax; }
};

// dst = softmax(q @ transposed(k) * scale + mask) @ v, with src = (q, k, v) or (q, k, v, mask).
// After Gemm's batch axes, q is (L, E), k (S, E), v (S, V), the mask (L, S) and dst (L, V). All are
// float32, but the mask may be boolean, and then hides the keys where it is false. Only for
// operands that Backend::attends accepts.
struct Attend {
  float scale;  // Positive.
  bool causal;  // Key j is hidden from query i if j > i.
  bool safe;    // A query that is hidden from every key gets weights of zero, not NaN.
};

// Sums up each line of floats in one reading, so that Normalize's statistics can be had from these
// few numbers. dst's last axis is (shift, total, count). With a `scale`, shift is the greatest
// value (but finite, if that is -inf) and total the sum of exp((x - shift) * scale). Without, they
// are the mean and the sum of squared distances from it. Kernels are fast where lines lie side by
// side.
struct Moments {
  // Squares are summed about the mean of the first block, which in a longer line could be so far
  // from the whole mean that the variance cancels.
  static constexpr int kBlock = 8, kMaxLength = 256;
  std::optional<double> scale;
};

// dst[i] = the element `index[i] * stride` on from x[i], with src = (x, index) of dst's shape. A
// negative index has `size` added. Indices are int32, int64 or uint8, and known to be valid.
struct Gather {
  int64_t size, stride;
  // With this, signed ones may be invalid. It is then thrown, and dst may have been written.
  std::optional<Error> refusal;
};

// dst = x, with updates to its rows. src = (x, keys, updates), all contiguous, with x (rows, width)
// and updates (count, width). A key is an int64, row << position_bits | position, and they ascend.
// For each in turn, its row becomes combine(itself, updates[position]).
struct Scatter {
  Program combine;
  int position_bits;
};

// Joins (rows, width) matrices side by side. All lie along their rows.
struct Concatenate {};

// Bilinear resampling. src = (x, rows, row weights, columns, column weights), with x and dst as in
// Conv. The others are (2, outputs): the two int32 positions that an output reads, and their
// weights.
struct Resample {};

// Sorts each row of a contiguous int32 or int64 matrix. dst takes the first elements of each.
struct Sort {};

// The discrete Fourier transform. src = (x, roots): x is (batch..., n, parts) with one part if it
// is real, and roots is (n, 2), exp(-2 pi i k / n). dst takes the first outputs, as (batch...,
// count, 2).
struct Fourier {
  static constexpr int64_t kMaxSize = 1024;  // On the host; see Backend::longest_fourier().
  std::vector<int> radices;                  // Their product is n.
};

// Greedy non-maximum suppression. src = (boxes (B, 4, N), scores (B, K, N)), contiguous float32.
// dst is (B, K, limit) int32: the positions that are kept, best first, and then -1.
struct Suppress {
  float score_threshold, iou_threshold;
};

using Primitive =
    std::variant<Elementwise, Gemm, Conv, Window, Reduce, Scan, Normalize, Moments, Gather, Scatter,
                 Concatenate, Resample, Sort, Fourier, Suppress, Attend>;

}  // namespace tentacl
