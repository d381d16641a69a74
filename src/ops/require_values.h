#pragma once

#include "graph/builder.h"

/// What operators ask of numbers that may be constants, formulas, or elements of tensors
/// (`Builder::element`). What can never hold is a `Misfit`; what may not hold is checked by the run.
namespace sureshot::ops {

/// Comparisons of formulas cost a run nothing. Any other condition takes a kernel.
void require_that(Builder& builder, const te::Expr& condition, const std::string& reason);

/// An axis has a position to read, unless the tensor of the shape `readers` is empty.
void require_something_to_read(Builder& builder, const te::Expr& extent, const Shape& readers,
                               const std::string& reason);

/// A number that has to lie in [0, most], as a size.
Dim size_within(Builder& builder, const te::Expr& value, const Dim& most, const std::string& reason);

/// A position or a distance, cut to one that still lies beyond any tensor, but with which sums cannot
/// overflow.
te::Expr within_reach(const te::Expr& value);

/// How a message names such a number.
std::string describe(Builder& builder, const te::Expr& value);

}  // namespace sureshot::ops
