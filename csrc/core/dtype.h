#pragma once

#include <cstdint>
#include <iterator>
#include <ostream>

namespace tentacl {

enum class DType : uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  Float32,
  Float64,
  BFloat16,
  Complex64,
  Complex128,  // Only stored and copied: it is what rfft gives for float64.
};

// In the order of NumPy's "same_kind" casting: a value may be stored in any later kind.
enum class Kind : uint8_t { Bool, Unsigned, Signed, Float, Complex };

struct DTypeTraits {
  const char* name;
  Kind kind;
  int size;
};

inline constexpr DTypeTraits kDTypes[] = {
    {"bool", Kind::Bool, 1},           {"int8", Kind::Signed, 1},
    {"uint8", Kind::Unsigned, 1},      {"int16", Kind::Signed, 2},
    {"uint16", Kind::Unsigned, 2},     {"int32", Kind::Signed, 4},
    {"uint32", Kind::Unsigned, 4},     {"int64", Kind::Signed, 8},
    {"uint64", Kind::Unsigned, 8},     {"float16", Kind::Float, 2},
    {"float32", Kind::Float, 4},       {"float64", Kind::Float, 8},
    {"bfloat16", Kind::Float, 2},      {"complex64", Kind::Complex, 8},
    {"complex128", Kind::Complex, 16},
};
inline constexpr int kDTypeCount = std::size(kDTypes);

constexpr const char* name_of(DType dtype) { return kDTypes[int(dtype)].name; }
constexpr Kind kind_of(DType dtype) { return kDTypes[int(dtype)].kind; }
constexpr int size_of(DType dtype) { return kDTypes[int(dtype)].size; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == Kind::Float; }
constexpr bool is_half(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == Kind::Complex; }
constexpr bool is_signed(DType dtype) { return kind_of(dtype) == Kind::Signed; }
constexpr bool is_integer(DType dtype) {
  return is_signed(dtype) || kind_of(dtype) == Kind::Unsigned;
}

constexpr DType integer_dtype(int size, bool has_sign) {
  return DType(int(DType::Int8) + 2 * __builtin_ctz(size) + !has_sign);
}
// Of an integer dtype, as 64 bits of two's complement.
constexpr uint64_t max_bits(DType dtype) {
  return ~uint64_t(0) >> (64 - 8 * size_of(dtype) + is_signed(dtype));
}
constexpr uint64_t min_bits(DType dtype) { return is_signed(dtype) ? ~max_bits(dtype) : 0; }

inline std::ostream& operator<<(std::ostream& stream, DType dtype) {
  return stream << name_of(dtype);
}

}  // namespace tentacl
