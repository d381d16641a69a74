#include "options/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "support/error.h"
#include "support/json.h"

namespace sureshot {

using nlohmann::json;

// The library finds these by their arguments, so they cannot be in an unnamed namespace.
static void to_json(json& written, const Interval& range) { written = {range.min, range.max}; }
static void from_json(const json& written, Interval& range) {
  range = {written.at(0), written.at(1)};
  if (written.size() != 2 || range.min < 0 || range.min > range.max)
    refuse("{} is not a range of sizes", written.dump());
}
static void to_json(json& written, Goal goal) { written = kGoals.at(static_cast<size_t>(goal)); }
static void from_json(const json& written, Goal& goal) { goal = goal_named(written.get<std::string>()); }

namespace {

struct AnyValue {
  template <typename T>
  operator T() const;
};

/// The most values from which the options can be initialised.
template <typename... Values>
constexpr size_t count_fields() {
  if constexpr (requires { CompileOptions{Values()..., AnyValue()}; }) {
    return count_fields<Values..., AnyValue>();
  } else {
    return sizeof...(Values);
  }
}

static_assert(count_fields() == std::tuple_size_v<decltype(kOptionFields)>,
              "kOptionFields must list every field of CompileOptions");

void for_each_field(const auto& visit) {
  std::apply([&](const auto&... field) { (visit(field.first, field.second), ...); }, kOptionFields);
}

/// The place of a flag's value among those that it takes.
size_t choose(std::string_view flag, std::span<const std::string_view> choices, std::string_view value) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) {
    refuse("{} takes {} or {}, not {:?}", flag, fmt::join(choices.first(choices.size() - 1), ", "),
           choices.back(), value);
  }
  return found - choices.begin();
}

std::string latin1_to_utf8(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
    text += static_cast<char>(byte & (byte >= 0x80 ? 0xbf : 0x7f));
  }
  return text;
}

/// The parser has seen to it that the text is UTF-8.
std::string utf8_to_latin1(const std::string& text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const unsigned char lead = text[i];
    if (lead > 0xc3) refuse("options: each character of {:?} must stand for one byte", text);
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (text[++i] & 0x3f));
  }
  return bytes;
}

/// Converts every string, and every key.
json with_strings(const json& value, std::string (*convert)(const std::string&)) {
  if (value.is_string()) return convert(value);
  if (!value.is_structured()) return value;
  json result(value.type());
  for (const auto& [key, part] : value.items())
    (value.is_array() ? result.emplace_back() : result[convert(key)]) = with_strings(part, convert);
  return result;
}

}  // namespace

Goal goal_named(std::string_view name) { return static_cast<Goal>(choose("--optimize", kGoals, name)); }

std::string to_json_text(const CompileOptions& options) {
  json fields;
  for_each_field([&](const char* name, auto member) { fields[name] = options.*member; });
  return with_strings(fields, latin1_to_utf8).dump(-1, ' ', true);
}

CompileOptions parse_options(std::string_view text) {
  json fields = with_strings(parse_json(std::as_bytes(std::span(text))), utf8_to_latin1);
  CompileOptions options;
  for_each_field([&](const char* name, auto member) {
    if (!fields.contains(name)) return;
    try {
      fields[name].get_to(options.*member);
    } catch (const json::exception& error) {
      refuse("the option {} has a value of the wrong kind: {}", name, error.what());
    }
    fields.erase(name);
  });
  if (!fields.empty()) refuse("there is no option {:?}", fields.begin().key());
  choose("--precision", kPrecisions, options.precision);
  return options;
}

}  // namespace sureshot
