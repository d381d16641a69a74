#include "frontend/input_shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/options.h"
#include "support/error.h"
#include "support/literal.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

using Names = std::vector<std::string>;

/// `--dim` takes it as any other name, but it says nothing of which axes belong together.
constexpr std::string_view kUnknown = "?";

bool is_named(const Dimension& dimension) {
  return !dimension.symbol.empty() && dimension.symbol != kUnknown;
}

std::string name_of_axis(const DeclaredInput& input, size_t axis) {
  if (input.shape && is_named((*input.shape)[axis])) return std::string((*input.shape)[axis].symbol);
  return fmt::format("{}[{}]", input.name, axis);
}

void add_once(Names& names, std::string name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
}

std::string flag(std::string_view option, std::string_view name, std::string_view value) {
  return shell_flag(option, fmt::format("{}={}", name, value));
}

std::string to_text(const Interval& sizes) {
  return sizes.min == sizes.max ? std::to_string(sizes.min) : fmt::format("{}..{}", sizes.min, sizes.max);
}

std::string describe(const std::vector<Dimension>& shape) {
  Names parts;
  for (const auto& [value, symbol] : shape) {
    parts.push_back(value ? std::to_string(*value) : std::string(symbol.empty() ? kUnknown : symbol));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void require_listed(const std::string& flag, const std::string& name, std::string_view kind,
                    const Names& names) {
  if (std::ranges::find(names, name) != names.end()) return;
  const std::string known = names.empty() ? "none" : fmt::format(R"("{}")", fmt::join(names, R"(", ")"));
  refuse(R"({}: the model has no {} "{}"; it has {})", flag, kind, name, known);
}

/// The values that the options give to the symbols of a model's inputs.
class Bindings {
 public:
  Bindings(const std::vector<DeclaredInput>& inputs, const ImportOptions& options) {
    Names input_names;
    Names symbol_names;
    for (const DeclaredInput& input : inputs) {
      input_names.emplace_back(input.name);
      if (!input.shape) continue;
      for (size_t axis = 0; axis < input.shape->size(); ++axis) {
        const auto& [value, symbol] = (*input.shape)[axis];
        if (!value && !symbol.empty()) add_once(symbol_names, std::string(symbol));
        if (!value) add_once(symbol_names, name_of_axis(input, axis));
      }
    }
    for (const auto& [name, value] : options.dims) {
      const std::string origin = flag("--dim", name, to_text(value));
      require_listed(origin, name, "open dimension", symbol_names);
      require_size(value, origin);
      by_dim_.emplace(name, value);
    }
    for (const auto& [name, literal] : options.values)
      require_listed(flag("--value", name, literal), name, "input", input_names);
    for (const auto& [name, shape] : options.shapes) {
      Names sizes(shape.size());
      std::ranges::transform(shape, sizes.begin(), to_text);
      const std::string origin = flag("--shape", name, fmt::format("{}", fmt::join(sizes, "x")));
      require_listed(origin, name, "input", input_names);
      for (const Interval& value : shape) require_size(value, origin);
      const DeclaredInput& input = *std::ranges::find(inputs, name, &DeclaredInput::name);
      if (input.shape) match(input, shape, origin);
    }
  }

  /// Nothing if the axis stays open.
  std::optional<Interval> value_of(const DeclaredInput& input, size_t axis) const {
    const Dimension& dimension = input.shape.value()[axis];
    if (dimension.value) return Interval{*dimension.value, *dimension.value};
    if (const auto given = find_dim(input, axis); given != by_dim_.end()) return given->second;
    const auto seen = by_shapes_.find(dimension.symbol);
    if (seen == by_shapes_.end() || seen->second.size() > 1) return std::nullopt;
    return *seen->second.begin();
  }

 private:
  using Dims = std::map<std::string_view, Interval>;

  static void require_size(const Interval& value, const std::string& origin) {
    if (value.min < 0) refuse("{}: a dimension cannot be negative", origin);
  }

  Dims::const_iterator find_dim(const DeclaredInput& input, size_t axis) const {
    const auto own = by_dim_.find(name_of_axis(input, axis));
    return own != by_dim_.end() ? own : by_dim_.find(input.shape.value()[axis].symbol);
  }

  void bind(const DeclaredInput& input, size_t axis, const Interval& value, const std::string& origin) {
    const Dimension& dimension = input.shape.value()[axis];
    if (is_named(dimension)) by_shapes_[dimension.symbol].insert(value);
    const auto given = find_dim(input, axis);
    if (given == by_dim_.end() || given->second == value) return;
    refuse(R"({} makes the dimension "{}" {}, but {} makes it {})", origin, given->first, to_text(value),
           flag("--dim", given->first, to_text(given->second)), to_text(given->second));
  }

  void match(const DeclaredInput& input, const std::vector<Interval>& given, const std::string& origin) {
    const std::vector<Dimension>& declared = input.shape.value();
    const auto fits = [](const Dimension& dimension, const Interval& value) {
      return !dimension.value || Interval{*dimension.value, *dimension.value} == value;
    };
    if (!std::ranges::equal(declared, given, fits)) {
      refuse("{} does not fit the shape that the model declares, {}", origin, describe(declared));
    }
    for (size_t axis = 0; axis < given.size(); ++axis) {
      if (!declared[axis].value) bind(input, axis, given[axis], origin);
    }
  }

  Dims by_dim_;
  std::map<std::string_view, std::set<Interval>> by_shapes_;
};

/// The size or the range of each axis, or nothing for one that stays open.
using Sizes = std::vector<std::optional<Interval>>;

bool is_one_size(const std::optional<Interval>& size) { return size && size->min == size->max; }

/// The axes of a built-in input that are not fixed take what its numbers leave.
void fit_to_value(Sizes& sizes, const std::string& name, const std::string& literal) {
  int64_t rest = count_literal(literal);
  for (const std::optional<Interval>& size : sizes)
    rest /= is_one_size(size) ? std::max<int64_t>(size.value().min, 1) : 1;
  if (rest != 1 && std::ssize(sizes) - std::ranges::count_if(sizes, is_one_size) > 1)
    refuse("{}: the input has several open axes; give its shape too, with --shape",
           flag("--value", name, literal));
  for (std::optional<Interval>& size : sizes) {
    if (!is_one_size(size)) size = Interval{rest, rest};
  }
}

std::optional<Sizes> sizes_of(const DeclaredInput& input, const Bindings& bindings,
                              const ImportOptions& options) {
  Sizes sizes;
  const auto value = options.values.find(input.name);
  if (const auto given = options.shapes.find(input.name); given != options.shapes.end()) {
    sizes.assign(given->second.begin(), given->second.end());
  } else if (input.shape) {
    for (size_t axis = 0; axis < input.shape->size(); ++axis) sizes.push_back(bindings.value_of(input, axis));
  } else if (value != options.values.end()) {
    sizes.resize(count_literal(value->second) == 1 ? 0 : 1);
  } else {
    return std::nullopt;
  }
  if (value != options.values.end()) fit_to_value(sizes, input.name, value->second);
  return sizes;
}

}  // namespace

std::vector<std::optional<Shape>> fix_input_shapes(const std::vector<DeclaredInput>& inputs,
                                                   const ImportOptions& options, OpenAxes& axes) {
  const Bindings bindings(inputs, options);
  std::vector<std::optional<Shape>> shapes;
  std::vector<OpenAxis> open;
  for (const DeclaredInput& input : inputs) {
    const std::optional<Sizes> sizes = sizes_of(input, bindings, options);
    Shape shape;
    for (const std::optional<Interval>& size : sizes.value_or(Sizes())) {
      const size_t axis = shape.size();
      shape.emplace_back(size.value_or(Interval()).min);
      if (is_one_size(size)) continue;
      open.push_back({name_of_axis(input, axis), input.shape && is_named((*input.shape)[axis]), size,
                      shapes.size(), axis, sizes.value().size()});
    }
    shapes.push_back(sizes ? std::optional(shape) : std::nullopt);
  }
  const Shape& symbols = axes.declare(open);
  for (size_t i = 0; i < open.size(); ++i) shapes[open[i].input].value()[open[i].position] = symbols[i];
  return shapes;
}

std::string ask_for_shapes(const std::vector<std::string>& inputs) {
  Names flags;
  for (const std::string& name : inputs) flags.push_back(flag("--shape", name, "NxNx..."));
  return fmt::format(
      "the model does not say how many axes {}; add {}, with a size for each N, or a range such as 1..16",
      inputs.size() == 1 ? "an input has" : "some inputs have", fmt::join(flags, " "));
}

}  // namespace sureshot::frontend
