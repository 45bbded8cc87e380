#pragma once

#include "ops/sequence.h"

namespace tentacl {

// The checked operands of an LSTM, in float or integer form.
class Lstm {
 public:
  // The output gate is last, since with a peephole it has to wait for the new cell state.
  enum Gate { kInput, kForget, kCell, kOutput };

  Lstm(const Definition& op, Attrs& attrs);

  // Each takes the name of a gate's tensor with "%" for the gate, as in "input_to_%".
  static std::string name(std::string pattern, int gate);
  std::optional<Operand> find(const Operands& src, const char* pattern, int gate) const {
    return names.find(src, name(pattern, gate));
  }
  Operand get(const Operands& src, const char* pattern, int gate) const {
    return names.get(src, name(pattern, gate));
  }

  int first_gate() const { return coupled ? kForget : kInput; }
  int gate_count() const { return 4 - first_gate(); }
  // One gate's part of the last axis, of a tensor that has them side by side.
  Operand part(const Operand& gates, int gate) const {
    return gates.slice(gates.rank() - 1, (gate - first_gate()) * units, units);
  }
  void set_results(Definition& op, DType hidden, DType cell) const;

  const OperandNames names;
  const Sequence x;
  int64_t units, outputs;
  bool coupled;  // CIFG: the input gate is 1 - the forget gate.
  bool peephole, normalized, projects;
  double cell_clip, projection_clip;
};

void define_lstm(Definition& op, Attrs& attrs);
void define_integer_lstm(Definition& op, Attrs& attrs);

}  // namespace tentacl
