#include "frontend/input_shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

using Names = std::vector<std::string>;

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
    parts.push_back(value ? std::to_string(*value) : std::string(symbol.empty() ? "?" : symbol));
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
      bind(name, value, origin);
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
    if (dimension.value) return Sizes(*dimension.value);
    const auto binding = bindings_.find(dimension.symbol);
    return binding == bindings_.end() ? std::nullopt : std::optional(binding->second.value);
  }

 private:
  struct Binding {
    Interval value;
    std::string origin;
  };

  static void require_size(const Interval& value, const std::string& origin) {
    if (value.min < 0) refuse("{}: a dimension cannot be negative", origin);
  }

  void bind(std::string_view symbol, const Interval& value, const std::string& origin) {
    const Binding& first = bindings_.try_emplace(symbol, Binding{value, origin}).first->second;
    if (first.value == value) return;
    refuse(R"({} makes the dimension "{}" {}, but {} makes it {})", origin, symbol, to_text(value),
           first.origin, to_text(first.value));
  }

  void match(const std::vector<Dimension>& declared, const std::vector<Sizes>& given,
             const std::string& origin) {
    const auto fits = [](const Dimension& dimension, const Interval& value) {
      return !dimension.value || Sizes(*dimension.value) == value;
    };
    if (!std::ranges::equal(declared, given, fits)) {
      refuse("{} does not fit the shape that the model declares, {}", origin, describe(declared));
    }
    for (size_t axis = 0; axis < given.size(); ++axis) {
      const auto& [value, symbol] = declared[axis];
      if (!value && !symbol.empty()) bind(symbol, given[axis], origin);
    }
  }

  std::map<std::string_view, Binding> bindings_;
};

/// The input's shape. If that is still open, nothing; the flags that would fix it join `missing`.
std::optional<std::vector<Sizes>> shape_of(const DeclaredInput& input, const Bindings& symbols,
                                           Names& missing) {
  if (!input.shape) {
    missing.push_back(flag("--shape", input.name, "NxNx..."));
    return std::nullopt;
  }
  std::vector<Sizes> shape;
  Names pattern;
  std::vector<std::string_view> open;
  for (const Dimension& dimension : *input.shape) {
    const std::optional<Interval> value = symbols.value_of(dimension);
    if (!value) open.push_back(dimension.symbol);
    shape.emplace_back(value.value_or(Interval()));
    pattern.push_back(value ? to_text(*value) : "N");
  }
  if (open.empty()) return shape;

  if (std::ranges::any_of(open, &std::string_view::empty)) {
    missing.push_back(flag("--shape", input.name, fmt::format("{}", fmt::join(pattern, "x"))));
  } else {
    for (const std::string_view symbol : open) add_once(missing, flag("--dim", symbol, "N"));
  }
  return std::nullopt;
}

/// A range on an axis without a name gets one from its input and position.
Shape with_symbols(const DeclaredInput& input, const std::vector<Sizes>& sizes,
                   std::vector<Symbol>& symbols) {
  Shape shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].min == sizes[axis].max) {
      shape.emplace_back(sizes[axis].min);
      continue;
    }
    std::string name(input.shape ? (*input.shape)[axis].symbol : "");
    if (name.empty()) name = fmt::format("{}[{}]", input.name, axis);
    const auto index = std::ranges::find(symbols, name, &Symbol::name) - symbols.begin();
    if (index == std::ssize(symbols)) symbols.push_back({name, sizes[axis]});
    shape.push_back(dim_of(symbols, static_cast<int>(index)));
  }
  return shape;
}

}  // namespace

std::vector<Shape> fix_input_shapes(const std::vector<DeclaredInput>& inputs, const ImportOptions& options,
                                    std::vector<Symbol>& symbols) {
  const Bindings bindings(inputs, options);
  std::vector<Shape> shapes;
  Names missing;
  std::string open_inputs;
  for (const DeclaredInput& input : inputs) {
    if (const auto given = options.shapes.find(input.name); given != options.shapes.end()) {
      shapes.push_back(with_symbols(input, given->second, symbols));
    } else if (const auto sizes = shape_of(input, bindings, missing)) {
      shapes.push_back(with_symbols(input, *sizes, symbols));
    } else {
      open_inputs +=
          fmt::format("\n  \"{}\" is {}", input.name, input.shape ? describe(*input.shape) : "of any rank");
    }
  }
  if (missing.empty()) return shapes;
  refuse("the inputs have open dimensions; add {}, with a size for each N, or a range such as 1..16{}",
         fmt::join(missing, " "), open_inputs);
}

}  // namespace sureshot::frontend
