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
};

// In the order of NumPy's "same_kind" casting: a value may be stored in any later kind.
enum class Kind : uint8_t { Bool, Unsigned, Signed, Float };

struct DTypeTraits {
  const char* name;
  Kind kind;
  int size;
};

inline constexpr DTypeTraits kDTypes[] = {
    {"bool", Kind::Bool, 1},       {"int8", Kind::Signed, 1},     {"uint8", Kind::Unsigned, 1},
    {"int16", Kind::Signed, 2},    {"uint16", Kind::Unsigned, 2}, {"int32", Kind::Signed, 4},
    {"uint32", Kind::Unsigned, 4}, {"int64", Kind::Signed, 8},    {"uint64", Kind::Unsigned, 8},
    {"float16", Kind::Float, 2},   {"float32", Kind::Float, 4},   {"float64", Kind::Float, 8},
};
inline constexpr int kDTypeCount = std::size(kDTypes);

constexpr const char* name_of(DType dtype) { return kDTypes[int(dtype)].name; }
constexpr Kind kind_of(DType dtype) { return kDTypes[int(dtype)].kind; }
constexpr int size_of(DType dtype) { return kDTypes[int(dtype)].size; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == Kind::Float; }

inline std::ostream& operator<<(std::ostream& stream, DType dtype) {
  return stream << name_of(dtype);
}

}  // namespace tentacl
