#include "ops/normalization.h"

#include <cmath>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/reduce.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

bool suits_kernel(Recipe& recipe, const Operand& x, const Operand& dst) {
  const int64_t rows = x.shape()[0] * x.shape()[1], length = x.shape()[2] * x.shape()[3];
  const auto has_rows = [](const Operand& image) {
    return image.at(0, 0).at(0, 0).info.is_contiguous();
  };
  // Only the host has a cache that keeps a long row between passes. One row is one task, so a few
  // of those would leave it idle.
  const Backend& device = recipe.device();
  return has_rows(x) && has_rows(dst) &&
         (length <= 32768 ||
          (device.is_host && length <= 1 << 20 && 8 * rows >= device.speed().tasks));
}

// A typical value of each row: the median of its first, middle and last. Means are summed as
// distances from it, here and in the kernels, so that a flat row's is exact.
Operand pivot_of(Recipe& recipe, const Operand& x) {
  const int64_t width = x.shape()[3], length = x.shape()[2] * width;
  const auto at = [&](int64_t i) { return x.slice(2, i / width, 1).slice(3, i % width, 1); };
  return recipe.map({at(0), at(length / 2), at(length - 1)}, [](const Values& in) {
    const Value a = in[0].widened(), b = in[1].widened();
    return clip(in[2].widened(), minimum(a, b), maximum(a, b));
  });
}

// The same results from reductions and a last elementwise pass. A second statistic depends on the
// first, so where it can be, x is read once for the moments of its pieces, which then stand for it.
void normalize_in_steps(Recipe& recipe, const Normalize& step, const Operand& x,
                        const Operands& affine, const Operand& dst) {
  const Dims shape = x.shape().first(2) + Dims{1, 1};
  const double count = x.shape()[2] * x.shape()[3], parameter = step.parameter;
  const auto pieces = step.kind == Normalize::Standardize ? moments_of_pieces(recipe, {}, x)
                      : step.is_softmax() ? moments_of_pieces(recipe, {parameter}, x)
                                          : std::nullopt;
  enum { kTotal = 2, kCount };  // Among the arguments of a statistic's formula.
  const Operand values = pieces ? (*pieces)[0] : x;
  const auto sum_about = [&](const Operand& shift, const Formula& map, const Finish& finish) {
    Operands src{values, shift};
    if (pieces) src.insert(src.end(), pieces->begin() + 1, pieces->end());
    return reduce(recipe, Reduce::Sum, src, map, finish, shape);
  };
  // Where B and P together are the channels in memory, a copy per channel lets them run as one
  // axis.
  const auto spread = [&](const Operand& statistic) {
    if (x.shape()[2] == 1 || x.shape()[3] == 1 || x.strides()[2] >= x.strides()[3])
      return statistic;
    return recipe.as(statistic.broadcast_to(x.shape().with(3, 1)), statistic.dtype(), true);
  };
  const auto inverse_deviation = [&](Value sum) { return 1 / root(sum / count + parameter); };
  const auto powers = [&](const Values& in) {
    return exponential(parameter == 1 ? in[0] - in[1] : (in[0] - in[1]) * parameter);
  };
  Operands inputs;
  Formula result;
  if (step.kind > Normalize::Standardize) {
    const auto finish = [&](Value sum) {
      return step.kind == Normalize::UnitLength ? 1 / maximum(root(sum), parameter)
                                                : inverse_deviation(sum);
    };
    inputs = {x, reduce(
                     recipe, Reduce::Sum, {x}, [](const Values& in) { return square(in[0]); },
                     finish, shape)};
    result = [](const Values& in) { return in[0] * in[1]; };
  } else if (step.kind == Normalize::Standardize) {
    const auto weighted = [&](Value term, const Values& in) {
      return pieces ? term * in[kCount] : term;
    };
    const Operand pivot = spread(pivot_of(recipe, values));
    const Operand sums =
        sum_about(pivot, [&](const Values& in) { return weighted(in[0] - in[1], in); }, {});
    const Operand mean =
        recipe.map({pivot, sums}, [&](const Values& in) { return in[0] + in[1] / count; });
    const auto squares = [&](const Values& in) {
      const Value between = weighted(square(in[0] - in[1]), in);
      return pieces ? between + in[kTotal] : between;
    };
    inputs = {x, mean, spread(sum_about(mean, squares, inverse_deviation))};
    result = [](const Values& in) { return (in[0] - in[1]) * in[2]; };
  } else {
    const bool safe = step.kind == Normalize::SafeSoftmax,
               logs = step.kind == Normalize::LogSoftmax;
    const Operand shift = reduce(
        recipe, Reduce::Max, {values}, {},
        [&](Value most) {
          return safe ? select(equal(most, -INFINITY), most.like(0), most) : most;
        },
        shape);
    const auto terms = [&](const Values& in) {
      return pieces ? powers(in) * in[kTotal] : powers(in);
    };
    inputs = {x, shift, sum_about(shift, terms, [&](Value sum) {
                return logs ? sum.apply(Op::Log) : 1 / (safe ? maximum(sum, 1) : sum);
              })};
    result = [=](const Values& in) { return logs ? in[0] - in[1] - in[2] : powers(in) * in[2]; };
  }
  const size_t first = inputs.size();
  inputs.insert(inputs.end(), affine.begin(), affine.end());
  recipe.map(
      inputs,
      [&](const Values& in) {
        const Value y = affine.empty() ? result(in) : result(in) * in[first];
        return affine.size() == 2 ? y + in[first + 1] : y;
      },
      dst);
}

