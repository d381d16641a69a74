#pragma once

#include "graph/builder.h"

/// Branches and loops that a run decides. Each builds its arms or its body by calling a function, perhaps
/// more than once, and leaves no trace in the script if it throws.
namespace sureshot {

using Tensors = std::vector<Tensor>;

/// 1 where a tensor's one element is true, and else 0: a formula if it compares sizes, and else a symbol.
Dim truth_of(const Tensor& condition);

/// Requires a condition to be 1, or to be 0.
void require_truth(Builder& builder, const Dim& condition, bool holds, const std::string& reason);

/// A refusal of arms whose results differ in rank: what follows them could not be compiled for both.
class RanksDiffer : public UserError {
 public:
  using UserError::UserError;
};

/// The results of `then` where the condition is 1, and those of `otherwise` where it is 0. Sizes in which
/// they differ become symbols. An arm that throws a `Misfit` is one that a run must not take.
Tensors branch(Builder& builder, const Dim& condition, const std::function<Tensors()>& then,
               const std::function<Tensors()>& otherwise);

struct Loop {
  Dim count;                  ///< the most trips
  std::optional<Dim> starts;  ///< if a condition may end it sooner, whether that holds at first
  Tensors carried;            ///< into the first trip
};

/// What one trip of a loop gives.
struct Trip {
  Tensors carried;  ///< into the next; their sizes may change
  Tensors rows;     ///< whose sizes may not
  Dim goes_on = 1;  ///< if the loop has a condition, whether that still holds
};

/// Gives what the last trip carries out, and then each of the rows stacked along a new first axis.
Tensors repeat(Builder& builder, const Loop& loop,
               const std::function<Trip(const Dim& trip, const Tensors& carried)>& body);

}  // namespace sureshot
