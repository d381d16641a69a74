#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "te/kernel.h"
#include "te/visit.h"

/// The plain loop structures of flattened kernels, which fusion keeps to. `form_of` knows all that there are.
namespace sureshot::te {

/// At most one reduction, with one total for each element of the result:
///
///     result[axes] = epilogue(reducer over reduced, where inside, of term)
struct Pointwise {
  std::vector<int> axes;
  std::vector<int> reduced;
  Reducer reducer = Reducer::None;
  Expr inside = boolean(true);  ///< false for the terms that are padding
  Expr term;
  Expr epilogue;  ///< its only Read is the total

  /// The epilogue where the axes have these values.
  Expr finish(const Substitution& at, const Expr& total) const;
};

std::optional<Pointwise> match_pointwise(const Kernel& kernel);

/// A sum of products, its axes sorted by the factors that depend on them. Each list is outermost first.
///
///     total[batch, rows, columns] = sum over reduced, where inside, of left[batch, rows] * right[batch,
///     columns]
///
/// `right` is the constant factor if there is one, else the one that runs along the result's memory. The
/// products are float32, float64 or int32.
///
/// With weights that have a scale for each block, the sum has two levels. The first reduced axes number the
/// blocks, the products of each are summed, and the total is the sum of `block_term` over the blocks.
struct Contraction : Pointwise {
  Expr left;
  Expr right;
  std::vector<int> batch;
  std::vector<int> rows;
  std::vector<int> columns;  ///< not empty, and `inside` does not depend on them
  size_t block_axes = 0;
  std::optional<Expr> block_term;  ///< its only Read is the sum of a block's products

  DType total_type() const { return block_term.value_or(term).type(); }
  /// The part of `inside` that the right factor depends on. Where it is false, that factor may lie out of
  /// range.
  Expr right_inside() const;
  /// The column axis for vectors: the innermost if it has `enough` values, else the longest.
  int leading_column(const Program& program, int64_t enough) const;
};

std::optional<Contraction> match_contraction(const Kernel& kernel);

/// Reductions over the same axes, whose totals later stages may use across the row: softmax, say.
struct Rows {
  std::vector<int> outer;
  std::vector<int> inner;
};

std::optional<Rows> match_rows(const Kernel& kernel);

/// A procedure: statements that run in order, once for each line.
struct Sequential {
  std::vector<int> lines;
  Expr body;
};

/// Whether a reduction runs along the memory of one of the inputs that are not constant.
bool reduces_along_memory(const Kernel& kernel);

/// Puts the body of each stage that `keep` rejects in place of its reads. Reductions always stay.
Program inline_stages(const Program& program, const std::function<bool(int stage)>& keep);

}  // namespace sureshot::te
