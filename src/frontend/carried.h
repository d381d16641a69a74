#pragma once

#include "frontend/sequence.h"

namespace sureshot::frontend {

/// One of the objects that a loop's body takes and gives back. Few of them need a variable. Each is first
/// taken for the cheapest kind, and moves down the list as attempts at the body prove that wrong.
class Carried {
 public:
  enum class Kind : uint8_t {
    Unchanged,
    Counter,    ///< an integer that grows by a constant: a formula of the trip
    Collected,  ///< a sequence that gets one item on each trip, and is not read: those are the loop's rows
    Variable,
  };

  Carried(Builder& builder, Object initial);

  Kind kind() const { return kind_; }
  /// Whether it holds numbers that would be known, and so might fix a size, were the loop unrolled.
  bool hides_numbers() const { return kind_ != Kind::Counter && is_known_at_first_; }

  /// An object in the form that a variable holds.
  Object in_variable(const Object& object) const;
  const Object& initial() const { return initial_; }
  /// What the body takes, unless it is a variable.
  Object on_trip(const Dim& trip) const;
  /// Whether its kind holds for a body that took `before` and gave `after`. If not, it now has another.
  bool confirm(const Object& before, const Object& after, const Dim& trip, size_t first_symbol);
  /// For a collected sequence that turns out to be read.
  void make_variable() { kind_ = Kind::Variable; }

  /// What a collected sequence is in the end.
  Sequence with_rows(const Tensor& rows) const;

 private:
  bool confirm_tensor(const Tensor& before, const Tensor& after);
  bool confirm_sequence(const Object& before, const Object& after, const Dim& trip, size_t first_symbol);
  bool is_collected(const Sequence& before, const Sequence& after, const Dim& trip) const;

  Builder* builder_;
  Object initial_;
  Kind kind_ = Kind::Unchanged;
  bool is_known_at_first_ = false;
  std::optional<Dim> start_;        // its initial value, if that is a formula before the loop
  int64_t step_ = 0;                // of a counter; or 1 if a collected sequence grows
  std::optional<ItemShape> shape_;  // of a sequence that is packed
};

/// Whether a tensor depends on no input's values, and holds integers or a few floats, as sizes are made of.
bool may_fix_size(const Tensor& x);

/// An int32 or int64 as a formula that equals it unless it has wrapped round.
std::optional<Dim> unwrapped_formula(const te::Expr& value);

}  // namespace sureshot::frontend
