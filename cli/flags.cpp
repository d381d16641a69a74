#include "cli/flags.h"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "support/literal.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) return std::nullopt;
  return value;
}

std::optional<Interval> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> min = parse_size(text.substr(0, dots));
  const std::optional<int64_t> max = dots == std::string_view::npos ? min : parse_size(text.substr(dots + 2));
  if (!min || !max || *min > *max) return std::nullopt;
  return Interval{*min, *max};
}

std::optional<std::vector<Interval>> parse_shape(std::string_view text) {
  std::vector<Interval> shape;
  if (text.empty()) return shape;
  while (true) {
    const size_t cross = text.find('x');
    const std::optional<Interval> extent = parse_range(text.substr(0, cross));
    if (!extent) return std::nullopt;
    shape.push_back(*extent);
    if (cross == std::string_view::npos) return shape;
    text.remove_prefix(cross + 1);
  }
}

/// Whether the numbers suit the input is for the compiler to say.
std::optional<std::string> parse_numbers(std::string_view text) {
  const bool is_literal = parse_literal(text, DType::F64) || parse_literal(text, DType::Bool);
  return is_literal ? std::optional(std::string(text)) : std::nullopt;
}

std::optional<std::string> parse_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}

template <typename Value>
void add_named(std::map<std::string, Value>& values, std::string_view argument,
               std::optional<Value> (*parse)(std::string_view), std::string_view flag,
               std::string_view form) {
  const size_t equals = argument.rfind('=');
  const bool has_name = equals != std::string_view::npos && equals > 0;
  const std::optional<Value> value = has_name ? parse(argument.substr(equals + 1)) : std::nullopt;
  if (!value) throw UsageError(fmt::format("{}: expected {}, not {}", flag, form, in_quotes(argument)));
  const std::string_view name = argument.substr(0, equals);
  if (!values.emplace(name, *value).second) {
    throw UsageError(fmt::format("{}: {} is given twice", flag, in_quotes(name)));
  }
}

}  // namespace

void add_shape(CompileOptions& options, const std::string& argument) {
  add_named(options.shapes, argument, parse_shape, "--shape",
            "the form NAME=1x3x224x224 or NAME=1..8x3x224x224");
}

void add_value(CompileOptions& options, const std::string& argument) {
  add_named(options.values, argument, parse_numbers, "--value", "the form NAME=16000 or NAME=0.5,1,2");
}

void add_state(CompileOptions& options, const std::string& argument) {
  add_named(options.state, argument, parse_name, "--state", "the form OUTPUT=INPUT or present.*=past.*");
}

void add_size(std::map<std::string, int64_t>& sizes, const std::string& argument) {
  add_named(sizes, argument, parse_size, "--dim", "the form NAME=128");
}

void add_dim(CompileOptions& options, const std::string& argument) {
  add_named(options.dims, argument, parse_range, "--dim", "the form NAME=128 or NAME=1..512");
}

}  // namespace sureshot::cli
