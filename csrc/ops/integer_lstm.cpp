// The LSTM on integers, in LiteRT's scheme: gate sums are int16 at 2^-12 (or at their own scales
// before a layer norm), gate outputs at 2^-15, and sigmoid and tanh come from tables.
#include <cmath>

#include "ops/fixed_point.h"
#include "ops/lstm.h"
#include "ops/reduce.h"

namespace tentacl {
namespace {

constexpr DType kFloat = DType::Float32, kInt = DType::Int32, kLong = DType::Int64;
constexpr double kSumScale = 0x1p-12;
constexpr int kLevels = 1 << 16;

Value to_int16(Value x) { return clip(x, -32768, 32767); }
// x / 2^shift, with ties away from zero. The shift is at least 1.
Value shifted(Value x, int shift) {
  return (x + (x >> (8 * size_of(x.dtype()) - 1)) + std::ldexp(1, shift - 1)) >> shift;
}

// As LiteRT does it: the product with a 31-bit fraction is rounded, and then the shift that
// remains.
Value rescaled(Value x, float factor) {
  int exponent;
  const double multiplier =
      std::ldexp(std::frexp(factor, &exponent), 31 + std::clamp(std::ilogb(factor) + 1, 0, 15));
  const Value high = (x.cast(kLong) * multiplier + (1 << 30)) >> 31;
  return clip(exponent < 0 ? shifted(high, std::min(-exponent, 40)) : high, -(1 << 30), 1 << 30)
      .cast(kInt);
}

struct Scales {
  // Of each operand, and then of the h result.
  std::vector<double> scale, zero_point;
  std::vector<double> gates, hidden;  // Four scales; a scale and a zero point.
  int cell_exponent;
};

class IntegerLstm {
 public:
  IntegerLstm(Recipe& recipe, const Lstm& lstm, const Scales& scales, const Operands& src)
      : recipe_(recipe), lstm_(lstm), scales_(scales), src_(src) {}

  void lower(const Operands& dst) {
    const int64_t batch = lstm_.x.batch, width = lstm_.gate_count() * lstm_.units;
    const Operand x = lstm_.x.with_time(centered("x"));
    const Operand inputs = temporary({batch, lstm_.x.steps, width}),
                  all = temporary({batch, lstm_.x.steps, lstm_.outputs});
    Operands matrices;
    for (int gate = lstm_.first_gate(); gate < 4; ++gate) {
      const std::string from_input = Lstm::name("input_to_%", gate),
                        from_state = Lstm::name("recurrent_to_%", gate);
      const Operand part = lstm_.part(inputs, gate);
      project(recipe_, x, centered(from_input),
              lstm_.normalized ? std::nullopt : lstm_.find(src_, "%_bias", gate), part);
      const double factor = scale(from_input) * scale("x") / scales_.gates[gate];
      recipe_.map(
          {part}, [&](const Values& in) { return to_int16(rescaled(in[0], factor)); }, part);
      matrices.push_back(centered(from_state));
    }
    const Operand recurrent = stacked(recipe_, matrices, kInt);
    if (lstm_.projects) projection_ = stacked(recipe_, {centered("projection")}, kInt);
    sigmoid_ = table(fixed_sigmoid, 3);
    tanh_ = table(fixed_tanh, 3);
    cell_tanh_ = table(fixed_tanh, 15 + scales_.cell_exponent);
    gates_ = temporary({batch, width});
    cell_ = initial("c", lstm_.units);
    Operand h = initial("h", lstm_.outputs);  // Less its zero point, like all states here.
    for (int64_t t = 0; t < lstm_.x.steps; ++t) {
      project(recipe_, h, recurrent, {}, gates_);
      step(inputs.at(1, t), h = all.at(1, t), dst[0].dtype());
    }
    const auto stored = [&](const Values& in) { return in[0] + scales_.zero_point.back(); };
    recipe_.map({all}, stored, lstm_.x.with_time(dst[0]));
    recipe_.map({h}, stored, dst[1]);
    recipe_.copy(cell_, dst[2]);
  }

 private:
  Operand temporary(const Dims& shape) { return recipe_.temporary({shape, kInt}); }
  double scale(const std::string& name) const { return lstm_.names.get(scales_.scale, name); }

