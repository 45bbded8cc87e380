#include "cpu/kernels/loops.h"

#include <limits>

#include "cpu/kernels/casts.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/lanewise.h"
#include "cpu/kernels/requantize.h"

namespace tentacl::cpu::TENTACL_ISA {
namespace {

// Makes a Loop of a function of one, two or three vectors. An element may have several `kParts`.
template <class T, int kParts = 1, class Function>
Loop loop_of(Function) {
  return [](void* result, const void* const* args, int64_t count) {
    using V = Vec<T>;
    constexpr int kArity = std::is_invocable_v<Function, V>      ? 1
                           : std::is_invocable_v<Function, V, V> ? 2
                                                                 : 3;
    [&]<int... I>(std::integer_sequence<int, I...>) TENTACL_LAMBDA {
      const T* const from[] = {static_cast<const T*>(args[I])...};
      for_each_vector<kLanes<T>>(count * kParts, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
        store(static_cast<T*>(result) + i, Function()(load(from[I] + i, lanes)...), lanes);
      });
    }(std::make_integer_sequence<int, kArity>());
  };
}

// b is first cut to what a leaves room for.
template <bool kSubtracts, class V>
TENTACL_INLINE V saturating(V a, V b) {
  using Limits = std::numeric_limits<Element<V>>;
  if constexpr (!Limits::is_signed) return kSubtracts ? maximum(a, b) - b : a + minimum(b, ~a);
  const V least = splat(Limits::min()), most = splat(Limits::max());
  if (kSubtracts) return a - clamp(b, maximum(a, V{} - 1) - most, minimum(a, V{} - 1) - least);
  return a + clamp(b, least - minimum(a, V{}), most - maximum(a, V{}));
}

template <class V>
TENTACL_INLINE V hardsigmoid(V x) {
  return minimum(maximum(x + 3, V{}), V{} + 6) * Element<V>(1.0 / 6);
}

template <class T>
TENTACL_INLINE Vec<T> integer_power(Vec<T> base, Vec<T> given) {
  Vec<T> result = splat(T(1));
  for (auto exponent = Vec<std::make_unsigned_t<T>>(given); any(exponent != 0); exponent >>= 1) {
    result = (exponent & 1) != 0 ? result * base : result;
    base *= base;
  }
  return result;
}

// Signed and unsigned integers share the loops in which they wrap alike.
template <class T>
Loop wrapping_loop(Op op) {
  using V = Vec<T>;
  // clang-format off
  switch (op) {
    case Op::Add: return loop_of<T>([](V a, V b) { return a + b; });
    case Op::Subtract: return loop_of<T>([](V a, V b) { return a - b; });
    case Op::Multiply: return loop_of<T>([](V a, V b) { return a * b; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::Bitcast: return loop_of<T>([](V x) { return x; });
      case Op::And: return loop_of<T>([](V a, V b) { return a & b; });
      case Op::Or: return loop_of<T>([](V a, V b) { return a | b; });
      case Op::Xor: return loop_of<T>([](V a, V b) { return a ^ b; });
      case Op::Power: return loop_of<T>([](V a, V b) { return integer_power<T>(a, b); });
      default: break;
    }
  }
  // clang-format on
  fail(ErrorKind::Unsupported, "the CPU has no loop for step ", int(op));
}

template <class T>
Loop arithmetic_loop(Op op) {
  using V = Vec<T>;
  // clang-format off
  switch (op) {
    case Op::Maximum: return loop_of<T>([](V a, V b) { return maximum(a, b); });
    case Op::Minimum: return loop_of<T>([](V a, V b) { return minimum(a, b); });
    case Op::Abs: return loop_of<T>([](V x) { return math::abs(x); });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::AddSaturate: return loop_of<T>([](V a, V b) { return saturating<false>(a, b); });
      case Op::SubtractSaturate: return loop_of<T>([](V a, V b) { return saturating<true>(a, b); });
      default: return wrapping_loop<std::make_unsigned_t<T>>(op);
    }
  } else {
    switch (op) {
      case Op::Divide: return loop_of<T>([](V a, V b) { return a / b; });
      case Op::Fmod: return loop_of<T>([](V a, V b) { return math::fmod(a, b); });
      case Op::Power: return loop_of<T>([](V a, V b) { return math::pow(a, b); });
      case Op::IfNegative: return loop_of<T>([](V x, V a, V b) { return x < 0 ? a : b; });
      case Op::Round: return loop_of<T>([](V x) { return math::round(x); });
      case Op::Floor: return loop_of<T>([](V x) { return math::floor(x); });
      case Op::Ceil: return loop_of<T>([](V x) { return -math::floor(-x); });
      case Op::Sqrt: return loop_of<T>([](V x) { return math::sqrt(x); });
      case Op::Exp: return loop_of<T>([](V x) { return math::exp(x); });
      case Op::Expm1: return loop_of<T>([](V x) { return math::expm1(x); });
      case Op::Log: return loop_of<T>([](V x) { return math::log(x); });
      case Op::Sin: return loop_of<T>([](V x) { return math::sine<0>(x); });
      case Op::Cos: return loop_of<T>([](V x) { return math::sine<1>(x); });
      case Op::Tanh: return loop_of<T>([](V x) { return math::tanh(x); });
      case Op::Gelu: return loop_of<T>([](V x) { return math::gelu(x); });
      case Op::HardSigmoid: return loop_of<T>([](V x) { return hardsigmoid(x); });
      case Op::HardSwish: return loop_of<T>([](V x) { return x * hardsigmoid(x); });
      case Op::Erf: return loop_of<T>([](V x) { return math::erf(x); });
      default: return wrapping_loop<T>(op);
    }
  }
  // clang-format on
}

constexpr int real_lane(int i) { return i & ~1; }
constexpr int imaginary_lane(int i) { return i | 1; }

Loop complex_loop(Op op) {
  using V = Vec<float>;
  if (op == Op::Add) return loop_of<float, 2>([](V a, V b) { return a + b; });
  if (op == Op::Subtract) return loop_of<float, 2>([](V a, V b) { return a - b; });
  return loop_of<float, 2>([](V a, V b) {
    const V cross = shuffle<imaginary_lane>(a, a) * shuffle<partner<1>>(b, b);
    return fma(shuffle<real_lane>(a, a), b, (lane_numbers<V>() & 1) == 0 ? -cross : cross);
  });
}

template <class T>
void dequantize(void* result, const void* const* args, int64_t count) {
  const auto *zero_points = static_cast<const float*>(args[1]),
             *scales = static_cast<const float*>(args[2]);
  const T* from = static_cast<const T*>(args[0]);
  for_each_vector<kLanes<float>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    store(static_cast<float*>(result) + i,
          dequantized(load_widened(from + i, lanes), load(zero_points + i, lanes),
                      load(scales + i, lanes)),
          lanes);
  });
}

