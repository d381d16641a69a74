#include "loop/writer.h"

#include "loop/uses.h"
#include "support/arithmetic.h"
#include "support/cache_line.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

/// Sketches mostly unroll a table's index. What is left becomes choices, so that no back end meets one.
Expr without_tables(const Expr& value) {
  return te::rewrite(value, te::Op::Table, [](const Expr& node) {
    Expr chosen = node.arg(1);
    for (size_t i = 2; i < node.args().size(); ++i) chosen = select(node.arg(0) < i - 1, chosen, node.arg(i));
    return chosen;
  });
}

/// What is clamped has bounds, even if it comes from the data.
std::optional<Interval> range_of(const Expr& value, const te::Ranges& ranges) {
  const std::optional<Interval> known = te::bounds_of(value, ranges);
  if (known || value.op() != te::Op::Min || value.arg(0).op() != te::Op::Max) return known;
  const std::optional<Interval> least = te::bounds_of(value.arg(0).arg(1), ranges);
  const std::optional<Interval> most = te::bounds_of(value.arg(1), ranges);
  if (!least || !most) return std::nullopt;
  return Interval{std::min(least->min, most->min), most->max};
}

}  // namespace

Writer::Writer(const te::Kernel& kernel, const Dim& tasks, int64_t threads) {
  function_.tasks = tasks;
  function_.threads = threads;
  const auto add_operand = [&](const te::Operand& operand) {
    return add({.type = operand.type,
                .elements = operand.span(),
                .aligned = operand.aligned,
                .constant = operand.constant})
        .id;
  };
  for (const te::Operand& input : kernel.inputs) add_operand(input);
  function_.output = add_operand(kernel.output);
  // A run refuses more open tasks than an int holds.
  const int64_t most_tasks = tasks.is_open() ? std::min<int64_t>(tasks.most(), INT32_MAX) : tasks.most();
  CHECK_EQ(new_variable(Interval{0, most_tasks - 1}, "block"), Function::kTask);
  CHECK_EQ(new_variable(Interval{0, (threads > 0 ? threads : most_tasks) - 1}, "thread"), Function::kThread);
  if (!tasks.is_constant()) function_.ranges.ends[Function::kTask] = tasks;
}

Array Writer::add(Buffer buffer) {
  const DType type = function_.buffers.emplace_back(std::move(buffer)).type;
  return {static_cast<int>(function_.buffers.size()) - 1, type};
}

Array Writer::scratch(DType type, int64_t elements, std::string name) {
  const int64_t offset = scratch_end_;
  scratch_end_ += round_up(elements * size_of(type), kCacheLine);
  function_.scratch_bytes = std::max(function_.scratch_bytes, scratch_end_);
  return add({Buffer::Place::Scratch, type, elements, std::move(name), offset});
}

Array Writer::alias(const Array& scratch, DType type) {
  Buffer buffer = function_.buffers[scratch.id];
  buffer.elements = buffer.elements * size_of(scratch.type) / size_of(type);
  buffer.type = type;
  return add(std::move(buffer));
}

Array Writer::registers(DType type, int64_t elements, std::string name) {
  return add({Buffer::Place::Registers, type, elements, std::move(name)});
}

Array Writer::memory_like(const Array& array, DType type, std::string name) {
  return memory(type, function_.buffers[array.id].elements, std::move(name));
}

Array Writer::memory(DType type, int64_t elements, std::string name) {
  if (function_.threads == 0) return scratch(type, elements, std::move(name));
  return add({Buffer::Place::Local, type, elements, std::move(name)});
}

Array Writer::fragments(Buffer::Place place, DType type, int64_t count, std::string name, bool depth_outer) {
  return add(
      {.place = place, .type = type, .elements = count, .name = std::move(name), .depth_outer = depth_outer});
}

Array Writer::workspace(DType type, int64_t elements, std::string name) {
  return add({Buffer::Place::Workspace, type, elements, std::move(name)});
}

Array Writer::counters(int64_t count) {
  return add({Buffer::Place::Counters, DType::U32, count, "counters"});
}

