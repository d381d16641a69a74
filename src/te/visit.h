#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "te/expr.h"

namespace sureshot::te {

/// Calls `action` once for each distinct node, arguments first.
void visit(const Expr& root, const std::function<void(const Expr&)>& action);
/// For those of one kind alone.
void visit(const Expr& root, Op op, const std::function<void(const Expr&)>& action);

/// The node with what `change` makes of each argument. It allocates nothing if they stay.
Expr map_args(const Expr& node, const auto& change) {
  std::vector<Expr> args;
  for (size_t i = 0; i < node.args().size(); ++i) {
    Expr arg = change(node.arg(i));
    if (args.empty() && arg == node.arg(i)) continue;
    if (args.empty()) args.assign(node.args().begin(), node.args().end());
    args[i] = std::move(arg);
  }
  return args.empty() ? node : Expr(node.op(), node.type(), std::move(args), node.id());
}

/// Replaces each distinct node, whose arguments have been replaced already, with what `rule` returns.
Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rule);
Expr rewrite(const Expr& root, Op op, const std::function<Expr(const Expr&)>& rule);

/// Replaces variables, all at once.
using Substitution = std::map<int, Expr>;
Expr substitute(const Expr& root, const Substitution& values);
Substitution pair_up(std::span<const int> variables, std::span<const Expr> values);

/// The distinct nodes of one kind, arguments first.
std::vector<Expr> find_all(const Expr& root, Op op);

/// Whether `part` is computed only under a guard's condition, anywhere in `root`.
bool is_guarded(const Expr& root, const Expr& part);

std::set<int> variables_in(const Expr& root);
bool depends_on(const Expr& root, int variable);
int count_nodes(const Expr& root);

Indices as_indices(std::span<const int> variables);

/// The parts of `a && b && ...`, and the reverse.
std::vector<Expr> conjuncts(const Expr& condition);
Expr conjunction(std::span<const Expr> conditions);

}  // namespace sureshot::te
