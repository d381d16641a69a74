#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "frontend/open_axes.h"
#include "frontend/typed.h"

namespace sureshot::frontend {

using OptionalOperands = std::vector<std::optional<Typed>>;

/// Converts one node. If it needs namesakes equal, they are tied, and it is converted again from operands
/// that show the tie. So one attempt finds the ties of all the layers' caches, where starting over for each
/// would take time with the square of the depth. Only the shapes of such an attempt are of use.
std::vector<Typed> convert_tying(OpenAxes& axes, OptionalOperands operands,
                                 const std::function<std::vector<Typed>(const OptionalOperands&)>& convert);

}  // namespace sureshot::frontend
