#include "core/tensor_info.h"

#include <cstdlib>

namespace tentacl {

TensorInfo::TensorInfo(const Dims& shape, DType dtype)
    : shape(shape), strides(shape), dtype(dtype) {
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    require(shape[axis] >= 0, "shape ", shape, " has a negative dimension");
    strides[axis] = stride;
    stride = checked_multiply(stride, std::max<int64_t>(shape[axis], 1));
  }
  checked_multiply(stride, size_of(dtype));
}

Extent TensorInfo::extent() const {
  Extent extent{0, 1};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 0) return {0, 0};
    (strides[axis] < 0 ? extent.begin : extent.end) += (shape[axis] - 1) * strides[axis];
  }
  return extent;
}

bool TensorInfo::is_contiguous() const {
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

bool TensorInfo::is_dense() const { return permuted(memory_order()).is_contiguous(); }

bool TensorInfo::may_overlap_itself() const {
  if (size() == 0) return false;
  const TensorInfo sorted = permuted(memory_order());
  int64_t reach = 0;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (sorted.shape[axis] > 1 && std::abs(sorted.strides[axis]) <= reach) return true;
    reach += (sorted.shape[axis] - 1) * std::abs(sorted.strides[axis]);
  }
  return false;
}

bool TensorInfo::is_laid_out_as(const TensorInfo& other) const {
  if (shape != other.shape || dtype != other.dtype) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

Dims TensorInfo::memory_order() const {
  Dims order = Dims::range(rank());
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return std::abs(strides[a]) > std::abs(strides[b]); });
  return order;
}

TensorInfo TensorInfo::permuted(const Dims& order) const {
  TensorInfo view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    view.shape[axis] = shape[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

TensorInfo TensorInfo::transposed() const {
  Dims order = Dims::range(rank());
  std::swap(order[rank() - 2], order[rank() - 1]);
  return permuted(order);
}

TensorInfo TensorInfo::moved(int axis, int position) const {
  Dims order = Dims::range(rank());
  order.erase(axis);
  order.insert(position, axis);
  return permuted(order);
}

TensorInfo TensorInfo::with_axis(int position) const {
  TensorInfo view = *this;
  view.shape.insert(position, 1);
  view.strides.insert(position, 0);
  return view;
}

TensorInfo TensorInfo::broadcast_to(const Dims& target) const {
  require(broadcast_shapes(shape, target) == target, "cannot broadcast ", shape, " to ", target);
  TensorInfo view = *this;
  while (view.rank() < target.size()) view = view.with_axis(0);
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != target[axis]) view.strides[axis] = 0;
  }
  view.shape = target;
  return view;
}

TensorInfo TensorInfo::unbroadcast() const {
  TensorInfo view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1) view.shape[axis] = 1;
  }
  return view;
}

std::optional<TensorInfo> TensorInfo::reshaped(const Dims& target) const {
  TensorInfo view(target, dtype);
  if (size() == 0) return view;
  // Walks both shapes from the last axis. `run` elements, evenly `stride` apart, are yet to be
  // dealt.
  int64_t run = 1, stride = 1;
  int source = rank();
  for (int axis = target.size() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != run * stride) return std::nullopt;
      run *= shape[source];
    }
    view.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return view;
}

TensorInfo TensorInfo::packed(const Dims& order) const {
  const TensorInfo sorted(permuted(order).shape, dtype);
  TensorInfo copy(shape, strides, dtype);
  for (int axis = 0; axis < rank(); ++axis) copy.strides[order[axis]] = sorted.strides[axis];
  return copy;
}

TensorInfo TensorInfo::packed_as(DType target) const {
  TensorInfo copy = unbroadcast();
  copy.dtype = target;
  return copy.packed(memory_order()).broadcast_to(shape);
}

std::ostream& operator<<(std::ostream& stream, const TensorInfo& info) {
  return stream << info.dtype << " " << info.shape;
}

std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Dims shape = a;
  for (int axis = 0; axis < b.size(); ++axis) {
    int64_t& size = shape[a.size() - b.size() + axis];
    if (size == 1) size = b[axis];
    if (b[axis] != 1 && b[axis] != size) return std::nullopt;
  }
  return shape;
}

}  // namespace tentacl
