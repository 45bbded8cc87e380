#include "ops/definition.h"

#include "ops/custom.h"

namespace tentacl {

void Definition::expect_operands(size_t fewest, size_t most) const {
  if (src.size() >= fewest && src.size() <= most) return;
  fail(ErrorKind::Value, "got ", src.size(), " operands, but takes ", fewest,
       most == fewest     ? ""
       : most == SIZE_MAX ? " or more"
                          : text(" to ", most));
}

void Definition::pass_scalars_as(DType dtype) {
  for (TensorInfo& info : src) {
    if (info.weak) info.dtype = dtype;
  }
}

namespace {

Definition define_row(const OperatorRow& row, std::vector<TensorInfo> src, Attrs& attrs) {
  for (const TensorInfo& info : src) {
    const int needs =
        info.dtype == DType::Complex64 ? OperatorRow::kComplex64 : OperatorRow::kComplex128;
    if (is_complex(info.dtype) && !(row.takes & needs)) {
      fail(ErrorKind::Type, "does not take ", info.dtype,
           row.takes & OperatorRow::kComplex64 ? ", only complex64" : "");
    }
  }
  Definition op;
  std::vector<TensorInfo> parameters;
  if (attrs.has("quantized")) {
    if (!(row.takes & OperatorRow::kQTensors)) fail(ErrorKind::Type, "does not take QTensors");
    op.quantization.emplace(src, attrs);
    parameters.assign(src.begin() + op.quantization->first_parameter(), src.end());
    src.resize(op.quantization->first_parameter());
  }
  op.src = std::move(src);
  row.define(op, attrs);
  attrs.refuse_rest();
  if (op.program && op.flops == 0) op.flops = op.dst[0].size();
  op.src.insert(op.src.end(), parameters.begin(), parameters.end());
  return op;
}

}  // namespace

Definition define(const std::string& name, std::vector<TensorInfo> src, Attrs attrs) {
  if (name.starts_with(kCustomPrefix))
    return naming(name, [&] { return define_custom(name, std::move(src), attrs); });
  std::vector<std::string_view> names;
  for (const auto family :
       {arithmetic_operators(), attention_operators(), convolution_operators(),
        detection_operators(), einsum_operators(), fourier_operators(), indexing_operators(),
        interpolation_operators(), logic_operators(), matmul_operators(), movement_operators(),
        normalization_operators(), pooling_operators(), quantization_operators(),
        recurrent_operators(), reduction_operators(), sorting_operators(), unary_operators()}) {
    for (const OperatorRow& row : family) {
      if (row.name == name)
        return naming(name, [&] { return define_row(row, std::move(src), attrs); });
      names.push_back(row.name);
    }
  }
  std::sort(names.begin(), names.end());
  fail(ErrorKind::Value, "there is no operator \"", name, "\"; there are ", join(names));
}

OperandNames::OperandNames(const Definition& op, Attrs& attrs,
                           const std::vector<std::string>& known) {
  op.expect_operands(1, known.size());
  names_.assign(known.begin(), known.begin() + op.src.size());
  const auto given = attrs.take("operands");
  if (!given) return;
  const auto* items = given->get<Attr::List>();
  require(items && items->size() == names_.size(), "operands is ", *given,
          ", but must name each operand");
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto* name = (*items)[i].get<std::string>();
    require(name && std::count(known.begin(), known.end(), *name), "there is no operand ",
            (*items)[i], "; there are ", join(known));
    names_[i] = *name;
  }
}

size_t OperandNames::position(std::string_view name) const {
  return std::find(names_.begin(), names_.end(), name) - names_.begin();
}

void OperandNames::expect_shape(const Definition& op, std::string_view name,
                                const Dims& shape) const {
  if (!has(name)) return;
  const Dims& given = get(op.src, name).shape;
  require(given == shape, name, " is ", given, ", but must be ", shape);
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::Axis, "axis ", axis, " is out of bounds for ", rank, " dimensions");
  }
  return int(axis < 0 ? axis + rank : axis);
}

}  // namespace tentacl
