#include "ops/attrs.h"

#include <algorithm>
#include <bit>

#include "core/error.h"

namespace tentacl {
namespace {

Attr read(const uint64_t*& cursor) {
  const uint64_t header = *cursor++, size = header >> 8;
  switch (AttrWriter::Tag(header & 0xff)) {
    case AttrWriter::kInteger:
      return {int64_t(*cursor++)};
    case AttrWriter::kReal:
      return {std::bit_cast<double>(*cursor++)};
    case AttrWriter::kDType:
      return {DType(size)};
    case AttrWriter::kText: {
      const char* data = reinterpret_cast<const char*>(cursor);
      cursor += (size + 7) / 8;
      return {std::string(data, size)};
    }
    case AttrWriter::kList:
      break;
  }
  Attr::List items;
  while (items.size() < size) items.push_back(read(cursor));
  return {std::move(items)};
}

template <class T>
T expect(std::string_view name, const Attr& attr, const char* what) {
  if constexpr (std::is_same_v<T, double>) {
    if (attr.get<int64_t>()) return *attr.get<int64_t>();
  }
  if (!attr.get<T>()) fail(ErrorKind::Type, name, " is ", attr, ", but must be ", what);
  return *attr.get<T>();
}

template <class T>
std::optional<std::vector<T>> expect_list(std::string_view name, const std::optional<Attr>& attr,
                                          const char* what) {
  if (!attr) return std::nullopt;
  std::vector<T> values;
  for (const Attr& item : attr->get<Attr::List>() ? *attr->get<Attr::List>() : Attr::List{*attr}) {
    values.push_back(expect<T>(name, item, what));
  }
  return values;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Attr& attr) {
  if (auto* items = attr.get<Attr::List>()) return stream << "(" << join(*items) << ")";
  if (auto* value = attr.get<std::string>()) return stream << '"' << *value << '"';
  if (auto* value = attr.get<DType>()) return stream << *value;
  if (auto* value = attr.get<int64_t>()) return stream << *value;
  const std::string real = text(*attr.get<double>());
  return stream << real << (real.find_first_not_of("-0123456789") == real.npos ? ".0" : "");
}

Attrs::Attrs(std::span<const uint64_t> words) {
  for (const uint64_t* cursor = words.data(); cursor != words.data() + words.size();) {
    std::string name = std::get<std::string>(read(cursor).value);
    add(std::move(name), read(cursor));
  }
}

std::optional<Attr> Attrs::take(std::string_view name) {
  const auto found =
      std::find_if(items_.begin(), items_.end(), [&](auto& item) { return item.first == name; });
  if (found == items_.end()) return std::nullopt;
  Attr value = std::move(found->second);
  items_.erase(found);
  return value;
}

int64_t Attrs::integer(std::string_view name, int64_t fallback) {
  const auto attr = take(name);
  return attr ? expect<int64_t>(name, *attr, "an integer") : fallback;
}

double Attrs::real(std::string_view name, double fallback) {
  const auto attr = take(name);
  return attr ? expect<double>(name, *attr, "a number") : fallback;
}

std::optional<std::vector<int64_t>> Attrs::integers(std::string_view name) {
  return expect_list<int64_t>(name, take(name), "an integer");
}

std::optional<std::vector<double>> Attrs::reals(std::string_view name) {
  return expect_list<double>(name, take(name), "a number");
}

bool Attrs::has(std::string_view name) const {
  return std::any_of(items_.begin(), items_.end(), [&](auto& item) { return item.first == name; });
}

std::optional<DType> Attrs::dtype(std::string_view name) {
  const auto attr = take(name);
  if (!attr) return std::nullopt;
  return expect<DType>(name, *attr, "a dtype");
}

int Attrs::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto attr = take(name);
  if (!attr) return 0;
  const std::string* value = attr->get<std::string>();
  const auto found = value ? std::find(choices.begin(), choices.end(), *value) : choices.end();
  require(found != choices.end(), name, " is ", *attr, ", but must be one of \"",
          join(choices, "\", \""), "\"");
  return int(found - choices.begin());
}

void Attrs::refuse_rest() const {
  if (!items_.empty()) fail(ErrorKind::Type, "unexpected parameter \"", items_[0].first, "\"");
}

}  // namespace tentacl
