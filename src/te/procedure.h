#pragma once

#include <functional>

#include "te/kernel.h"

namespace sureshot::te {

/// Writes a program whose statements run in order: for what a reduction could do only with far more work,
/// such as a sort. This is a running sum along each row:
///
///     const Expr total = procedure.local(0);
///     procedure.repeat(length, [&](const Expr& i) {
///       procedure.set(total, total + x({row, i}));
///       procedure.set(procedure.result({row, i}), total);
///     });
///
/// It runs once for each *line*, and lines may run at once, so no two touch the same element of the result.
/// Memory whose size varies has to be a part of the result. What is never assigned holds anything.
///
/// An expression that reads a place stands for whatever the place holds when it is used, not when it was
/// written down. A `local` keeps a value.
class Procedure {
 public:
  using Statements = std::function<void()>;
  using Turn = std::function<void(const Expr& counter)>;
  using Array = std::function<Expr(const Expr& index)>;

  Procedure(DType type, const Shape& shape, const Shape& lines);

  Indices line() const { return as_line_; }

  Expr result(Indices at) const { return {Op::Result, type_, std::move(at)}; }
  /// A new place, which holds this value from here on.
  Expr local(const Expr& value);
  /// New places, none of them assigned.
  Array locals(DType type, int64_t count);

  void set(const Expr& place, const Expr& value);
  void when(const Expr& condition, const Statements& then, const Statements& otherwise = {});
  /// The same, but estimates of the time take the condition to be false nearly always.
  void seldom(const Expr& condition, const Statements& then);

  void repeat(const Dim& count, const Turn& turn) { repeat(count, count, turn); }
  /// The count is read once, and is at most `most`.
  void repeat(const Expr& count, const Dim& most, const Turn& turn);
  /// The condition is read before each turn.
  void repeat_while(const Expr& condition, const Dim& most, const Turn& turn);
  /// Turns that only assign, and that do not depend on each other. A CPU takes them in vectors.
  void spread(const Dim& count, const Turn& turn) { spread(count, count, turn); }
  void spread(const Expr& count, const Dim& most, const Turn& turn);

  Program finish() &&;

 private:
  Expr capture(const Statements& write);
  void add_loop(Op op, std::vector<Expr> head, const Dim& most, const Turn& turn);

  DType type_;
  Shape extents_;  // of the result's axes, then the lines', then the counters'
  size_t rank_;
  Indices as_line_;
  std::vector<Expr> statements_;
  int arrays_ = 0;
};

/// Whether a place or a statement has the arguments that its kind takes.
bool is_well_formed(const Expr& node);

}  // namespace sureshot::te
