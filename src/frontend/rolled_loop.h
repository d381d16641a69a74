#pragma once

#include "frontend/carried.h"
#include "frontend/iterate.h"

namespace sureshot::frontend {

/// A loop that a run repeats. Attempts at its body find which objects need a variable, and whether its
/// condition only counts, as in TensorFlow's `while time < steps`.
class RolledLoop {
 public:
  RolledLoop(Builder& builder, const Iteration& loop, Dim count);

  /// After a rewind it may be called again, and then needs one attempt.
  Yield build();

  const Dim& count() const { return count_; }
  bool has_condition() const { return has_condition_; }
  /// Whether the inputs' values decide on a second trip, so that the loop cannot be unrolled.
  bool ends_by_data() const { return ends_by_data_.value_or(false); }
  /// Whether unrolling might make known what is now left to a run: a result's size, or integers.
  bool hides_sizes() const { return hides_sizes_; }

 private:
  std::optional<Yield> attempt(const Dim& starts);
  Trip run_body(const Dim& trip, const Tensors& variables);
  bool confirm(const Objects& before, size_t first_effect);
  Objects in_variables(const Objects& objects) const;
  Yield results_from(const Tensors& tensors);
  bool find_count(const Dim& starts);

  Builder& builder_;
  const Iteration& loop_;
  Dim count_;
  bool has_condition_;
  bool hides_sizes_ = false;
  std::optional<bool> ends_by_data_;  // the first attempt tells, as its body takes the initial values
  size_t first_symbol_;
  std::vector<Carried> carried_;

  // Of the latest attempt:
  Objects variables_;  // as they enter the loop; what is of another kind is left out
  Dim trip_;
  Yield yield_;
  std::optional<Shape> margins_;  // all positive if the condition holds
  bool is_confirmed_ = false;
};

}  // namespace sureshot::frontend
