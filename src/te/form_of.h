#pragma once

#include <variant>

#include "te/attention.h"
#include "te/forms.h"
#include "te/transform.h"

namespace sureshot::te {

/// The loop structures that flattened kernels have. Each back end has a sketch for each.
using Form = std::variant<Transform, Attention, Sequential, Contraction, Rows, Pointwise>;

/// The most specific form that a kernel has. The passes leave no kernel without one.
Form form_of(const Kernel& kernel);
/// Likewise, but only `Rows` or `Pointwise`.
Form plain_form_of(const Kernel& kernel);

}  // namespace sureshot::te
