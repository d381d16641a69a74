#include "support/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ranges>

#include "support/error.h"
#include "support/half.h"

namespace sureshot {
namespace {

template <typename T>
std::optional<T> parse_exactly(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

template <typename T>
std::optional<T> parse_element(std::string_view text) {
  if constexpr (std::is_same_v<T, bool>) {
    if (text == "true" || text == "1") return true;
    if (text == "false" || text == "0") return false;
    return std::nullopt;
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, double>) {
    return parse_exactly<T>(text);
  } else {
    const std::optional<double> wide = parse_exactly<double>(text);
    if (!wide) return std::nullopt;
    const auto narrow = static_cast<T>(std::conditional_t<std::is_same_v<T, Bfloat>, float, double>(*wide));
    const bool overflows = std::isfinite(*wide) && std::isinf(static_cast<float>(narrow));
    return overflows ? std::nullopt : std::optional(narrow);
  }
}

template <typename T>
std::optional<std::vector<std::byte>> parse_as(std::string_view literal) {
  std::vector<std::byte> bytes;
  for (const auto text : std::views::split(literal, ',')) {
    const std::optional<T> element = parse_element<T>({text.begin(), text.end()});
    if (!element) return std::nullopt;
    bytes.resize(bytes.size() + sizeof(T));
    std::memcpy(&bytes[bytes.size() - sizeof(T)], &*element, sizeof(T));
  }
  return bytes;
}

}  // namespace

int64_t count_literal(std::string_view literal) {
  return literal.empty() ? 0 : std::ranges::count(literal, ',') + 1;
}

std::optional<std::vector<std::byte>> parse_literal(std::string_view literal, DType type) {
  switch (type) {
    case DType::Bool: return parse_as<bool>(literal);
    case DType::I8: return parse_as<int8_t>(literal);
    case DType::I16: return parse_as<int16_t>(literal);
    case DType::I32: return parse_as<int32_t>(literal);
    case DType::I64: return parse_as<int64_t>(literal);
    case DType::U8: return parse_as<uint8_t>(literal);
    case DType::U16: return parse_as<uint16_t>(literal);
    case DType::U32: return parse_as<uint32_t>(literal);
    case DType::U64: return parse_as<uint64_t>(literal);
    case DType::F16: return parse_as<Half>(literal);
    case DType::BF16: return parse_as<Bfloat>(literal);
    case DType::F32: return parse_as<float>(literal);
    case DType::F64: return parse_as<double>(literal);
  }
  bug("the type {} has no literals", name_of(type));
}

}  // namespace sureshot
