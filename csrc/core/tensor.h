// Tensors and handles to them, on any device.
//
//               borrowing          owning
//   read-only   ConstTensorView    ConstTensorHandle
//   writable    TensorView         TensorHandle, UniqueTensor
#pragma once

#include <utility>

#include "core/device.h"
#include "core/tensor_info.h"

namespace tentacl {

enum class Access { ReadOnly, Writable };

// Valid for as long as someone else keeps the memory.
template <Access A>
struct BasicView {
  Device* device = nullptr;
  Address address;  // Of the first element.
  TensorInfo info;

  // A sub-tensor: `layout` over the same memory, starting `offset` elements further on.
  BasicView sub(int64_t offset, const TensorInfo& layout) const {
    return {device, address + offset * size_of(info.dtype), layout};
  }
  operator BasicView<Access::ReadOnly>() const
    requires(A == Access::Writable)
  {
    return {device, address, info};
  }
};
using TensorView = BasicView<Access::Writable>;
using ConstTensorView = BasicView<Access::ReadOnly>;

// A view that shares ownership of its memory.
template <Access A>
struct BasicHandle {
  Buffer buffer;
  BasicView<A> view;

  operator BasicHandle<Access::ReadOnly>() const
    requires(A == Access::Writable)
  {
    return {buffer, view};
  }
};
using TensorHandle = BasicHandle<Access::Writable>;
using ConstTensorHandle = BasicHandle<Access::ReadOnly>;

// Allocates in its constructor and lets go in its destructor, or in close(). The memory itself
// returns once the handles from share() are gone too.
class UniqueTensor {
 public:
  UniqueTensor() {}
  // `info` must be dense, apart from broadcast axes.
  UniqueTensor(const TensorInfo& info, Device& device)
      : buffer_(device.allocate(info.extent().size() * size_of(info.dtype))),
        view_{&device, {buffer_.get(), 0}, info} {}
  UniqueTensor(UniqueTensor&&) = default;
  UniqueTensor& operator=(UniqueTensor&&) = default;

  void close() { buffer_.reset(); }
  bool closed() const { return !buffer_; }

  const TensorView& view() const {
    require(!closed(), "the tensor is closed");
    return view_;
  }
  TensorHandle share() const { return {buffer_, view()}; }

 private:
  Buffer buffer_;
  TensorView view_;
};

}  // namespace tentacl
