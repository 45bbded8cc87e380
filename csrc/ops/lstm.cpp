#include "ops/lstm.h"

#include <map>

#include "ops/normalization.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

// The state comes before the weights, which can then be prepared.
std::vector<std::string> operand_names() {
  std::vector<std::string> names{"x", "h", "c"};
  for (const char* pattern : {"input_to_%", "recurrent_to_%", "%_bias", "cell_to_%", "%_norm"}) {
    for (int gate = 0; gate < 4; ++gate) names.push_back(Lstm::name(pattern, gate));
  }
  std::erase(names, "cell_to_cell");
  names.insert(names.end(), {"projection", "projection_bias"});
  return names;
}

// Raises unless all or none of a group are given, and says which.
bool has_group(const OperandNames& names, const std::vector<std::string>& group, const char* what,
               bool needed = false) {
  std::vector<std::string> missing;
  for (const std::string& name : group) {
    if (!names.has(name)) missing.push_back(name);
  }
  require(missing.empty() || (!needed && missing.size() == group.size()), what, " needs ",
          join(missing), " too");
  return missing.empty();
}

Value clipped(Value x, double limit) { return limit > 0 ? clip(x, -limit, limit) : x; }

class FloatLstm {
 public:
  FloatLstm(Recipe& recipe, const Lstm& lstm, const Activation& activation, const Operands& src,
            DType dtype)
      : recipe_(recipe), lstm_(lstm), activation_(activation), src_(src), dtype_(dtype) {}

  void lower(const Operands& dst) {
    const int64_t batch = lstm_.x.batch, width = lstm_.gate_count() * lstm_.units;
    const Operand x = recipe_.as(lstm_.x.with_time(src_[0]), dtype_);
    const Operand inputs = temporary({batch, lstm_.x.steps, width}),
                  all = temporary({batch, lstm_.x.steps, lstm_.outputs});
    Operands matrices;
    for (int gate = lstm_.first_gate(); gate < 4; ++gate) {
      project(recipe_, x, lstm_.get(src_, "input_to_%", gate),
              lstm_.normalized ? std::nullopt : lstm_.find(src_, "%_bias", gate),
              lstm_.part(inputs, gate));
      matrices.push_back(lstm_.get(src_, "recurrent_to_%", gate));
      for (const char* pattern : {"cell_to_%", "%_norm", "%_bias"}) {
        if (const auto vector = lstm_.find(src_, pattern, gate))
          vectors_[Lstm::name(pattern, gate)] = recipe_.as(*vector, dtype_, true);
      }
    }
    const Operand recurrent = stacked(recipe_, matrices, dtype_);
    if (lstm_.projects)
      vectors_["projection"] = stacked(recipe_, {lstm_.names.get(src_, "projection")}, dtype_);
    gates_ = temporary({batch, width});
    cell_ = initial("c", lstm_.units);
    Operand h = initial("h", lstm_.outputs);
    for (int64_t t = 0; t < lstm_.x.steps; ++t) {
      project(recipe_, h, recurrent, {}, gates_);
      recipe_.map(
          {gates_, inputs.at(1, t)}, [](const Values& in) { return in[0] + in[1]; }, gates_);
      step(h = all.at(1, t));
    }
    recipe_.copy(all, lstm_.x.with_time(dst[0]));
    recipe_.copy(h, dst[1]);
    recipe_.copy(cell_, dst[2]);
  }

 private:
  Operand temporary(const Dims& shape) { return recipe_.temporary({shape, dtype_}); }

  Operand initial(const char* name, int64_t size) {
    const Operand state = temporary({lstm_.x.batch, size});
    lstm_.names.has(name) ? recipe_.copy(lstm_.names.get(src_, name), state)
                          : recipe_.fill(state, 0);
    return state;
  }

  // A gate's sum, with its peephole and layer norm.
  Operand finished(int gate) {
    const Operand sum = lstm_.part(gates_, gate);
    const auto vector = [&](const char* pattern) { return vectors_.at(Lstm::name(pattern, gate)); };
    if (lstm_.peephole && gate != Lstm::kCell) {
      recipe_.map(
          {sum, cell_, vector("cell_to_%")}, [](const Values& in) { return in[0] + in[1] * in[2]; },
          sum);
    }
    if (lstm_.normalized) {
      constexpr double kEpsilon = 1e-8;  // LiteRT's.
      const Operand rows = sum.with_axis(1).with_axis(0);
      normalize(recipe_, {Normalize::Standardize, kEpsilon}, rows,
                {vector("%_norm"), vector("%_bias")}, rows, dtype_);
    }
    return sum;
  }

