#include "te/visit.h"

#include <algorithm>
#include <ranges>
#include <variant>

#include "support/error.h"
#include "te/node_map.h"

namespace sureshot::te {
namespace {

bool always(const Expr&) { return true; }

/// It goes into those nodes alone that `matter`.
void visit_where(const Expr& root, const auto& matters, const auto& action) {
  if (!matters(root)) return;
  NodeMap<std::monostate> seen;
  const auto descend = [&](const auto& self, const Expr& node) -> void {
    for (const Expr& arg : node.args()) {
      if (matters(arg) && seen.insert(arg)) self(self, arg);
    }
    action(node);
  };
  descend(descend, root);
}

/// Likewise; the others stay as they are.
Expr rewrite_where(const Expr& root, const auto& matters, const auto& rule) {
  NodeMap<Expr> done;
  const auto descend = [&](const auto& self, const Expr& node) -> Expr {
    if (!matters(node)) return node;
    if (const Expr* found = done.find(node)) return *found;
    return done.keep(node, rule(map_args(node, [&](const Expr& arg) { return self(self, arg); })));
  };
  return descend(descend, root);
}

bool contains(const Expr& root, const Expr& part) {
  bool found = false;
  visit_where(
      root, [&](const Expr& node) { return node.has(part.op()); },
      [&](const Expr& node) { found = found || node == part; });
  return found;
}

}  // namespace

void visit(const Expr& root, const std::function<void(const Expr&)>& action) {
  visit_where(root, always, action);
}

void visit(const Expr& root, Op op, const std::function<void(const Expr&)>& action) {
  visit_where(
      root, [&](const Expr& node) { return node.has(op); },
      [&](const Expr& node) { node.op() == op ? action(node) : void(); });
}

Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rule) {
  return rewrite_where(root, always, rule);
}

Expr rewrite(const Expr& root, Op op, const std::function<Expr(const Expr&)>& rule) {
  return rewrite_where(
      root, [&](const Expr& node) { return node.has(op); },
      [&](const Expr& node) { return node.op() == op ? rule(node) : node; });
}

Expr substitute(const Expr& root, const Substitution& values) {
  const auto matters = [&](const Expr& node) {
    return std::ranges::any_of(std::views::keys(values), [&](int id) { return node.may_have(id); });
  };
  return rewrite_where(root, matters, [&](const Expr& node) {
    const auto found = node.op() == Op::Var ? values.find(node.id()) : values.end();
    return found == values.end() ? node : found->second;
  });
}

Substitution pair_up(std::span<const int> variables, std::span<const Expr> values) {
  CHECK_EQ(variables.size(), values.size());
  Substitution bound;
  for (size_t i = 0; i < variables.size(); ++i) bound.emplace(variables[i], values[i]);
  return bound;
}

std::vector<Expr> find_all(const Expr& root, Op op) {
  std::vector<Expr> found;
  visit(root, op, [&](const Expr& node) { found.push_back(node); });
  return found;
}

bool is_guarded(const Expr& root, const Expr& part) {
  return std::ranges::any_of(find_all(root, Op::Guard), [&](const Expr& guard) {
    return contains(guard.arg(1), part) || contains(guard.arg(2), part);
  });
}

std::set<int> variables_in(const Expr& root) {
  std::set<int> variables;
  visit(root, Op::Var, [&](const Expr& variable) { variables.insert(variable.id()); });
  return variables;
}

bool depends_on(const Expr& root, int variable) {
  bool found = false;
  visit_where(
      root, [&](const Expr& node) { return !found && node.may_have(variable); },
      [&](const Expr& node) { found = found || (node.op() == Op::Var && node.id() == variable); });
  return found;
}

int count_nodes(const Expr& root) {
  int count = 0;
  visit(root, [&](const Expr&) { ++count; });
  return count;
}

Indices as_indices(std::span<const int> variables) {
  Indices indices;
  for (const int variable : variables) indices.push_back(var(variable));
  return indices;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  if (condition == boolean(true)) return {};
  if (condition.op() != Op::And) return {condition};
  std::vector<Expr> parts = conjuncts(condition.arg(0));
  for (const Expr& part : conjuncts(condition.arg(1))) {
    if (std::ranges::find(parts, part) == parts.end()) parts.push_back(part);
  }
  return parts;
}

Expr conjunction(std::span<const Expr> conditions) {
  if (conditions.empty()) return boolean(true);
  Expr all = conditions.front();
  for (const Expr& condition : conditions.subspan(1)) all = all && condition;
  return all;
}

}  // namespace sureshot::te
