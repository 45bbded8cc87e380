#pragma once

#include "cpu/simd.h"
#include "ops/backend.h"

namespace tentacl::cpu::TENTACL_ISA {

std::unique_ptr<Kernel> make_kernel(const Elementwise&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Gemm&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Conv&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Window&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Reduce&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Scan&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Normalize&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Attend&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Moments&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Gather&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Scatter&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Concatenate&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Resample&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Sort&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Fourier&, Operands&);
std::unique_ptr<Kernel> make_kernel(const Suppress&, Operands&);

template <class K, class... Args>
std::unique_ptr<Kernel> make_variant(std::string_view variant, const Args&... args) {
  auto kernel = std::make_unique<K>(args...);
  kernel->variants.push_back(variant);
  return kernel;
}

// A byte that counts as true unless it is zero.
enum class Boolean : uint8_t {};

// Calls body(T()) with the C++ type of `dtype`.
template <class Body>
auto with_type(DType dtype, const Body& body) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: return body(Boolean());
    case DType::Int8: return body(int8_t());
    case DType::UInt8: return body(uint8_t());
    case DType::Int16: return body(int16_t());
    case DType::UInt16: return body(uint16_t());
    case DType::Int32: return body(int32_t());
    case DType::UInt32: return body(uint32_t());
    case DType::Int64: return body(int64_t());
    case DType::UInt64: return body(uint64_t());
    case DType::Float32: return body(float());
    case DType::Float64: break;
    // These are only moved.
    case DType::Float16: case DType::BFloat16: return body(uint16_t());
    case DType::Complex64: case DType::Complex128: return body(uint64_t());
  }
  // clang-format on
  return body(double());
}

// The same for arithmetic, which takes booleans as bytes.
template <class Body>
auto with_number_type(DType dtype, const Body& body) {
  return with_type(
      dtype, [&]<class T>(T) { return body(std::conditional_t<std::is_enum_v<T>, uint8_t, T>()); });
}

// The same for moving elements, where only their size matters.
template <class Body>
auto with_sized_type(int size, const Body& body) {
  return size == 4   ? body(uint32_t())
         : size == 1 ? body(uint8_t())
         : size == 2 ? body(uint16_t())
                     : body(uint64_t());
}

// The same for an accumulator_dtype(). Integer products wrap alike with or without a sign.
template <class Body>
auto with_accumulator_type(DType dtype, const Body& body) {
  if (is_float(dtype)) return size_of(dtype) == 4 ? body(float()) : body(double());
  return size_of(dtype) == 4 ? body(uint32_t()) : body(uint64_t());
}

// The same for Gemm and Conv, in which int32_t stands for the four bytes of a quantised product.
template <class Body>
auto with_product_type(const Requantize& requantize, DType dtype, const Body& body) {
  return requantize ? body(int32_t()) : with_accumulator_type(dtype, body);
}

}  // namespace tentacl::cpu::TENTACL_ISA
