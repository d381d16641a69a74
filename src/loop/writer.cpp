#include "loop/writer.h"

#include "support/arithmetic.h"
#include "te/linear.h"
#include "te/simplify.h"

namespace sureshot::loop {

Writer::Writer(const te::Kernel& kernel, int64_t tasks)
    : output_{static_cast<int>(kernel.inputs.size()), kernel.output.type} {
  function_.tasks = tasks;
  for (const te::Operand& input : kernel.inputs) {
    function_.buffers.push_back({Buffer::Place::Argument, input.type, input.span()});
  }
  function_.buffers.push_back({Buffer::Place::Argument, kernel.output.type, kernel.output.span()});
  CHECK_EQ(new_variable(Interval{0, tasks - 1}), Function::kTask);
  CHECK_EQ(new_variable(Interval{0, tasks - 1}), Function::kFirstTask);
}

Array Writer::scratch(DType type, int64_t elements) {
  constexpr int64_t kCacheLine = 64;
  function_.buffers.push_back({Buffer::Place::Scratch, type, elements, function_.scratch_bytes});
  function_.scratch_bytes += round_up(elements * size_of(type), kCacheLine);
  return {static_cast<int>(function_.buffers.size()) - 1, type};
}

Array Writer::registers(DType type, int64_t elements) {
  function_.buffers.push_back({Buffer::Place::Registers, type, elements});
  return {static_cast<int>(function_.buffers.size()) - 1, type};
}

void Writer::loop(const Expr& begin, const Expr& end, const Body& body) {
  const Expr first = simplify(begin);
  const Expr last = simplify(end - 1);
  const auto from = te::bounds_of(first, function_.ranges);
  const auto to = te::bounds_of(last, function_.ranges);
  CHECK(from && to) << "a loop from " << to_string(first) << " to " << to_string(last) << " has no bounds";
  if (simplify(last < first) == te::boolean(true)) return;
  if (from->min == to->max) return when(first <= last, [&] { body(from->min); });
  if (first == last) return body(hoist(first));

  const int variable = new_variable(Interval{from->min, to->max});
  Block inner = capture([&] { body(te::var(variable)); });
  if (!inner.empty()) block_.emplace_back(For{variable, first, simplify(end), std::move(inner)});
}

void Writer::vector(int64_t lanes, const Body& body) {
  if (lanes == 1) return body(0);
  const int variable = new_variable(Interval{0, lanes - 1});
  Block inner = capture([&] { body(te::var(variable)); });
  if (!inner.empty()) block_.emplace_back(Vector{variable, lanes, std::move(inner)});
}

void Writer::when(const Expr& condition, const std::function<void()>& then,
                  const std::function<void()>& otherwise) {
  const Expr test = simplify(condition);
  if (test == te::boolean(true)) return then();
  if (test == te::boolean(false)) return otherwise ? otherwise() : void();
  If branch{test, capture(then), otherwise ? capture(otherwise) : Block()};
  if (!branch.then.empty() || !branch.otherwise.empty()) block_.emplace_back(std::move(branch));
}

void Writer::store(const Array& array, const Expr& index, const Expr& value) {
  Store store{array.id, simplify(index), simplify(value)};
  if (store.value != array[store.index]) block_.emplace_back(std::move(store));
}

void Writer::prefetch(const Array& array, const Expr& index) {
  block_.emplace_back(Prefetch{array.id, simplify(index)});
}

Expr Writer::hoist(const Expr& index) {
  const te::Linear sum = te::linearize(simplify(index));
  te::Linear hoisted{{}, sum.constant};
  for (const auto& [atom, coefficient] : sum.terms) {
    if (atom.op() == te::Op::Var) {
      hoisted.add(atom, coefficient);
      continue;
    }
    const int variable = new_variable(te::bounds_of(atom, function_.ranges));
    block_.emplace_back(Let{variable, atom});
    hoisted.add(te::var(variable), coefficient);
  }
  return hoisted.to_expr();
}

Expr Writer::simplify(const Expr& expr) const { return te::simplify(expr, function_.ranges); }

Function Writer::finish() && {
  function_.body = std::move(block_);
  verify(function_);
  return std::move(function_);
}

int Writer::new_variable(std::optional<Interval> range) {
  if (range) function_.ranges[variables_] = *range;
  return variables_++;
}

Block Writer::capture(const std::function<void()>& write) {
  Block outer = std::exchange(block_, {});
  write();
  return std::exchange(block_, std::move(outer));
}

}  // namespace sureshot::loop