// How an operator's tensors become the four axes: reshaped, then permuted.
struct Rows {
  Dims shape, order;
  Dims affine_shape;  // Of a weight or a bias, after both.

  static Rows along(const Dims& x, int axis) {
    return {{x.first(axis).product(), x[axis], x.from(axis + 1).product(), 1}, {0, 2, 3, 1}, {}};
  }
};

void define_rows(Definition& op, const Normalize& step, const Rows& rows,
                 const OperandNames* names = nullptr) {
  const DType dtype = to_float(promote(op.src)), compute = arithmetic_dtype(dtype);
  op.dst = {{op.src[0].shape, dtype}};
  op.first_weight = 1;
  op.lower = [=, names = names ? std::optional(*names) : std::nullopt](
                 Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    Operands affine;
    for (const char* name : {"weight", "bias"}) {
      if (!names || !names->has(name)) continue;
      if (affine.empty() && name == std::string_view("bias"))
        affine.push_back(recipe.table({1}, {}, compute));
      affine.push_back(
          recipe.reshape(recipe.as(names->get(src, name), compute, true), rows.affine_shape));
    }
    recipe.write_reshaped(dst[0], rows.shape, [&](const Operand& y) {
      normalize(recipe, step, recipe.reshape(src[0], rows.shape).permuted(rows.order), affine,
                y.permuted(rows.order), compute);
    });
  };
}

double take_epsilon(Attrs& attrs, double fallback) {
  const double eps = attrs.real("eps", fallback);
  require(eps >= 0, "eps is ", eps, ", but cannot be negative");
  return eps;
}

