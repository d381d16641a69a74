#pragma once

#include "frontend/guesses.h"
#include "frontend/sequence.h"

namespace sureshot::frontend {

/// What a loop's body gives. For the whole loop, it is the last of what is carried, and all rows stacked.
struct Yield {
  Objects carried;
  std::vector<Typed> rows;
  std::optional<Tensor> condition;  ///< for the next trip, if the loop has one
};

/// A loop as a model has it. A count or a condition is a tensor of one element.
struct Iteration {
  std::optional<Tensor> count;      ///< the most trips
  std::optional<Tensor> condition;  ///< for the first trip
  Objects carried;
  bool has_rows = false;
  int64_t nodes = 0;  ///< of the body
  std::function<Yield(const Dim& trip, const Objects& carried)> body;
};

/// Imports a loop. If its trips are known, it is unrolled where that is short, or where sizes or the body
/// need to know each trip when compiling. Else a run repeats it.
Yield iterate(Builder& builder, Guesses& guesses, const Iteration& loop);

}  // namespace sureshot::frontend