void Writer::loop(const std::string& name, const Expr& begin, const Expr& end, const Body& body) {
  const Expr first = simplify(begin);
  const Expr last = simplify(end - 1);
  const auto from = te::bounds_of(first, function_.ranges);
  const auto to = te::bounds_of(last, function_.ranges);
  CHECK(from && to) << "a loop from " << to_string(first) << " to " << to_string(last) << " has no bounds";
  if (simplify(last < first) == te::boolean(true) || from->min > to->max) return;
  if (from->min == to->max) return when(first <= last, [&] { body(from->min); });
  if (first == last) return body(hoist(first));

  const int variable = new_variable(Interval{from->min, to->max}, name);
  Block inner = capture([&] { body(te::var(variable)); });
  if (!inner.empty()) block_.emplace_back(For{variable, first, simplify(end), std::move(inner)});
}

void Writer::repeat(const std::string& name, const Dim& count, const Body& body) {
  counted_loop(name, count, body, false);
}

void Writer::loop_while(const Expr& condition, const Expr& end, const Body& body) {
  const Expr test = simplify(condition);
  if (test == te::boolean(true)) return loop(0, end, body);
  const int64_t most = te::bounds_of(simplify(end), function_.ranges).value().max;
  const int variable = new_variable(Interval{0, std::max<int64_t>(most - 1, 0)});
  Block inner = capture([&] { body(te::var(variable)); });
  block_.emplace_back(For{variable, 0, simplify(end), std::move(inner), false, test});
}

void Writer::unrolled(const std::string& name, int64_t count, const Body& body) {
  counted_loop(name, count, body, true);
}

void Writer::counted_loop(const std::string& name, const Dim& count, const Body& body, bool unrolled) {
  if (count.most() <= 1) return when(Expr(0) < count, [&] { body(0); });
  const int variable = new_variable(Interval{0, count.most() - 1}, name);
  Block inner = capture([&] { body(te::var(variable)); });
  if (!inner.empty()) block_.emplace_back(For{variable, 0, count, std::move(inner), unrolled});
}

void Writer::vector(int64_t lanes, const Expr& count, const Body& body) {
  when(count > 0, [&] {
    if (lanes == 1) return body(0);
    const Expr active = simplify(min(count, lanes));
    const int variable = new_variable(Interval{0, lanes - 1}, "lane");
    Block inner = capture([&] { body(te::var(variable)); });
    if (inner.empty()) return;
    block_.emplace_back(
        Vector{variable, lanes, std::move(inner), active == lanes ? std::nullopt : std::optional(active)});
  });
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
  Store store{array.id, simplify(index), without_tables(simplify(value))};
  if (store.value != array[store.index]) block_.emplace_back(std::move(store));
}

void Writer::prefetch(const Array& array, const Expr& index) {
  block_.emplace_back(Prefetch{array.id, simplify(index)});
}

void Writer::call(Intrinsic intrinsic, std::vector<Expr> args, const DotInstruction* dot) {
  for (Expr& arg : args) arg = without_tables(simplify(arg));
  block_.emplace_back(Call{intrinsic, std::move(args), dot});
}

Expr Writer::let(const std::string& name, const Expr& index) {
  Expr value = simplify(index);
  if (value.args().empty()) return value;
  const int variable = new_variable(range_of(value, function_.ranges), name);
  block_.emplace_back(Let{variable, value});
  return te::var(variable);
}

Expr Writer::hoist(const Expr& index) {
  const te::Linear sum = te::linearize(simplify(index));
  te::Linear hoisted{{}, sum.constant};
  for (const auto& [atom, coefficient] : sum.terms) {
    if (atom.args().empty()) {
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
  remove_unused(function_.body);
  verify(function_);
  return std::move(function_);
}

int Writer::new_variable(std::optional<Interval> range, const std::string& name) {
  if (!name.empty()) function_.names[variables_] = name;
  if (range) function_.ranges[variables_] = *range;
  return variables_++;
}

Block Writer::capture(const std::function<void()>& write) {
  Block outer = std::exchange(block_, {});
  write();
  return std::exchange(block_, std::move(outer));
}

}  // namespace sureshot::loop