// exp of each value's distance below the largest, from a table of integers, so that sums are exact.
void define_quantized_softmax(Definition& op, int axis) {
  constexpr double kOne = 1 << 22;
  const Quantization q = *op.quantization;
  q.expect_per_tensor(1);
  op.dst = {{op.src[0].shape, q.result_dtype()}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const Operand& x = src[0];
    if (x.info.size() == 0) return;
    const Dims shape = x.shape().with(axis, 1);
    const Operand table = host_table(
        recipe, int64_t(1) << 8 * size_of(x.dtype()), {q.scale(src, 0)},
        [](const Values& in) { return rounded(exponential(-in[0] * in[1]) * kOne); }, DType::Int32);
    const Operand powers = recipe.temporary({x.shape(), DType::Int32});
    look_up(recipe, table,
            recipe.map({reduce(recipe, Reduce::Max, {x}, {}, {}, shape), x},
                       [](const Values& in) { return in[0] - in[1]; }),
            powers);
    const DType sum = x.shape()[axis] < 512 ? DType::Int32 : DType::Int64;
    Operands divisors{reduce(
        recipe, Reduce::Sum, {powers}, [&](const Values& in) { return in[0].cast(sum); }, {},
        shape)};
    if (q.has_output()) divisors.push_back(q.output_scale(src));
    const Operand factors = recipe.map(divisors, [&](const Values& in) {
      return 1 / (q.has_output() ? in[0].cast(DType::Float32) * in[1].cast(DType::Float32)
                                 : in[0].cast(DType::Float32));
    });
    q.write_scaled(recipe, src, powers, factors, dst[0]);
  };
}

template <Normalize::Kind kKind>
void define_softmax(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const int axis = normalize_axis(attrs.integer("axis", -1), op.src[0].rank());
  if (op.quantization) return define_quantized_softmax(op, axis);
  define_rows(op, {kKind, 1}, Rows::along(op.src[0].shape, axis));
}

void define_normalize(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const int axis = normalize_axis(attrs.integer("axis", 1), op.src[0].rank());
  const double p = attrs.real("p", 2), eps = take_epsilon(attrs, 1e-12);
  require(p > 0, "p is ", p, ", but must be positive");
  define_rows(op, {Normalize::UnitLength, eps}, Rows::along(op.src[0].shape, axis));
  if (p == 2) return;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (dst[0].info.size() == 0) return;
    const DType dtype = arithmetic_dtype(dst[0].dtype());
    const bool plain = p == 1 || p == INFINITY;
    const auto raised = [&](Value x, double power) {
      return plain ? x : x.apply(Op::Power, {power});
    };
    const Operand norms = reduce(
        recipe, p == INFINITY ? Reduce::Max : Reduce::Sum, src,
        [&](const Values& in) { return raised(absolute(in[0].cast(dtype)), p); },
        [&](Value sum) { return maximum(raised(sum, 1 / p), eps); }, src[0].shape().with(axis, 1));
    recipe.map(
        {src[0], norms}, [&](const Values& in) { return in[0].cast(dtype) / in[1]; }, dst[0]);
  };
}

template <Normalize::Kind kKind>
void define_layer_norm(Definition& op, Attrs& attrs) {
  const OperandNames names(op, attrs, {"x", "weight", "bias"});
  const Dims x = op.src[0].shape;
  const auto given = attrs.integers("normalized_shape").value_or(std::vector<int64_t>());
  const Dims shape(given.data(), given.data() + given.size());
  require(!shape.empty() && shape.size() <= x.size() && x.from(x.size() - shape.size()) == shape,
          "normalized_shape is ", shape, ", but must be the last dimensions of x ", x);
  for (const char* name : {"weight", "bias"}) names.expect_shape(op, name, shape);
  const double machine_epsilon = op.src[0].dtype == DType::Float64 ? 0x1p-52 : 0x1p-23;
  const double eps = take_epsilon(attrs, kKind == Normalize::Standardize ? 1e-5 : machine_epsilon);
  const int64_t length = shape.product();
  define_rows(
      op, {kKind, eps},
      {{1, x.first(x.size() - shape.size()).product(), 1, length}, Dims::range(4), {length}},
      &names);
}

Dims channels_last_shape(const Definition& op, const Layout& layout) {
  require(op.src[0].rank() >= 2, "x is ", op.src[0].shape,
          ", but needs a batch axis and a channel axis");
  return layout.to_nhwc(op.src[0]).shape;
}

