// Compiles only if the tensor types keep their promises about ownership and access.
#include <type_traits>

#include "core/tensor.h"

using namespace tentacl;

static_assert(!std::is_copy_constructible_v<UniqueTensor> &&
              !std::is_copy_assignable_v<UniqueTensor>);
static_assert(std::is_move_constructible_v<UniqueTensor>);
static_assert(std::is_convertible_v<TensorView, ConstTensorView>);
static_assert(!std::is_convertible_v<ConstTensorView, TensorView>);
static_assert(std::is_convertible_v<TensorHandle, ConstTensorHandle>);
static_assert(!std::is_convertible_v<ConstTensorHandle, TensorHandle>);
static_assert(!std::is_convertible_v<TensorView, TensorHandle>);
