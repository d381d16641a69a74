#pragma once

#include <vector>

#include "support/symbol.h"

namespace sureshot::frontend {

/// Leaves one of a formula's symbols, which all have ranges from the user, only every so many of its values,
/// if the formula is zero at those. Of several such series it keeps one. It says whether it found any.
bool thin_out(std::vector<Symbol>& symbols, const Dim& gap);

}  // namespace sureshot::frontend
