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
  /// `threads` is that of a block on a GPU.
  Writer(const te::Kernel& kernel, const Dim& tasks, int64_t threads = 0);

  Array input(int operand) const { return {operand, function_.buffers[operand].type}; }
  Array output() const { return input(function_.output); }
  Array scratch(DType type, int64_t elements, std::string name = {});
  /// The same scratch, as elements of another type.
  Array alias(const Array& scratch, DType type);
  /// Says that the scratch so far is dead, so later arrays may take its place.
  void reuse_scratch() { scratch_end_ = 0; }
  Array registers(DType type, int64_t elements, std::string name = {});
  /// The thread's own: for what is too seldom used for registers, or is indexed by what varies.
  Array memory(DType type, int64_t elements, std::string name);
  /// Likewise, with as many elements as `array` has.
  Array memory_like(const Array& array, DType type, std::string name);
  Array fragments(Buffer::Place place, DType type, int64_t count, std::string name, bool depth_outer);
  Array workspace(DType type, int64_t elements, std::string name);
  Array counters(int64_t count);
  /// Says that an input has been packed to this size.
  void resize(int operand, int64_t elements) { function_.buffers[operand].elements = elements; }

  static Expr task() { return te::var(Function::kTask); }
  static Expr is_first_task() { return equal(task(), te::var(Function::kFirstTask)); }
  static Expr thread() { return te::var(Function::kThread); }

  void loop(const Expr& begin, const Expr& end, const Body& body) { loop({}, begin, end, body); }
  /// With a name for the variable.
  void loop(const std::string& name, const Expr& begin, const Expr& end, const Body& body);
  /// Likewise, from zero.
  void repeat(const std::string& name, const Dim& count, const Body& body);
  /// From zero, and only while the condition holds.
  void loop_while(const Expr& condition, const Expr& end, const Body& body);
  void unrolled(const std::string& name, int64_t count, const Body& body);
  void vector(int64_t lanes, const Body& body) { vector(lanes, lanes, body); }
  /// Only the lanes below `count` have any effect, if there are such.
  void vector(int64_t lanes, const Expr& count, const Body& body);
  void when(const Expr& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise = {});
  void store(const Array& array, const Expr& index, const Expr& value);
  void prefetch(const Array& array, const Expr& index);
  void fence() { block_.emplace_back(Fence{}); }
  void call(Intrinsic intrinsic, std::vector<Expr> args = {}, const DotInstruction* dot = nullptr);

  /// The same index, with its divisions and other costly parts computed here, outside the loops that follow.
  Expr hoist(const Expr& index);
  /// The whole index under a name, unless it is a constant or has one.
  Expr let(const std::string& name, const Expr& index);
  Expr simplify(const Expr& expr) const;
  /// A variable for the steps of a `Dot` of this depth.
  Expr step_of_dot(int64_t depth) { return depth == 1 ? 0 : te::var(new_variable(Interval{0, depth - 1})); }

  Function finish() &&;

 private:
  Array add(Buffer buffer);
  int new_variable(std::optional<Interval> range, const std::string& name = {});
  void counted_loop(const std::string& name, const Dim& count, const Body& body, bool unrolled);
  Block capture(const std::function<void()>& write);

  Function function_;
  int64_t scratch_end_ = 0;
  Block block_;
  int variables_ = 0;
};

}  // namespace sureshot::loop
