// The few things that a back end must know how to do. Every operator is lowered to these, on views
// with any strides. Except in Elementwise, all operands of a step have one dtype. None is empty.
#pragma once

#include <variant>

#include "ops/program.h"
#include "ops/window_axis.h"

namespace tentacl {

// dst = program(src...), all of one shape.
struct Elementwise {
  Program program;
};

// dst = activation(a @ b + bias), with src = (a, b) or (a, b, bias). Each has kBatchRank batch axes
// and two matrix axes; the bias has dst's shape, and a stride of zero along one of the latter.
struct Gemm {
  static constexpr int kBatchRank = 3;
  Program activation;
};

// src = (x, weight) or (x, weight, bias). Whatever their order in memory, x and dst have the axes
// (N, H, W, C), and weight (O, H, W, C / groups).
struct Conv {
  WindowAxis y, x;
  int64_t groups;
  Program activation;
};

// Reduces a window of each channel on its own. The axes are as in Conv, with one input channel per
// weight; only Depthwise has a weight and may have a bias.
struct Window {
  enum Reduction { Depthwise, Max, Average };
  WindowAxis y, x;
  Reduction reduction;
  bool count_padding;  // In an average's divisor.
  Program activation;
};

using Primitive = std::variant<Elementwise, Gemm, Conv, Window>;

}  // namespace tentacl
