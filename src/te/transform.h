#pragma once

#include "te/forms.h"

namespace sureshot::te {

/// Small constant matrices applied to each tile of a tensor, one along each reduced axis:
///
///     total[i, j, ...] = sum over k, l, where inside, of a[i % m, k] * b[j % n, l] * data[i / m, j / n, k,
///     l, ...]
///
/// Each matrix is a `Table`. The result's innermost axis belongs to none.
struct Transform : Pointwise {
  struct Matrix {
    std::optional<int> axis;  ///< of the result; without one, there is one row
    std::vector<std::vector<double>>
        rows;  ///< for each position in a tile, a factor for each value of the reduced axis
  };

  Expr data;
  std::vector<Matrix> matrices;  ///< as `reduced`
};

std::optional<Transform> match_transform(const Kernel& kernel);

/// The entry of a matrix, as `match_transform` finds it.
Expr entry_of(const std::vector<std::vector<double>>& matrix, const Expr& row, const Expr& column);

}  // namespace sureshot::te
