#include "ops/lstm.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

constexpr const char* kGruGates[] = {"reset", "update", "new"};

struct Gru {
  OperandNames names;
  Sequence x;
  int64_t units;
  bool reset_after;

  void lower(Recipe& recipe, const Operands& src, const Operands& dst) const {
    if (dst[1].info.size() == 0) return;
    const DType dtype = arithmetic_dtype(dst[0].dtype());
    const auto temporary = [&](const Dims& shape) { return recipe.temporary({shape, dtype}); };
    const auto part = [&](const Operand& z, int first, int count = 1) {
      return z.slice(z.rank() - 1, first * units, count * units);
    };
    const Operand signal = recipe.as(x.with_time(src[0]), dtype),
                  inputs = temporary({x.batch, x.steps, 3 * units});
    Operands matrices;
    for (int gate = 0; gate < 3; ++gate) {
      project(recipe, signal, names.get(src, text("input_to_", kGruGates[gate])),
              names.find(src, text(kGruGates[gate], "_bias")), part(inputs, gate));
      matrices.push_back(names.get(src, text("recurrent_to_", kGruGates[gate])));
    }
    const Operand recurrent = stacked(recipe, matrices, dtype), bias = temporary({3 * units});
    recipe.fill(bias, 0);
    if (names.has("recurrent_new_bias"))
      recipe.copy(names.get(src, "recurrent_new_bias"), part(bias, 2));
    const Operand gates = temporary({x.batch, 3 * units}),
                  all = temporary({x.batch, x.steps, units});
    const auto project_gates = [&](const Operand& state, int first, int count) {
      project(recipe, state, recurrent.slice(0, first * units, count * units),
              part(bias, first, count), part(gates, first, count));
    };
    Operand h = temporary({x.batch, units});
    names.has("h") ? recipe.copy(names.get(src, "h"), h) : recipe.fill(h, 0);
    for (int64_t t = 0; t < x.steps; ++t) {
      const Operand input = inputs.at(1, t), reset = part(gates, 0);
      project_gates(h, 0, reset_after ? 3 : 2);
      recipe.map(
          {part(gates, 0, 2), part(input, 0, 2)},
          [](const Values& in) { return sigmoid(in[0] + in[1]); }, part(gates, 0, 2));
      if (!reset_after) {
        recipe.map({reset, h}, [](const Values& in) { return in[0] * in[1]; }, reset);
        project_gates(reset, 2, 1);
      }
      recipe.map(
          {reset, part(gates, 1), part(gates, 2), part(input, 2), h},
          [&](const Values& in) {
            const Value fresh = (in[3] + (reset_after ? in[0] * in[2] : in[2])).apply(Op::Tanh);
            return fresh + in[1] * (in[4] - fresh);
          },
          all.at(1, t));
      h = all.at(1, t);
    }
    recipe.copy(all, x.with_time(dst[0]));
    recipe.copy(h, dst[1]);
  }
};

void define_gru(Definition& op, Attrs& attrs) {
  const OperandNames names(op, attrs,
                           {"x", "h", "input_to_reset", "input_to_update", "input_to_new",
                            "recurrent_to_reset", "recurrent_to_update", "recurrent_to_new",
                            "reset_bias", "update_bias", "new_bias", "recurrent_new_bias"});
  const Sequence x(op.src[0]);
  const Dims first = names.get(op.src, "input_to_reset").shape;
  const int64_t units = first.empty() ? 0 : first[0];
  for (const char* gate : kGruGates) {
    for (const auto& [kind, columns] :
         {std::pair("input_to_", x.features), std::pair("recurrent_to_", units)}) {
      names.expect(text(kind, gate));
      names.expect_shape(op, text(kind, gate), {units, columns});
    }
    names.expect_shape(op, text(gate, "_bias"), {units});
  }
  names.expect_shape(op, "recurrent_new_bias", {units});
  names.expect_shape(op, "h", {x.batch, units});
  const DType dtype = to_float(promote(op.src));
  op.dst = {{x.shape(units), dtype}, {{x.batch, units}, dtype}};
  op.first_weight = names.has("h") ? names.position("h") + 1 : 1;
  op.flops = 6.0 * x.batch * x.steps * units * (x.features + units);
  op.sequential_steps = 3 * x.steps;
  op.lower = [gru = Gru{names, x, units, attrs.flag("reset_after", true)}](
                 Recipe& recipe, const Operands& src, const Operands& dst) {
    gru.lower(recipe, src, dst);
  };
}

constexpr OperatorRow kOperators[] = {{"lstm", define_lstm},
                                      {"qlstm", define_integer_lstm},
                                      {"quantized_lstm", define_integer_lstm},
                                      {"gru", define_gru}};

}  // namespace

std::span<const OperatorRow> recurrent_operators() { return kOperators; }

}  // namespace tentacl
