#include "frontend/input_shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/options.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

using Names = std::vector<std::string>;

/// `--dim` takes it as any other name, but it says nothing of which axes belong together.
constexpr std::string_view kUnknown = "?";

bool is_named(const Dimension& dimension) {
  return !dimension.symbol.empty() && dimension.symbol != kUnknown;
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
      for (const auto& [value, symbol] : *input.shape) {
        if (!value && !symbol.empty()) add_once(symbol_names, std::string(symbol));
      }
    }
    for (const auto& [name, value] : options.dims) {
      const std::string origin = flag("--dim", name, to_text(value));
      require_listed(origin, name, "open dimension", symbol_names);
      require_size(value, origin);
      by_dim_.emplace(name, value);
    }
    for (const auto& [name, shape] : options.shapes) {
      Names sizes(shape.size());
      std::ranges::transform(shape, sizes.begin(), to_text);
      const std::string origin = flag("--shape", name, fmt::format("{}", fmt::join(sizes, "x")));
      require_listed(origin, name, "input", input_names);
      for (const Interval& value : shape) require_size(value, origin);
      const DeclaredInput& input = *std::ranges::find(inputs, name, &DeclaredInput::name);
      if (input.shape) match(*input.shape, shape, origin);
    }
  }

  std::optional<Interval> value_of(const Dimension& dimension) const {
    if (dimension.value) return Interval{*dimension.value, *dimension.value};
    if (const auto given = by_dim_.find(dimension.symbol); given != by_dim_.end()) return given->second;
    const auto seen = by_shapes_.find(dimension.symbol);
    if (seen == by_shapes_.end() || seen->second.size() > 1) return std::nullopt;
    return *seen->second.begin();
  }

  /// Whether `--dim` can set it without contradicting a `--shape` or hiding which axis is meant.
  bool suits_dim(const Dimension& dimension) const {
    return is_named(dimension) && !by_shapes_.contains(dimension.symbol);
  }

 private:
  static void require_size(const Interval& value, const std::string& origin) {
    if (value.min < 0) refuse("{}: a dimension cannot be negative", origin);
  }

  void bind(const Dimension& dimension, const Interval& value, const std::string& origin) {
    if (is_named(dimension)) by_shapes_[dimension.symbol].insert(value);
    const auto given = by_dim_.find(dimension.symbol);
    if (given == by_dim_.end() || given->second == value) return;
    refuse(R"({} makes the dimension "{}" {}, but {} makes it {})", origin, dimension.symbol, to_text(value),
           flag("--dim", dimension.symbol, to_text(given->second)), to_text(given->second));
  }

  void match(const std::vector<Dimension>& declared, const std::vector<Interval>& given,
             const std::string& origin) {
    const auto fits = [](const Dimension& dimension, const Interval& value) {
      return !dimension.value || Interval{*dimension.value, *dimension.value} == value;
    };
    if (!std::ranges::equal(declared, given, fits)) {
      refuse("{} does not fit the shape that the model declares, {}", origin, describe(declared));
    }
    for (size_t axis = 0; axis < given.size(); ++axis) {
      if (!declared[axis].value) bind(declared[axis], given[axis], origin);
    }
  }

  std::map<std::string_view, Interval> by_dim_;
  std::map<std::string_view, std::set<Interval>> by_shapes_;
};

/// The input's shape. If that is still open, nothing; the flags that would fix it join `missing`.
std::optional<std::vector<Interval>> shape_of(const DeclaredInput& input, const Bindings& symbols,
                                              Names& missing) {
  if (!input.shape) {
    missing.push_back(flag("--shape", input.name, "NxNx..."));
    return std::nullopt;
  }
  std::vector<Interval> shape;
  Names pattern;
  std::vector<Dimension> open;
  for (const Dimension& dimension : *input.shape) {
    const std::optional<Interval> value = symbols.value_of(dimension);
    if (!value) open.push_back(dimension);
    shape.emplace_back(value.value_or(Interval()));
    pattern.push_back(value ? to_text(*value) : "N");
  }
  if (open.empty()) return shape;

  // One input's axes of one name, such as [None, 3, None, None], are seldom meant to be equal.
  const auto suits_dim = [&](const Dimension& dimension) {
    return symbols.suits_dim(dimension) &&
           std::ranges::count(open, dimension.symbol, &Dimension::symbol) == 1;
  };
  if (std::ranges::all_of(open, suits_dim)) {
    for (const Dimension& dimension : open) add_once(missing, flag("--dim", dimension.symbol, "N"));
  } else {
    missing.push_back(flag("--shape", input.name, fmt::format("{}", fmt::join(pattern, "x"))));
  }
  return std::nullopt;
}

/// A range on an axis without a name gets one from its input and position.
std::vector<Shape> with_symbols(const std::vector<DeclaredInput>& inputs,
                                const std::vector<std::vector<Interval>>& sizes, OpenAxes& axes) {
  std::vector<OpenAxis> open;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [input, declared] = inputs[i];
    for (size_t axis = 0; axis < sizes[i].size(); ++axis) {
      if (sizes[i][axis].min == sizes[i][axis].max) continue;
      const Dimension dimension = declared ? (*declared)[axis] : Dimension();
      open.push_back(
          {is_named(dimension) ? std::string(dimension.symbol) : fmt::format("{}[{}]", input, axis),
           sizes[i][axis], axis});
    }
  }
  const Shape symbols = axes.declare(open);
  auto next = symbols.begin();
  std::vector<Shape> shapes;
  for (const std::vector<Interval>& ranges : sizes) {
    Shape& shape = shapes.emplace_back();
    for (const Interval& range : ranges) shape.push_back(range.min == range.max ? Dim(range.min) : *next++);
  }
  return shapes;
}

}  // namespace

std::vector<Shape> fix_input_shapes(const std::vector<DeclaredInput>& inputs, const ImportOptions& options,
                                    OpenAxes& axes) {
  const Bindings bindings(inputs, options);
  std::vector<std::vector<Interval>> shapes;
  Names missing;
  std::string open_inputs;
  for (const DeclaredInput& input : inputs) {
    if (const auto given = options.shapes.find(input.name); given != options.shapes.end()) {
      shapes.push_back(given->second);
    } else if (const auto sizes = shape_of(input, bindings, missing)) {
      shapes.push_back(*sizes);
    } else {
      open_inputs +=
          fmt::format("\n  \"{}\" is {}", input.name, input.shape ? describe(*input.shape) : "of any rank");
    }
  }
  if (missing.empty()) return with_symbols(inputs, shapes, axes);
  refuse("the inputs have open dimensions; add {}, with a size for each N, or a range such as 1..16{}",
         fmt::join(missing, " "), open_inputs);
}

}  // namespace sureshot::frontend