  Operand centered(const std::string& name) {
    const double zero_point = lstm_.names.get(scales_.zero_point, name);
    return recipe_.map({lstm_.names.get(src_, name)},
                       [&](const Values& in) { return in[0].cast(kInt) - zero_point; });
  }

  Operand initial(const char* name, int64_t size) {
    if (lstm_.names.has(name)) return centered(name);
    const Operand state = temporary({lstm_.x.batch, size});
    recipe_.fill(state, 0);
    return state;
  }

  // Indexed by an int16, with the negative ones counted from the end.
  Operand table(int (*function)(int, int), int integer_bits) {
    std::vector<double> values;
    for (int i = 0; i < kLevels; ++i) values.push_back(function(int16_t(i), integer_bits));
    return recipe_.table(values, {kLevels}, kInt);
  }

  Operand looked_up(const Operand& table, const Operand& x) {
    const Operand result = temporary(x.shape());
    look_up(recipe_, table, x, result);
    return result;
  }

  void normalize_gate(const Operand& sum, int gate) {
    const Dims shape{lstm_.x.batch, 1};
    const auto wide = [](const Values& in) { return in[0].cast(DType::Int64); };
    const Operand total = reduce(recipe_, Reduce::Sum, {sum}, wide, {}, shape);
    const Operand squares = reduce(
        recipe_, Reduce::Sum, {sum}, [&](const Values& in) { return square(wide(in)); }, {}, shape);
    const double weight_scale = scale(Lstm::name("%_norm", gate));
    // The mean, the standardised values and the bias are in 1024ths.
    const Operand mean =
        recipe_.map({total}, [&](const Values& in) { return quotient(in[0] * 1024, lstm_.units); });
    const Operand deviation = recipe_.map({squares, mean}, [&](const Values& in) {
      const Value variance = (in[0] * ((1 << 20) / lstm_.units) - square(in[1])) >> 20;
      return root(select(variance >= 1, variance, std::max(1.0, std::trunc(10000 * weight_scale)))
                      .cast(kFloat));
    });
    recipe_.map(
        {sum, mean, deviation, lstm_.get(src_, "%_norm", gate), lstm_.get(src_, "%_bias", gate)},
        [&](const Values& in) {
          const Value standard =
              rounded((in[0] * 1024 - in[1].cast(kInt)).cast(kFloat) / in[2]).cast(kLong);
          return to_int16(rescaled(shifted(standard * in[3].cast(kLong) + in[4].cast(kLong), 10),
                                   weight_scale / kSumScale));
        },
        sum);
  }

  // `given` has the input's share of each gate's sum, and gates_ the state's product.
  Operand activated(const Operand& given, int gate) {
    const Operand sum = lstm_.part(gates_, gate);
    const double unit = scales_.gates[gate];
    Operands inputs{sum, lstm_.part(given, gate)};
    if (lstm_.peephole && gate != Lstm::kCell)
      for (const Operand& part : {cell_, lstm_.get(src_, "cell_to_%", gate)})
        inputs.push_back(part);
    recipe_.map(
        inputs,
        [&](const Values& in) {
          const Value both = to_int16(rescaled(in[0], scale(Lstm::name("recurrent_to_%", gate)) *
                                                          scales_.scale.back() / unit) +
                                      in[1]);
          if (in.size() == 2) return both;
          const double factor =
              std::ldexp(scale(Lstm::name("cell_to_%", gate)), scales_.cell_exponent) / unit;
          return to_int16(both + rescaled(in[2] * in[3].cast(kInt), factor));
        },
        sum);
    if (lstm_.normalized) normalize_gate(sum, gate);
    return looked_up(gate == Lstm::kCell ? tanh_ : sigmoid_, sum);
  }

  // Scales to a state of this dtype, less its zero point.
  static Value to_state(Value x, double factor, double zero_point, DType dtype) {
    return clip(rescaled(x, factor), int64_t(min_bits(dtype)) - zero_point,
                max_bits(dtype) - zero_point);
  }