template <class T>
void quantize(void* result, const void* const* args, int64_t count) {
  const float* from[4];
  for (int n = 0; n < 4; ++n) from[n] = static_cast<const float*>(args[n]);
  for_each_vector<kLanes<float>>(count, [&](int64_t i, auto lanes) TENTACL_LAMBDA {
    const auto at = [&](int n) TENTACL_LAMBDA { return load(from[n] + i, lanes); };
    store_narrowed(static_cast<T*>(result) + i, quantized(at(0), at(1), at(2), at(3)), lanes);
  });
}

}  // namespace

Loop loop_for(const Instruction& step, DType first) {
  if (step.op == Op::Cast) return cast_loop(first, step.dtype);
  if (step.op == Op::Quantize)
    return size_of(step.dtype) == 1 ? quantize<uint8_t> : quantize<uint16_t>;
  if (step.op == Op::Dequantize) {
    return first == DType::Int8    ? dequantize<int8_t>
           : first == DType::UInt8 ? dequantize<uint8_t>
                                   : dequantize<int16_t>;
  }
  const DType dtype = step.op == Op::Bitcast  ? integer_dtype(size_of(first), false)
                      : step.op == Op::Select ? step.dtype
                                              : first;
  if (const Loop loop = lanewise_loop(step.op, dtype)) return loop;
  if (is_complex(dtype)) return complex_loop(step.op);
  return with_number_type(dtype, [&]<class T>(T) { return arithmetic_loop<T>(step.op); });
}

}  // namespace tentacl::cpu::TENTACL_ISA
