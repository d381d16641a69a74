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
  /// Whether unrolling might make known what is now left to a run: a size, or numbers that may fix one.
  bool hides_sizes() const { return hides_sizes_; }
  /// Whether a carried size changes from or to 1, and does not go on growing, as that of `sum + x` does if
  /// the sum starts as one zero. The body may then broadcast along that axis, which it cannot do along a
  /// symbol.
  bool may_broadcast() const { return may_broadcast_; }

 private:
  std::optional<Yield> attempt(const Dim& starts);
  Trip run_body(const Dim& done, const Tensors& variables);
  Dim add_trip();
  bool confirm(const Objects& before, size_t first_effect);
  std::vector<ValueId> results_of_body(size_t first_effect) const;
  bool has_settling_size(const Objects& before) const;
  Objects in_variables(const Objects& objects) const;
  Yield results_from(const Tensors& tensors);
  bool find_count(const Dim& starts);

  Builder& builder_;
  const Iteration& loop_;
  Dim count_;
  bool has_condition_;
  bool hides_sizes_ = false;
  bool has_known_rows_ = false;
  std::optional<bool> ends_by_data_;  // the first attempt tells, as its body takes the initial values
  size_t first_symbol_;
  std::vector<Carried> carried_;

  // Of the latest attempt:
  Objects variables_;        // as they enter the loop; what is of another kind is left out
  Dim done_;                 // the trips made so far; after the loop, all of them
  Dim trip_;                 // the same in the body, where it stays below the count
  ValueId first_value_ = 0;  // of the body
  Yield yield_;
  std::optional<Shape> margins_;  // all positive if the condition holds
  bool is_confirmed_ = false;
  bool sizes_follow_trip_ = false;
  bool may_broadcast_ = false;
};

}  // namespace sureshot::frontend
