#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/open_axes.h"
#include "support/dim.h"

namespace sureshot::frontend {

struct ImportOptions;

/// A size, or else a symbol, which may be empty.
struct Dimension {
  std::optional<int64_t> value;
  std::string_view symbol;
};

struct DeclaredInput {
  std::string name;
  std::optional<std::vector<Dimension>> shape;
};

/// The shape of each input: what the model declares, with its open dimensions given by `--shape` and `--dim`.
/// `--dim` sets all axes of a name, and takes `x[0]` for an axis that has none. An input without `--shape`
/// takes a name's sizes from those with one, if they agree. Each axis that is left open, or has a range, is
/// declared in `axes`, which gives it a symbol.
///
/// An input with a `--value` has no symbols, and is a scalar or a list if its rank is unknown.
///
/// Any other input of unknown rank needs a `--shape`, and has nothing here without one.
///
/// Refuses options that name nothing or contradict the model, and a `--shape` that contradicts a `--dim`.
std::vector<std::optional<Shape>> fix_input_shapes(const std::vector<DeclaredInput>& inputs,
                                                   const ImportOptions& options, OpenAxes& axes);

/// The refusal of inputs that have no shape.
std::string ask_for_shapes(const std::vector<std::string>& inputs);

}  // namespace sureshot::frontend
