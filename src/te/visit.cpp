#include "te/visit.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "support/error.h"

namespace sureshot::te {
namespace {

void visit_once(const Expr& node, const std::function<void(const Expr&)>& action,
                std::unordered_set<Expr>& seen) {
  if (!seen.insert(node).second) return;
  for (const Expr& arg : node.args()) visit_once(arg, action, seen);
  action(node);
}

Expr rewrite_once(const Expr& node, const std::function<Expr(const Expr&)>& rule,
                  std::unordered_map<Expr, Expr>& done) {
  if (const auto found = done.find(node); found != done.end()) return found->second;
  std::vector<Expr> args;
  args.reserve(node.args().size());
  for (const Expr& arg : node.args()) args.push_back(rewrite_once(arg, rule, done));
  return done.emplace(node, rule(node.with_args(std::move(args)))).first->second;
}

bool contains(const Expr& root, const Expr& part) {
  bool found = false;
  visit(root, [&](const Expr& node) { found = found || node == part; });
  return found;
}

}  // namespace

void visit(const Expr& root, const std::function<void(const Expr&)>& action) {
  std::unordered_set<Expr> seen;
  visit_once(root, action, seen);
}

Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rule) {
  std::unordered_map<Expr, Expr> done;
  return rewrite_once(root, rule, done);
}

Expr substitute(const Expr& root, const Substitution& values) {
  return rewrite(root, [&](const Expr& node) {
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
  visit(root, [&](const Expr& node) {
    if (node.op() == op) found.push_back(node);
  });
  return found;
}

bool is_guarded(const Expr& root, const Expr& part) {
  return std::ranges::any_of(find_all(root, Op::Guard), [&](const Expr& guard) {
    return contains(guard.arg(1), part) || contains(guard.arg(2), part);
  });
}

std::set<int> variables_in(const Expr& root) {
  std::set<int> variables;
  for (const Expr& variable : find_all(root, Op::Var)) variables.insert(variable.id());
  return variables;
}

bool depends_on(const Expr& root, int variable) { return contains(root, var(variable)); }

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