template <bool kPerChannel>
void define_group_norm(Definition& op, Attrs& attrs) {
  const OperandNames names(op, attrs, {"x", "weight", "bias"});
  const Layout layout(attrs);
  const Dims x = channels_last_shape(op, layout);
  const int64_t channels = x.back(), pixels = x.first(x.size() - 1).from(1).product();
  const int64_t groups =
      kPerChannel ? std::max<int64_t>(channels, 1) : attrs.integer("num_groups", 1);
  require(groups >= 1 && channels % groups == 0, "num_groups is ", groups,
          ", but must be a positive divisor of the ", channels, " channels");
  for (const char* name : {"weight", "bias"}) names.expect_shape(op, name, {channels});
  Rows rows{
      {x[0], groups, channels / groups, pixels}, Dims::range(4), {groups, channels / groups, 1}};
  if (!layout.channels_first)
    rows = {{x[0], pixels, groups, channels / groups}, {0, 2, 3, 1}, rows.affine_shape};
  define_rows(op, {Normalize::Standardize, take_epsilon(attrs, 1e-5)}, rows, &names);
}

void define_batch_norm(Definition& op, Attrs& attrs) {
  const OperandNames names(op, attrs, {"x", "running_mean", "running_var", "weight", "bias"});
  const Layout layout(attrs);
  const int64_t channels = channels_last_shape(op, layout).back();
  names.expect("running_mean");
  names.expect("running_var");
  for (const char* name : {"running_mean", "running_var", "weight", "bias"})
    names.expect_shape(op, name, {channels});
  const double eps = take_epsilon(attrs, 1e-5);
  op.dst = {{op.src[0].shape, to_float(promote(op.src))}};
  op.first_weight = 1;
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    const DType dtype = arithmetic_dtype(dst[0].dtype());
    const auto vector = [&](const char* name, double fallback) {
      return names.has(name) ? recipe.as(names.get(src, name), dtype)
                             : recipe.table({fallback}, {}, dtype);
    };
    const Operand scale = recipe.map({vector("weight", 1), vector("running_var", 1)},
                                     [&](const Values& in) { return in[0] / root(in[1] + eps); });
    // The mean is taken off first, so that a large one costs no accuracy.
    recipe.map(
        {layout.to_nhwc(src[0]), vector("running_mean", 0), scale, vector("bias", 0)},
        [&](const Values& in) { return (in[0].cast(dtype) - in[1]) * in[2] + in[3]; },
        layout.to_nhwc(dst[0]));
  };
}

constexpr OperatorRow kOperators[] = {
    {"softmax", define_softmax<Normalize::Softmax>, OperatorRow::kQTensors},
    {"log_softmax", define_softmax<Normalize::LogSoftmax>},
    {"normalize", define_normalize},
    {"layer_norm", define_layer_norm<Normalize::Standardize>},
    {"rms_norm", define_layer_norm<Normalize::RootMeanSquare>},
    {"group_norm", define_group_norm<false>},
    {"instance_norm", define_group_norm<true>},
    {"batch_norm", define_batch_norm},
};

}  // namespace

void normalize(Recipe& recipe, const Normalize& step, const Operand& x, const Operands& affine,
               const Operand& dst, DType dtype) {
  const bool stays_half = x.dtype() == DType::Float16 && dst.dtype() == x.dtype() &&
                          recipe.device().takes_halves(step) && suits_kernel(recipe, x, dst);
  Operands src{stays_half ? x : recipe.as(x, dtype)};
  if (!suits_kernel(recipe, src[0], dst))
    return normalize_in_steps(recipe, step, src[0], affine, dst);
  for (const Operand& operand : affine) src.push_back(operand.broadcast_to(x.shape()));
  stays_half ? recipe.add(step, src, dst) : recipe.add(step, src, dst, dtype);
}

std::span<const OperatorRow> normalization_operators() { return kOperators; }

}  // namespace tentacl
