// Operators that users have registered. The bindings hold their rules and run their code.
#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"
#include "ops/definition.h"

namespace tentacl {

inline constexpr std::string_view kCustomPrefix = "custom:";

struct CustomCall {
  std::string name, parameters;  // The core does not read the parameters.
  std::vector<TensorInfo> src;
  // Set by CustomHooks::define.
  std::vector<TensorInfo> dst;
  std::string registration;  // Tells the operator from any that takes its name later.
  bool host_only = false;
};

// Each returns -1 if it has raised an error of its own.
struct CustomHooks {
  int (*define)(CustomCall&);
  // The views are the sources and then the results, on one device and in C order.
  int (*run)(const CustomCall&, const std::vector<TensorView>&);
};
inline CustomHooks custom_hooks;

Definition define_custom(const std::string& name, std::vector<TensorInfo> src, Attrs& attrs);

}  // namespace tentacl
