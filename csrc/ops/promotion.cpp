#include "ops/promotion.h"

#include <utility>

namespace tentacl {
namespace {

// Signed and unsigned are one kind to a weak scalar.
int level(DType dtype) {
  return is_complex(dtype) ? 3 : is_float(dtype) ? 2 : dtype != DType::Bool;
}

}  // namespace

DType promote(DType a, DType b) {
  if (kind_of(a) > kind_of(b)) std::swap(a, b);
  if (is_half(a) && is_half(b) && a != b) return DType::Float32;
  if (is_complex(b) && a == DType::Float64) return DType::Complex128;
  if (is_complex(b) && !is_complex(a)) return b;
  if (kind_of(a) == kind_of(b)) return size_of(a) > size_of(b) ? a : b;
  if (a == DType::Bool || size_of(a) < size_of(b)) return b;
  if (is_float(b) || a == DType::UInt64) return b == DType::Float64 ? b : DType::Float32;
  return a == DType::UInt8 ? DType::Int16 : a == DType::UInt16 ? DType::Int32 : DType::Int64;
}

DType promote(std::span<const TensorInfo> operands) {
  // Floats first, because promotion is not associative: (int8, uint8, float16) gives float16.
  DType result = DType::Bool;
  for (const bool floats : {true, false}) {
    for (const TensorInfo& info : operands) {
      if (!info.weak && is_float(info.dtype) == floats) result = promote(result, info.dtype);
    }
  }
  for (const TensorInfo& info : operands) {
    if (info.weak && level(info.dtype) > level(result)) {
      result = is_complex(info.dtype) ? promote(result, info.dtype)
               : is_float(info.dtype) ? DType::Float32
                                      : info.dtype;
    }
  }
  return result;
}

void expect_convertible(DType from, DType to) {
  if (is_complex(from) && !is_complex(to))
    fail(ErrorKind::Type, "converting to ", to, " would drop the imaginary parts");
}

}  // namespace tentacl
