#pragma once

#include <functional>

#include "loop/ir.h"
#include "te/kernel.h"

namespace sureshot::loop {

/// A buffer of the function that is being written. Indexing it gives a load.
struct Array {
  int id = 0;
  DType type = DType::F32;

  Expr operator[](const Expr& index) const { return te::load(id, type, {index}); }
};

/// Writes a function from the outside in: each loop takes its body as a C++ function of the loop's variable.
///
/// It knows each variable's range and simplifies as it goes. So a loop of one turn, a condition that always
/// holds and a remainder that is empty leave no trace, and sketches need no special cases for them.
class Writer {
 public:
  using Body = std::function<void(const Expr& variable)>;

  /// The kernel's operands keep their numbers, so its expressions can be used as they are.
  Writer(const te::Kernel& kernel, int64_t tasks);

  Array input(int operand) const { return {operand, function_.buffers[operand].type}; }
  Array output() const { return output_; }
  Array scratch(DType type, int64_t elements);
  Array registers(DType type, int64_t elements);
  /// Says that an input has been packed to this size.
  void resize(int operand, int64_t elements) { function_.buffers[operand].elements = elements; }

  static Expr task() { return te::var(Function::kTask); }
  static Expr is_first_task() { return equal(task(), te::var(Function::kFirstTask)); }

  void loop(const Expr& begin, const Expr& end, const Body& body);
  void vector(int64_t lanes, const Body& body);
  void when(const Expr& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise = {});
  void store(const Array& array, const Expr& index, const Expr& value);
  void prefetch(const Array& array, const Expr& index);
  void fence() { block_.emplace_back(Fence{}); }

  /// The same index, with its divisions and other costly parts computed here, outside the loops that follow.
  Expr hoist(const Expr& index);
  Expr simplify(const Expr& expr) const;

  Function finish() &&;

 private:
  int new_variable(std::optional<Interval> range);
  Block capture(const std::function<void()>& write);

  Function function_;
  Array output_;
  Block block_;
  int variables_ = 0;
};

}  // namespace sureshot::loop
