#include "passes/separable.h"

#include <algorithm>
#include <numeric>

#include "graph/operands.h"
#include "passes/new_values.h"
#include "te/linear.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

constexpr int64_t kFewestTaps = 16;  // with fewer, the pass over memory costs more than the taps

/// Computes the reduction along one tap first, if its windows overlap, and it moves along one axis of the
/// input and no other. Returns whether it did.
bool split_off(Graph& graph, te::Program& program, int tap, const std::vector<std::string>& sources) {
  te::Stage& stage = program.stages.front();
  const Expr identity = te::identity_of(stage.reducer, stage.body.type());
  const bool is_padded = stage.body.op() == te::Op::Guard && stage.body.arg(2) == identity;
  const Expr term = is_padded ? stage.body.arg(1) : stage.body;
  if (term.op() != te::Op::Load || te::find_all(term, te::Op::Load).size() > 1) return false;
  const auto has_tap = [&](const Expr& expr) { return te::depends_on(expr, tap); };
  if (std::ranges::count_if(term.args(), has_tap) != 1) return false;

  const auto moving = std::ranges::find_if(term.args(), has_tap) - term.args().begin();
  const std::set<int> own = te::variables_in(term.arg(moving));
  const int position = *own.begin() == tap ? *own.rbegin() : *own.begin();
  const int64_t stride = te::stride_along(term.arg(moving), position).value_or(INT64_MAX);
  if (own.size() != 2 || std::ranges::count(stage.axes, position) == 0 ||
      stride >= program.extents[tap].most())
    return false;
  std::vector<Expr> conditions = te::conjuncts(is_padded ? stage.body.arg(0) : te::boolean(true));
  const auto others = std::ranges::stable_partition(conditions, has_tap);
  const Expr inside = te::conjunction({conditions.begin(), others.begin()});
  if (!std::ranges::includes(own, te::variables_in(inside))) return false;

  // It has the input's axes, in their order, but for the one that is pooled.
  const Value source = graph[term.id()];
  std::vector<int> order(source.shape.size());
  std::iota(order.begin(), order.end(), 0);
  Shape extents = program.extents;
  te::Stage first{{}, {tap}, stage.reducer};
  te::Indices at(term.args().begin(), term.args().end());
  te::Substitution back;
  for (const int axis : source.order.empty() ? order : source.order) {
    first.axes.push_back(axis == moving ? position : static_cast<int>(extents.size()));
    if (axis == moving) continue;
    extents.push_back(source.shape[axis]);
    back[first.axes.back()] = std::exchange(at[axis], te::var(first.axes.back()));
  }
  first.body = guard(inside, term.with_args(at), identity);

  const Expr pooled = te::substitute(add_stages(graph, extents, {first}, sources), back);
  stage.body = guard(te::conjunction({others.begin(), others.end()}), pooled, identity);
  program.extents[tap] = 1;
  return true;
}

}  // namespace

std::optional<Value> separate_window(Graph& graph, ValueId id) {
  const Value value = graph[id];
  const Node* node = value.node();
  if (node == nullptr || node->program.is_procedure()) return std::nullopt;
  std::vector<int> taps = node->program.stages.front().reduced;
  std::erase_if(taps, [&](int tap) { return node->program.extents[tap] == 1; });
  const auto reduces = [](const te::Stage& stage) { return !stage.reduced.empty(); };
  if (taps.size() < 2 || element_count(node->program.extents_of(taps)).most() < kFewestTaps ||
      std::ranges::count_if(node->program.stages, reduces) > 1)
    return std::nullopt;

  te::Program program = program_over_values(*node);
  bool has_split = false;
  for (const int tap : std::span(taps).first(taps.size() - 1))
    has_split |= split_off(graph, program, tap, node->sources);
  return has_split ? std::optional(value_like(value, std::move(program))) : std::nullopt;
}

}  // namespace sureshot
