// An operator's keyword parameters. A call writes them as a flat string of words, which is cheap
// and doubles as part of the cache key; they are parsed only when a plan is built.
#pragma once

#include <cstring>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/dtype.h"
#include "core/inline_vector.h"

namespace tentacl {

// A call's parameters and layouts, as they are hashed and compared.
using KeyWords = InlineVector<uint64_t, 128>;

// Holds a name (as text), then its value, and so on. A list is followed by its items.
class AttrWriter {
 public:
  enum Tag : uint64_t { kInteger, kReal, kText, kDType, kList };

  void integer(int64_t value) { put(kInteger, &value, sizeof value); }
  void real(double value) { put(kReal, &value, sizeof value); }
  void text(const char* data, size_t size) { put(kText, data, size); }
  void dtype(DType value) { header(kDType, size_t(value)); }
  void list(size_t size) { header(kList, size); }

  KeyWords words;

 private:
  void header(Tag tag, size_t value) { words.push_back(value << 8 | tag); }
  void put(Tag tag, const void* data, size_t size) {
    header(tag, size);
    if (size == 0) return;
    const size_t count = (size + 7) / 8;
    uint64_t* payload = words.extend(count);
    payload[count - 1] = 0;
    std::memcpy(payload, data, size);
  }
};

struct Attr {
  using List = std::vector<Attr>;
  std::variant<int64_t, double, std::string, DType, List> value;

  template <class T>
  const T* get() const {
    return std::get_if<T>(&value);
  }
};

std::ostream& operator<<(std::ostream& stream, const Attr& attr);

// Each parameter is taken once; any that remain were not meant for this operator.
class Attrs {
 public:
  Attrs() = default;
  explicit Attrs(std::span<const uint64_t> words);

  void add(std::string name, Attr value) { items_.emplace_back(std::move(name), std::move(value)); }
  std::optional<Attr> take(std::string_view name);
  int64_t integer(std::string_view name, int64_t fallback);
  double real(std::string_view name, double fallback);
  bool flag(std::string_view name, bool fallback) { return integer(name, fallback) != 0; }
  // One number stands for a list of one.
  std::optional<std::vector<int64_t>> integers(std::string_view name);
  std::optional<std::vector<double>> reals(std::string_view name);
  std::optional<DType> dtype(std::string_view name);
  // The position of the value among `choices`; the first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices);
  bool has(std::string_view name) const;
  // Whether `axis` is None, which an operator that does not ask then refuses. `fallback` is for
  // none given.
  bool axis_is_none(bool fallback) { return flag("axis=None", fallback && !has("axis")); }
  void refuse_rest() const;

 private:
  std::vector<std::pair<std::string, Attr>> items_;
};

}  // namespace tentacl
