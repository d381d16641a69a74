#pragma once

#include <string_view>

#include "graph/builder.h"

namespace sureshot::ops {

/// NumPy's `einsum`, such as "bhqd,bhkd->bhqk" or "...ii". The operands are multiplied from left to right,
/// and a letter is summed as soon as nothing later has it.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace sureshot::ops