  void step(const Operand& h) {
    Operands inputs{cell_, finished(Lstm::kForget), finished(Lstm::kCell)};
    if (!lstm_.coupled) inputs.push_back(finished(Lstm::kInput));
    recipe_.map(
        inputs,
        [&](const Values& in) {
          const Value forget = sigmoid(in[1]);
          return clipped(
              forget * in[0] + (lstm_.coupled ? 1 - forget : sigmoid(in[3])) * activation_(in[2]),
              lstm_.cell_clip);
        },
        cell_);
    const Operand output = finished(Lstm::kOutput);
    recipe_.map(
        {output, cell_}, [&](const Values& in) { return sigmoid(in[0]) * activation_(in[1]); },
        lstm_.projects ? output : h);
    if (!lstm_.projects) return;
    project(recipe_, output, vectors_.at("projection"), lstm_.names.find(src_, "projection_bias"),
            h);
    if (lstm_.projection_clip > 0)
      recipe_.map({h}, [&](const Values& in) { return clipped(in[0], lstm_.projection_clip); }, h);
  }

  Recipe& recipe_;
  const Lstm& lstm_;
  const Activation& activation_;
  const Operands& src_;
  const DType dtype_;
  std::map<std::string, Operand> vectors_;
  Operand gates_, cell_;
};

}  // namespace

std::string Lstm::name(std::string pattern, int gate) {
  constexpr const char* kGates[] = {"input", "forget", "cell", "output"};
  return pattern.replace(pattern.find('%'), 1, kGates[gate]);
}

Lstm::Lstm(const Definition& op, Attrs& attrs) : names(op, attrs, operand_names()), x(op.src[0]) {
  const auto group = [&](std::initializer_list<const char*> patterns, int first,
                         int last = kOutput) {
    std::vector<std::string> members;
    for (const char* pattern : patterns) {
      for (int gate = first; gate <= last; ++gate) members.push_back(name(pattern, gate));
    }
    std::erase(members, "cell_to_cell");
    return members;
  };
  has_group(names, group({"input_to_%", "recurrent_to_%", "%_bias"}, kForget), "an LSTM", true);
  coupled = !has_group(names, group({"input_to_%", "recurrent_to_%", "%_bias"}, kInput, kInput),
                       "the input gate");
  for (const char* unused : {"cell_to_input", "input_norm"}) {
    require(!coupled || !names.has(unused), unused,
            " needs input_to_input, recurrent_to_input, input_bias too");
  }
  peephole = has_group(names, group({"cell_to_%"}, first_gate()), "a peephole");
  normalized = has_group(names, group({"%_norm"}, first_gate()), "layer norm");
  projects = names.has("projection");
  require(projects || !names.has("projection_bias"), "projection_bias needs projection too");
  has_group(names, {"h", "c"}, "the state");

  const auto rows_of = [&](const char* matrix) {
    const Dims& shape = names.get(op.src, matrix).shape;
    require(shape.size() == 2, matrix, " is ", shape, ", but must be a matrix");
    return shape[0];
  };
  units = rows_of("input_to_forget");
  outputs = projects ? rows_of("projection") : units;
  for (int gate = 0; gate < 4; ++gate) {
    names.expect_shape(op, name("input_to_%", gate), {units, x.features});
    names.expect_shape(op, name("recurrent_to_%", gate), {units, outputs});
    for (const char* pattern : {"%_bias", "cell_to_%", "%_norm"})
      names.expect_shape(op, name(pattern, gate), {units});
  }
  names.expect_shape(op, "projection", {outputs, units});
  names.expect_shape(op, "projection_bias", {outputs});
  names.expect_shape(op, "h", {x.batch, outputs});
  names.expect_shape(op, "c", {x.batch, units});
  require(units > 0 && outputs > 0, "an LSTM needs at least one unit");
  cell_clip = attrs.real("cell_clip", 0);
  projection_clip = attrs.real("projection_clip", 0);
  require(cell_clip >= 0 && projection_clip >= 0, "a clip cannot be negative; 0 turns it off");
}

void Lstm::set_results(Definition& op, DType hidden, DType cell) const {
  op.dst = {{x.shape(outputs), hidden}, {{x.batch, outputs}, hidden}, {{x.batch, units}, cell}};
  op.first_weight = names.has("h") ? std::max(names.position("h"), names.position("c")) + 1 : 1;
  op.flops = 2.0 * x.batch * x.steps * gate_count() * units * (x.features + outputs);
  op.sequential_steps = 4 * x.steps;
}

void define_lstm(Definition& op, Attrs& attrs) {
  const Lstm lstm(op, attrs);
  Attrs none;
  const Activation activation =
      attrs.has("activation") ? Activation(attrs) : Activation("tanh", none);
  const DType dtype = to_float(promote(op.src));
  lstm.set_results(op, dtype, dtype);
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    if (lstm.x.batch > 0)
      FloatLstm(recipe, lstm, activation, src, arithmetic_dtype(dtype)).lower(dst);
  };
}

}  // namespace tentacl
