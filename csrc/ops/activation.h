#pragma once

#include <functional>

#include "ops/attrs.h"
#include "ops/value.h"

namespace tentacl {

// The `activation` parameter: a name, or the list (name, parameter, value, parameter, value, ...).
class Activation {
 public:
  using Function = std::function<Value(Value)>;

  Activation() = default;  // The identity.
  explicit Activation(Attrs& attrs);
  Activation(const std::string& name, Attrs& parameters);

  bool is_identity() const { return !function_; }
  DType result_dtype(DType input) const;
  // Float results stay in the dtype that they were computed in.
  Value operator()(Value x) const;
  Program program(DType input) const;

 private:
  Function function_;
  bool keeps_integers_ = true;
};

}  // namespace tentacl
