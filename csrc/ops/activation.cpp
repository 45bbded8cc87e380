#include "ops/activation.h"

#include <cmath>
#include <numbers>

#include "core/error.h"
#include "ops/promotion.h"

namespace tentacl {
namespace {

using Function = Activation::Function;

Value scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }
// x sigmoid(beta u)
Value gated(Value x, Value u, double beta) { return x / (exponential(u * -beta) + 1); }
Value hardsigmoid(Value x) { return x.apply(Op::HardSigmoid); }

Function gelu(Attrs& parameters) {
  if (parameters.choice("approximate", {"none", "tanh"}) == 0) {
    return [](Value x) { return x.apply(Op::Gelu); };
  }
  // (1 + tanh(u)) / 2 is sigmoid(2u). The cubic is from Hendrycks and Gimpel's paper.
  return [](Value x) {
    const double scale = 2 * std::sqrt(2 / std::numbers::pi);
    return gated(x, x * (x * x * 0.044715 + 1.0), scale);
  };
}

template <Value (*kFunction)(Value)>
Function fixed(Attrs&) {
  return kFunction;
}

Value relu(Value x) { return maximum(x, 0); }
Value relu6(Value x) { return clip(x, 0, 6); }
Value hardswish(Value x) { return x.apply(Op::HardSwish); }
Value softplus(Value x) {
  const Value tail = (exponential(-absolute(x)) + 1).apply(Op::Log);
  return relu(x) + tail;
}

struct Row {
  const char* name;
  bool keeps_integers;
  Function (*make)(Attrs& parameters);
};

constexpr Row kActivations[] = {
    {"identity", true, [](Attrs&) { return Function(); }},
    {"relu", true, fixed<relu>},
    {"relu6", true, fixed<relu6>},
    {"abs", true, fixed<absolute>},
    {"square", true, fixed<square>},
    {"sqrt", false, fixed<root>},
    {"sigmoid", false, fixed<sigmoid>},
    {"softplus", false, fixed<softplus>},
    {"hardsigmoid", false, fixed<hardsigmoid>},
    {"hardswish", false, fixed<hardswish>},
    {"gelu", false, gelu},
    {"clip", false,
     [](Attrs& p) -> Function {
       return [low = p.real("low", -INFINITY), high = p.real("high", INFINITY)](Value x) {
         return clip(x, low, high);
       };
     }},
    {"leaky_relu", false,
     [](Attrs& p) -> Function {
       return [slope = p.real("slope", 0.01)](Value x) {
         return x.apply(Op::IfNegative, {x * slope, x});
       };
     }},
    {"elu", false,
     [](Attrs& p) -> Function {
       return [alpha = p.real("alpha", 1)](Value x) {
         return x.apply(Op::IfNegative, {scaled(x.apply(Op::Expm1), alpha), x});
       };
     }},
    {"affine", false,
     [](Attrs& p) -> Function {
       return [a = p.real("a", 1), b = p.real("b", 0)](Value x) { return x * a + b; };
     }},
    {"tanh", false,
     [](Attrs& p) -> Function {
       return [a = p.real("a", 1), b = p.real("b", 1)](Value x) {
         return scaled(scaled(x, b).apply(Op::Tanh), a);
       };
     }},
    {"silu", false,
     [](Attrs& p) -> Function {
       return [beta = p.real("beta", 1)](Value x) { return gated(x, x, beta); };
     }},
};

}  // namespace

Activation::Activation(const std::string& name, Attrs& parameters) {
  std::vector<const char*> names;
  for (const Row& row : kActivations) {
    if (row.name == name) {
      function_ = row.make(parameters);
      keeps_integers_ = row.keeps_integers;
      parameters.refuse_rest();
      return;
    }
    names.push_back(row.name);
  }
  fail(ErrorKind::Value, "activation is \"", name, "\", but must be one of ", join(names));
}

Activation::Activation(Attrs& attrs) {
  const auto attr = attrs.take("activation");
  if (!attr) return;
  const auto name_in = [&](const Attr& item) {
    if (item.get<std::string>()) return *item.get<std::string>();
    fail(ErrorKind::Type, "activation is ", *attr, ", but must be a name or a tentacl.Activation");
  };
  Attrs parameters;
  const auto* items = attr->get<Attr::List>();
  const bool has_parameters = items && items->size() % 2 == 1;
  for (size_t i = 1; has_parameters && i < items->size(); i += 2) {
    parameters.add(name_in((*items)[i]), (*items)[i + 1]);
  }
  *this = Activation(name_in(has_parameters ? items->front() : *attr), parameters);
}

DType Activation::result_dtype(DType input) const {
  if (is_complex(input) && !is_identity())
    fail(ErrorKind::Type, "activations take no complex numbers");
  return keeps_integers_ ? input : to_float(input);
}

Value Activation::operator()(Value x) const {
  // Every activation that keeps integers leaves 0 and 1 as they are.
  if (is_identity() || result_dtype(x.dtype()) == DType::Bool) return x;
  return function_(x.cast(arithmetic_dtype(result_dtype(x.dtype()))));
}

Program Activation::program(DType input) const {
  return program_of({input}, [&](const Values& in) { return (*this)(in[0]); });
}

}  // namespace tentacl
