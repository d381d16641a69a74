#pragma once

#include <functional>

#include "graph/builder.h"

namespace sureshot::expressions {

/// Binds the loads of a user's expression to the tensors that they number, and makes them safe. An index that
/// cannot be proved to lie in range, from the extents and the guards round it, is checked when the model
/// runs. A guard that no proof needs becomes a select.
te::Expr confine_loads(const te::Expr& body, const Shape& extents,
                       const std::function<Tensor(int)>& tensor_of);

}  // namespace sureshot::expressions
