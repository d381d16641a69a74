#include "te/procedure.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/error.h"
#include "te/simplify.h"

namespace sureshot::te {
namespace {

bool is_statement(const Expr& node) { return node.op() >= Op::Assign; }
bool is_value(const Expr& node, DType type) { return !is_statement(node) && node.type() == type; }
bool is_index(const Expr& node) { return is_value(node, DType::I64); }

bool only_assigns(const Expr& node) {
  return node.op() == Op::Assign ||
         (node.op() == Op::Sequence && std::ranges::all_of(node.args(), only_assigns));
}

}  // namespace

Procedure::Procedure(DType type, const Shape& shape, const Shape& lines)
    : type_(type), extents_(shape), rank_(shape.size()) {
  for (const Dim& extent : lines) {
    as_line_.push_back(var(static_cast<int>(extents_.size())));
    extents_.push_back(extent);
  }
}

Expr Procedure::local(const Expr& value) {
  Expr place = locals(value.type(), 1)(0);
  set(place, value);
  return place;
}

Procedure::Array Procedure::locals(DType type, int64_t count) {
  return
      [type, count, id = arrays_++](const Expr& index) { return Expr(Op::Local, type, {index, count}, id); };
}

void Procedure::set(const Expr& place, const Expr& value) {
  CHECK(is_well_formed(statements_.emplace_back(Op::Assign, type_, std::vector{place, value})))
      << to_string(statements_.back());
}

void Procedure::when(const Expr& condition, const Statements& then, const Statements& otherwise) {
  if (const std::optional<int64_t> known = simplify(condition, ranges_of(extents_)).as_integer()) {
    const Statements& taken = *known != 0 ? then : otherwise;
    return taken ? taken() : void();
  }
  std::vector arguments{condition, capture(then), capture(otherwise)};
  statements_.emplace_back(Op::Branch, type_, std::move(arguments));
}

void Procedure::seldom(const Expr& condition, const Statements& then) {
  std::vector arguments{condition, capture(then), capture({})};
  statements_.emplace_back(Op::Branch, type_, std::move(arguments), 1);
}

void Procedure::repeat(const Expr& count, const Dim& most, const Turn& turn) {
  add_loop(Op::Repeat, {count, boolean(true)}, most, turn);
}

void Procedure::repeat_while(const Expr& condition, const Dim& most, const Turn& turn) {
  add_loop(Op::Repeat, {most, condition}, most, turn);
}

void Procedure::spread(const Expr& count, const Dim& most, const Turn& turn) {
  add_loop(Op::Spread, {count}, most, turn);
}

void Procedure::add_loop(Op op, std::vector<Expr> head, const Dim& most, const Turn& turn) {
  if (most.most() <= 0) return;
  const int counter = static_cast<int>(extents_.size());
  extents_.push_back(most);
  head.push_back(capture([&] { turn(var(counter)); }));
  CHECK(is_well_formed(statements_.emplace_back(op, type_, std::move(head), counter)))
      << to_string(statements_.back());
}

Expr Procedure::capture(const Statements& write) {
  std::vector<Expr> outer = std::exchange(statements_, {});
  if (write) write();
  std::vector<Expr> own = std::exchange(statements_, std::move(outer));
  return own.size() == 1 ? own.front() : Expr(Op::Sequence, type_, std::move(own));
}

Program Procedure::finish() && {
  Stage stage{std::vector<int>(rank_), std::vector<int>(as_line_.size()), Reducer::Procedure,
              Expr(Op::Sequence, type_, std::move(statements_))};
  std::iota(stage.axes.begin(), stage.axes.end(), 0);
  std::iota(stage.reduced.begin(), stage.reduced.end(), rank_);
  return {std::move(extents_), {std::move(stage)}};
}

bool is_well_formed(const Expr& node) {
  const std::span<const Expr> args = node.args();
  switch (node.op()) {
    case Op::Local: return args.size() == 2 && is_index(args[0]) && args[1].as_integer() > 0;
    case Op::Result: return std::ranges::all_of(args, is_index);
    case Op::Assign:
      return args.size() == 2 && (args[0].op() == Op::Local || args[0].op() == Op::Result) &&
             is_value(args[1], args[0].type());
    case Op::Sequence: return std::ranges::all_of(args, is_statement);
    case Op::Branch:
      return args.size() == 3 && is_value(args[0], DType::Bool) && is_statement(args[1]) &&
             is_statement(args[2]);
    case Op::Repeat:
      return args.size() == 3 && is_index(args[0]) && is_value(args[1], DType::Bool) && is_statement(args[2]);
    case Op::Spread: return args.size() == 2 && is_index(args[0]) && only_assigns(args[1]);
    default: return false;
  }
}

}  // namespace sureshot::te
