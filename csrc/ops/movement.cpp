#include <utility>

#include "ops/definition.h"
#include "ops/promotion.h"
#include "ops/spatial.h"

namespace tentacl {
namespace {

// The part of dst that has `inner`'s shape and begins at `before`.
Operand window_of(Operand dst, const Dims& before, const Dims& inner) {
  for (int axis = 0; axis < dst.rank(); ++axis) dst = dst.slice(axis, before[axis], inner[axis]);
  return dst;
}

// Calls `write` for each of the boxes that make up dst outside that window.
void for_each_border(const Operand& dst, const Dims& before, const Dims& inner,
                     const std::function<void(const Operand&)>& write) {
  Operand rest = dst;
  for (const int axis : dst.info.memory_order()) {
    const int64_t end = before[axis] + inner[axis];
    write(rest.slice(axis, 0, before[axis]));
    write(rest.slice(axis, end, rest.shape()[axis] - end));
    rest = rest.slice(axis, before[axis], inner[axis]);
  }
}

// Behind asarray, Tensor.to, Tensor.numpy and assignment to a sub-tensor.
void define_copy(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  const DType dtype = attrs.dtype("dtype").value_or(promote(op.src));
  expect_convertible(op.src[0].dtype, dtype);
  op.pass_scalars_as(dtype == DType::Complex128 ? DType::Complex64 : dtype);
  op.dst = {{op.src[0].shape, dtype}};
  op.pointwise = op.crosses_devices = true;
  op.lower = [](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.copy(src[0], dst[0]);
  };
}

Dims joined_shape(const std::vector<TensorInfo>& src, int axis) {
  Dims shape = src[0].shape;
  for (size_t i = 1; i < src.size(); ++i) {
    Dims others = src[i].shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    require(others == shape, "input 0 is ", src[0].shape, " and input ", i, " is ", src[i].shape,
            ", but they may differ only along axis ", axis);
    shape[axis] = checked_add(shape[axis], src[i].shape[axis]);
  }
  return shape;
}

// Copies x, in C order, into a result of another shape. With views, this serves every
// rearrangement.
void define_reshape(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 1);
  op.pass_scalars_as(promote(op.src));
  const auto given = attrs.integers("shape");
  const Dims shape = given ? Dims(given->data(), given->data() + given->size()) : op.src[0].shape;
  op.dst = {{shape, op.src[0].dtype}};
  require(op.dst[0].size() == op.src[0].size(), "cannot reshape ", op.src[0].shape, " into ",
          shape);
  op.lower = [](Recipe& recipe, const Operands& src, const Operands& dst) {
    const auto view = dst[0].info.reshaped(src[0].shape());
    if (view) return recipe.copy(src[0], dst[0].view(*view));
    recipe.copy(recipe.reshape(src[0], dst[0].shape()), dst[0]);
  };
}

// Many small arrays cross to a device as one block.
Operands staged(Recipe& recipe, Operands src, DType dtype) {
  constexpr int64_t kSmallBytes = 64 << 10;
  const auto is_small = [&](const Operand& x) {
    return x.device->is_host && !recipe.device().is_host && x.info.bytes() < kSmallBytes;
  };
  int64_t total = 0;
  for (const Operand& x : src) total += is_small(x) ? x.info.size() : 0;
  Operand block = recipe.temporary({{total}, dtype}, &recipe.host());
  Operands small;
  for (Operand& x : src) {
    if (!is_small(x)) continue;
    const int64_t offset = small.empty() ? 0 : small.back().offset + small.back().info.size();
    small.push_back(block.view({x.shape(), dtype}, offset));
    recipe.copy(x, small.back());
  }
  block = recipe.on(&recipe.device(), block);
  auto next = small.begin();
  for (Operand& x : src) {
    x = is_small(x) ? block.view(next->info, next->offset) : recipe.on(&recipe.device(), x);
    next += x.slot == block.slot;
  }
  return src;
}

// Inputs that are matrices of rows go in one step; any others are copied one by one, unless they
// are in place already.
void lower_concatenate(Recipe& recipe, const Operands& src, int axis, const Operand& dst) {
  if (dst.info.size() == 0) return;
  const auto matrix = [&](const Operand& x) -> std::optional<Operand> {
    const auto view =
        x.info.reshaped({x.shape().first(axis).product(), x.shape().from(axis).product()});
    if (!view || !view->is_unit(1) || x.dtype() != dst.dtype()) return std::nullopt;
    return x.view(*view);
  };
  Operands run;
  int64_t begin = 0, end = 0;
  const auto flush = [&] {
    if (!run.empty())
      recipe.add(Concatenate{}, std::exchange(run, {}),
                 *matrix(dst.slice(axis, begin, end - begin)));
  };
  for (const Operand& piece : src) {
    const int64_t size = piece.shape()[axis];
    if (size == 0) continue;
    if (matrix(dst) && matrix(piece) && !piece.coincides(dst.slice(axis, end, size))) {
      if (run.empty()) begin = end;
      run.push_back(*matrix(piece));
    } else {
      flush();
      recipe.copy(piece, dst.slice(axis, end, size));
    }
    end += size;
  }
  flush();
}

// Writes operand i to dst, in the result's quantisation if there is one.
void place(Recipe& recipe, const std::optional<Quantization>& q, const Operands& src, size_t i,
           const Operand& dst) {
  if (!q) return recipe.copy(src[i], dst);
  q->write_values(recipe, src, i, src[i], dst);
}

DType joined_dtype(const Definition& op) {
  op.expect_operands(1, SIZE_MAX);
  if (op.quantization) op.quantization->expect_per_tensor(op.src.size());
  return op.quantization ? op.quantization->result_dtype() : promote(op.src);
}

void define_concatenate(Definition& op, Attrs& attrs) {
  const DType dtype = joined_dtype(op);
  const bool flat = attrs.axis_is_none(false);
  std::vector<TensorInfo> pieces = op.src;
  for (TensorInfo& piece : pieces) piece = flat ? TensorInfo({piece.size()}, piece.dtype) : piece;
  require(pieces[0].rank() > 0, "zero-dimensional arrays cannot be concatenated");
  const int axis = normalize_axis(attrs.integer("axis", 0), pieces[0].rank());
  op.pass_scalars_as(dtype);
  op.dst = {{joined_shape(pieces, axis), dtype}};
  op.stages_sources = !op.quantization && !flat;
  op.lower = [=, q = op.quantization](Recipe& recipe, Operands src, const Operands& dst) {
    for (size_t i = 0; flat && i < pieces.size(); ++i)
      src[i] = recipe.reshape(src[i], pieces[i].shape);
    if (!q) return lower_concatenate(recipe, staged(recipe, src, dtype), axis, dst[0]);
    for (int64_t i = 0, end = 0; i < int64_t(q->first_parameter()); end += src[i++].shape()[axis]) {
      place(recipe, q, src, i, dst[0].slice(axis, end, src[i].shape()[axis]));
    }
  };
}

void define_depth_concatenate(Definition& op, Attrs& attrs) {
  const DType dtype = joined_dtype(op);
  const Layout layout(attrs);
  Dims shape = layout.image_shape(op.src[0]).with(3, 0);
  for (const TensorInfo& info : op.src) {
    const Dims image = layout.image_shape(info);
    require(image[0] == shape[0], "the inputs have batches of ", shape[0], " and ", image[0]);
    require((image[1] - shape[1]) % 2 == 0 && (image[2] - shape[2]) % 2 == 0, "input ", info.shape,
            " cannot be centred, because its height or width differs from the others' by an odd "
            "number");
    shape = {shape[0], std::max(shape[1], image[1]), std::max(shape[2], image[2]),
             checked_add(shape[3], image[3])};
  }
  op.dst = {{layout.shape(shape), dtype}};
  op.lower = [=, q = op.quantization, count = op.src.size()](Recipe& recipe, Operands src,
                                                             const Operands& dst) {
    for (int64_t i = 0, end = 0; i < int64_t(count); end += src[i++].shape()[3]) {
      src[i] = layout.to_nhwc(src[i]);
      const Dims& size = src[i].shape();
      const Dims before{0, (shape[1] - size[1]) / 2, (shape[2] - size[2]) / 2, 0};
      const Operand channels = layout.to_nhwc(dst[0]).slice(3, end, size[3]);
      place(recipe, q, src, i, window_of(channels, before, size));
      for_each_border(channels, before, size, [&](const Operand& border) {
        q && q->has_output() ? recipe.copy(q->output_zero_point(src), border)
                             : recipe.fill(border, 0);
      });
    }
  };
}

enum PadMode { kConstant, kEdge, kReflect, kSymmetric, kWrap };

// Fills `count` positions after the `size` that begin the axis. A border may be wider than the
// data, so each copy can draw on those before it.
void extend(Recipe& recipe, PadMode mode, const Operand& x, int axis, int64_t size, int64_t count) {
  if (count == 0) return;
  if (mode == kEdge || size == 1)
    return recipe.copy(x.slice(axis, size - 1, 1), x.slice(axis, size, count));
  const int skip = mode == kReflect;
  for (int64_t filled = size; filled < size + count;) {
    const int64_t step = std::min(filled - skip, size + count - filled);
    recipe.copy(mode == kWrap ? x.slice(axis, 0, step) : x.slice(axis, filled - 1 - skip, step, -1),
                x.slice(axis, filled, step));
    filled += step;
  }
}

// `pad_width` is flat: before and after, for each axis in turn.
void define_pad(Definition& op, Attrs& attrs) {
  op.expect_operands(1, 2);
  const Dims inner = op.src[0].shape;
  const auto mode =
      PadMode(attrs.choice("mode", {"constant", "edge", "reflect", "symmetric", "wrap"}));
  const auto widths = attrs.integers("pad_width").value_or(std::vector<int64_t>());
  require(widths.size() == 2 * size_t(inner.size()),
          "pad_width must have two numbers for each axis of ", inner);
  Dims shape = inner, before = inner;
  for (int axis = 0; axis < inner.size(); ++axis) {
    before[axis] = widths[2 * axis];
    require(before[axis] >= 0 && widths[2 * axis + 1] >= 0, "pad_width cannot be negative");
    shape[axis] = checked_add(checked_add(inner[axis], before[axis]), widths[2 * axis + 1]);
    require(mode == kConstant || inner[axis] > 0 || shape[axis] == 0,
            "an empty axis can be padded only with a constant");
  }
  const Dims sides{inner.size(), 2};
  require(op.src.size() == 1 || broadcast_shapes(op.src[1].shape, sides) == sides,
          "constant_values is ", op.src.back().shape,
          ", but must be a number, a pair, or a pair per axis");
  op.pass_scalars_as(promote(std::span(op.src).first(1)));
  op.dst = {{shape, op.src[0].dtype}};
  op.lower = [=](Recipe& recipe, const Operands& src, const Operands& dst) {
    recipe.copy(src[0], window_of(dst[0], before, inner));
    if (mode == kConstant && src.size() > 1 && src[1].rank() > 0) {
      // As in NumPy, a corner belongs to the last of its axes.
      for (int axis = 0; axis < inner.size(); ++axis) {
        const Operand pair = src[1].broadcast_to(sides).at(0, axis);
        const int64_t end = before[axis] + inner[axis];
        recipe.copy(pair.at(0, 0), dst[0].slice(axis, 0, before[axis]));
        recipe.copy(pair.at(0, 1), dst[0].slice(axis, end, shape[axis] - end));
      }
      return;
    }
    if (mode == kConstant) {
      return for_each_border(dst[0], before, inner, [&](const Operand& border) {
        src.size() > 1 ? recipe.copy(src[1], border) : recipe.fill(border, 0);
      });
    }
    for (int axis = inner.size() - 1; axis >= 0; --axis) {
      const Dims start = before.first(axis) + Dims::filled(inner.size() - axis, 0);
      const Operand x = window_of(dst[0], start, inner.first(axis) + shape.from(axis));
      const int64_t end = before[axis] + inner[axis];
      extend(recipe, mode, x.slice(axis, before[axis], shape[axis] - before[axis]), axis,
             inner[axis], shape[axis] - end);
      extend(recipe, mode, x.slice(axis, end - 1, end, -1), axis, inner[axis], before[axis]);
    }
  };
}

constexpr int kComplex = OperatorRow::kComplex64 | OperatorRow::kComplex128;
constexpr OperatorRow kOperators[] = {
    {"copy", define_copy, kComplex},
    {"reshape", define_reshape, kComplex},
    {"concatenate", define_concatenate, OperatorRow::kComplex64 | OperatorRow::kQTensors},
    {"depth_concatenate", define_depth_concatenate, OperatorRow::kQTensors},
    {"pad", define_pad, OperatorRow::kComplex64},
};

}  // namespace

std::span<const OperatorRow> movement_operators() { return kOperators; }

}  // namespace tentacl
