#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "support/error.h"

namespace sureshot::frontend {

/// A node's attributes, each of which has a `name` and a variant `value`. It notes which are read, so that
/// one that a converter does not know of is an error rather than a wrong number.
template <typename Attribute>
class Attributes {
 public:
  explicit Attributes(std::span<const Attribute> all) : all_(all), was_read_(all.size()) {}

  template <typename T>
  std::optional<T> find(std::string_view name) {
    const Attribute* attribute = take(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(&attribute->value)) return *value;
    refuse(R"(the attribute "{}" has the wrong type)", name);
  }

  template <typename T>
  T required(std::string_view name) {
    if (const std::optional<T> value = find<T>(name)) return *value;
    refuse(R"(the attribute "{}" is missing)", name);
  }

  int64_t integer(std::string_view name, int64_t otherwise) {
    return find<int64_t>(name).value_or(otherwise);
  }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, float otherwise) { return find<float>(name).value_or(otherwise); }

  /// A list of `size` integers. One that is missing or empty is all `otherwise`.
  std::vector<int64_t> list(std::string_view name, size_t size, int64_t otherwise) {
    auto values = find<std::vector<int64_t>>(name).value_or(std::vector<int64_t>());
    if (values.empty()) values.assign(size, otherwise);
    if (values.size() != size) refuse(R"("{}" must have {} values, but has {})", name, size, values.size());
    return values;
  }

  /// What a string attribute stands for. The first option is the default.
  template <typename T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string_view chosen = find<std::string_view>(name).value_or(options.begin()->first);
    for (const auto& [text, meaning] : options) {
      if (text == chosen) return meaning;
    }
    refuse(R"({} = "{}" is not supported)", name, chosen);
  }

  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) take(name);
  }

  std::optional<std::string_view> first_unread() const {
    const auto unread = std::ranges::find(was_read_, false) - was_read_.begin();
    return unread < all_.size() ? std::optional(all_[unread].name) : std::nullopt;
  }

 private:
  const Attribute* take(std::string_view name) {
    const auto found = std::ranges::find(all_, name, &Attribute::name);
    if (found == all_.end()) return nullptr;
    was_read_[found - all_.begin()] = true;
    return &*found;
  }

  std::span<const Attribute> all_;
  std::vector<bool> was_read_;
};

}  // namespace sureshot::frontend