  void step(const Operand& given, const Operand& h, DType dtype) {
    Operands inputs{cell_, activated(given, Lstm::kForget), activated(given, Lstm::kCell)};
    if (!lstm_.coupled) inputs.push_back(activated(given, Lstm::kInput));
    const double limit =
        std::min(std::trunc(std::ldexp(lstm_.cell_clip, -scales_.cell_exponent)), 32767.0);
    recipe_.map(
        inputs,
        [&](const Values& in) {
          const Value input = lstm_.coupled ? 32767 - in[1] : in[3];
          const Value cell = to_int16(shifted(in[1] * in[0], 15) +
                                      shifted(input * in[2], 30 + scales_.cell_exponent));
          return limit > 0 ? clip(cell, -limit, limit) : cell;
        },
        cell_);
    const Operand output = activated(given, Lstm::kOutput);
    recipe_.map(
        {output, looked_up(cell_tanh_, cell_)},
        [&](const Values& in) {
          return to_state(in[0] * in[1], 0x1p-30 / scales_.hidden[0], scales_.hidden[1], dtype);
        },
        lstm_.projects ? output : h);
    if (!lstm_.projects) return;
    project(recipe_, output, projection_, lstm_.names.find(src_, "projection_bias"), h);
    // As in LiteRT, the clip is on the stored values, zero point included.
    const double step = scales_.scale.back(), zero_point = scales_.zero_point.back();
    const double most =
        std::min<double>(std::trunc(float(lstm_.projection_clip) / float(step)), 127);
    recipe_.map(
        {h},
        [&](const Values& in) {
          const Value state =
              to_state(in[0], scale("projection") * scales_.hidden[0] / step, zero_point, dtype);
          return most > 0 ? clip(state, -most - zero_point, most - zero_point) : state;
        },
        h);
  }

  Recipe& recipe_;
  const Lstm& lstm_;
  const Scales& scales_;
  const Operands& src_;
  Operand gates_, cell_, projection_, sigmoid_, tanh_, cell_tanh_;
};

std::vector<double> take_numbers(Attrs& attrs, const char* name,
                                 const std::vector<double>& fallback) {
  const auto numbers = attrs.reals(name).value_or(fallback);
  require(numbers.size() == fallback.size(), name, " must be ", fallback.size(), " numbers");
  return numbers;
}

}  // namespace

void define_integer_lstm(Definition& op, Attrs& attrs) {
  const Lstm lstm(op, attrs);
  for (const TensorInfo& info : op.src) {
    if (!is_integer(info.dtype)) fail(ErrorKind::Type, "takes integers, but got ", info);
  }
  if (size_of(op.src[0].dtype) != 1)
    fail(ErrorKind::Type, "x is ", op.src[0].dtype, ", but must have 8 bits");
  require(std::max({lstm.x.features, lstm.units, lstm.outputs}) < 1 << 15,
          "the sizes must be below 32768, or sums could overflow");
  Scales scales;
  scales.scale = take_numbers(attrs, "scales", std::vector<double>(op.src.size() + 1, 1));
  scales.zero_point = take_numbers(attrs, "zero_points", std::vector<double>(op.src.size() + 1, 0));
  require(attrs.has("gate_scales") || !lstm.normalized, "layer norm needs gate_scales");
  require(attrs.has("hidden_quant") || !lstm.projects, "a projection needs hidden_quant");
  const std::vector<double> usual(4, kSumScale),
      state{scales.scale.back(), scales.zero_point.back()};
  scales.gates = take_numbers(attrs, "gate_scales", usual);
  scales.hidden = take_numbers(attrs, "hidden_quant", state);
  if (!lstm.normalized) scales.gates = usual;
  if (!lstm.projects) scales.hidden = state;
  const double cell_scale = attrs.real("cell_scale", 0x1p-11);
  require(std::frexp(cell_scale, &scales.cell_exponent) == 0.5 && --scales.cell_exponent >= -15 &&
              scales.cell_exponent <= -9,
          "the cell state's scale is ", cell_scale,
          ", but must be a power of two from 2^-15 to 2^-9");
  lstm.set_results(op, op.src[0].dtype, DType::Int16);
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (lstm.x.batch > 0) IntegerLstm(recipe, lstm, scales, src).lower(dst);
  };
}

}  // namespace tentacl
