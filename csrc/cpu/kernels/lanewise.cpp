#include "cpu/kernels/lanewise.h"

#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Processors have no vector integer division, but floats that are wide enough give the same
// quotient.
template <class T>
TENTACL_INLINE T quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);
  const T divisor = b == 0 || negates ? T(1) : b;
  T whole;
  if constexpr (sizeof(T) <= 2) whole = T(int32_t(float(a) / float(divisor)));
  if constexpr (sizeof(T) == 4) whole = T(double(a) / double(divisor));
  if constexpr (sizeof(T) == 8) whole = a / divisor;
  return b == 0 ? T(0) : negates ? T(-whole) : whole;
}

template <class T>
Loop loop_for(Op op) {
  // clang-format off
  switch (op) {
    case Op::Equal: return lanewise<uint8_t, T, T>([](T a, T b) { return a == b; });
    case Op::NotEqual: return lanewise<uint8_t, T, T>([](T a, T b) { return a != b; });
    case Op::Less: return lanewise<uint8_t, T, T>([](T a, T b) { return a < b; });
    case Op::LessEqual: return lanewise<uint8_t, T, T>([](T a, T b) { return a <= b; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::ShiftLeft: return lanewise<T, T, T>([](T a, T b) { return T(a << b); });
      case Op::ShiftRight: return lanewise<T, T, T>([](T a, T b) { return T(a >> b); });
      case Op::Quotient: return lanewise<T, T, T>([](T a, T b) { return quotient(a, b); });
      default: break;
    }
  }
  // clang-format on
  return nullptr;
}

}  // namespace

Loop lanewise_loop(Op op, DType dtype) {
  if (op == Op::MultiplyHigh) {
    return lanewise<uint64_t, uint64_t, uint64_t>(
        [](uint64_t a, uint64_t b) { return uint64_t(__uint128_t(a) * b >> 64); });
  }
  if (op != Op::Select) return with_number_type(dtype, [&]<class T>(T) { return loop_for<T>(op); });
  return with_sized_type(size_of(dtype), []<class T>(T) {
    return lanewise<T, uint8_t, T, T>(
        [](uint8_t condition, T a, T b) { return condition ? a : b; });
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
