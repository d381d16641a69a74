#pragma once

#include "graph/builder.h"

/// Algorithms whose steps are as many as a size has digits. They are unrolled, or are loops where the size
/// may lie far below its bound, so that the work follows the size at hand.
namespace sureshot::ops {

te::Expr two_to_the(const te::Expr& level);

/// Whether its bound says little of a size: it is open, or is what a run finds among many candidates.
bool takes_loop(const Builder& builder, const Dim& size);

/// Applies `step` for the levels 0, 1 and so on, as long as `two_to_the(level)` may be less than `extent`.
Tensor by_doubling(const Tensor& start, const Dim& extent,
                   const std::function<Tensor(const Tensor& before, const Dim& level)>& step);

/// For each element of a tensor, the greatest i from `least` to `most` such that `holds` for all of (least,
/// i]. It must hold up to some point and no further, and is asked only about that range, or about `most`.
struct Search {
  Builder::Element least;
  Builder::Element most;
  std::function<te::Expr(const te::Indices& at, const te::Expr& i)> holds;
};

/// In one expression. No range is longer than `longest`.
te::Expr bisect(const Search& search, const te::Indices& at, int64_t longest);

/// In a loop. Each range is shorter than `two_to_the(bits)`.
Tensor bisect_in_loop(Builder& builder, const Search& search, const Shape& shape, const Dim& bits);

/// Among the positions of an axis, in whichever way suits its extent.
Builder::Element bisect_axis(Builder& builder, const Shape& shape, const Dim& extent,
                             const decltype(Search::holds)& holds);

}  // namespace sureshot::ops
