#pragma once

#include <optional>
#include <string_view>

#include "frontend/options.h"
#include "support/dim.h"
#include "support/symbol.h"

namespace sureshot::frontend {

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
/// A name that `--shape` gives sizes for one input has them for all. Each range becomes one of `symbols`,
/// unless an earlier attempt has left them there.
///
/// Refuses options that name nothing or contradict each other or the model. If dimensions stay open, the
/// message lists every flag that is missing.
std::vector<Shape> fix_input_shapes(const std::vector<DeclaredInput>& inputs, const ImportOptions& options,
                                    std::vector<Symbol>& symbols);

}  // namespace sureshot::frontend
