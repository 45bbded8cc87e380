#include "ops/definition.h"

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

Definition define(const std::string& name, std::vector<TensorInfo> src, Attrs attrs) {
  std::vector<std::string_view> names;
  for (const auto family : {convolution_operators(), elementwise_operators(), matmul_operators(),
                            movement_operators(), pooling_operators()}) {
    for (const OperatorRow& row : family) {
      names.push_back(row.name);
      if (row.name != name) continue;
      return naming(name, [&] {
        Definition definition;
        definition.src = std::move(src);
        row.define(definition, attrs);
        attrs.refuse_rest();
        return definition;
      });
    }
  }
  std::sort(names.begin(), names.end());
  fail(ErrorKind::Value, "there is no operator \"", name, "\"; there are ", join(names));
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::Axis, "axis ", axis, " is out of bounds for ", rank, " dimensions");
  }
  return int(axis < 0 ? axis + rank : axis);
}

}  // namespace tentacl
