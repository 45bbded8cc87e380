#include "cpu/kernels/lanewise.h"

#include "cpu/kernels/kernels.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

template <class T>
TENTACL_INLINE bool is_shift(T count) {
  return std::make_unsigned_t<T>(count) < 8 * sizeof(T);
}

// Processors have no vector integer division, but floats that are wide enough give the same
// quotient.
template <bool kFloors, class T>
TENTACL_INLINE T quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);
  const T divisor = b == 0 || negates ? T(1) : b;
  T whole;
  if constexpr (sizeof(T) <= 2) whole = T(int32_t(float(a) / float(divisor)));
  if constexpr (sizeof(T) == 4) whole = T(double(a) / double(divisor));
  if constexpr (sizeof(T) == 8) whole = a / divisor;
  if constexpr (kFloors) whole -= (T(whole * divisor) != a) & (T(a ^ divisor) < 0);
  return b == 0 ? T(0) : negates ? T(-whole) : whole;
}

template <class Function>
Loop on_truths(Function) {
  return lanewise<uint8_t, uint8_t, uint8_t>(
      [](uint8_t a, uint8_t b) { return Function()(a != 0, b != 0); });
}

Loop boolean_loop(Op op) {
  // clang-format off
  switch (op) {
    case Op::And: return on_truths([](bool a, bool b) { return a & b; });
    case Op::Or: return on_truths([](bool a, bool b) { return a | b; });
    case Op::Xor: case Op::NotEqual: return on_truths([](bool a, bool b) { return a != b; });
    case Op::Equal: return on_truths([](bool a, bool b) { return a == b; });
    case Op::Less: return on_truths([](bool a, bool b) { return a < b; });
    case Op::LessEqual: return on_truths([](bool a, bool b) { return a <= b; });
    default: return nullptr;
  }
  // clang-format on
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
      case Op::ShiftLeft: return lanewise<T, T, T>([](T a, T b) { return is_shift(b) ? T(a << b) : T(0); });
      case Op::ShiftRight: return lanewise<T, T, T>([](T a, T b) { return is_shift(b) ? T(a >> b) : T(a >> (8 * sizeof(T) - 1) >> 1); });
      case Op::Quotient: return lanewise<T, T, T>([](T a, T b) { return quotient<false>(a, b); });
      case Op::FloorQuotient: return lanewise<T, T, T>([](T a, T b) { return quotient<std::is_signed_v<T>>(a, b); });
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
  if (op != Op::Select && dtype == DType::Bool) return boolean_loop(op);
  if (op != Op::Select) return with_number_type(dtype, [&]<class T>(T) { return loop_for<T>(op); });
  return with_sized_type(size_of(dtype), []<class T>(T) {
    return lanewise<T, uint8_t, T, T>(
        [](uint8_t condition, T a, T b) { return condition ? a : b; });
  });
}

}  // namespace tentacl::cpu::TENTACL_ISA
