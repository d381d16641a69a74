#include "loop/uses.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <unordered_set>

#include "support/overloaded.h"
#include "te/visit.h"

namespace sureshot::loop {

using Action = std::function<void(const Expr& node)>;

namespace {

/// It leaves out the blocks within.
void visit_own_nodes(const Statement& statement, te::Op op, const Action& action) {
  const auto all = [&](const auto&... roots) { (te::visit(roots, op, action), ...); };
  std::visit(Overloaded{[&](const For& s) { all(s.begin, s.end, s.condition.value_or(0)); },
                        [&](const Vector& s) { all(s.active.value_or(0)); },
                        [&](const Let& s) { all(s.value); }, [&](const If& s) { all(s.condition); },
                        [&](const Store& s) {
                          all(op == te::Op::Load ? te::load(s.buffer, s.value.type(), {s.index}) : s.index,
                              s.value);
                        },
                        [&](const Prefetch& s) { all(s.index); },
                        [&](const Call& s) { std::ranges::for_each(s.args, all); }, [](const Fence&) {}},
             statement);
}

/// It goes backwards, so `read` has the variables that anything later reads.
void remove_lets(Block& block, std::unordered_set<int>& read) {
  Block kept;
  for (Statement& statement : std::views::reverse(block)) {
    const Let* let = std::get_if<Let>(&statement);
    if (let != nullptr && !read.contains(let->variable)) continue;
    for (Block* inner : blocks_in(statement)) remove_lets(*inner, read);
    visit_own_nodes(statement, te::Op::Var, [&](const Expr& variable) { read.insert(variable.id()); });
    kept.push_back(std::move(statement));
  }
  std::ranges::reverse(kept);
  block = std::move(kept);
}

std::set<int> ids_of(const Block& block, te::Op op) {
  std::set<int> ids;
  visit_nodes(block, op, [&](const Expr& node) { ids.insert(node.id()); });
  return ids;
}

}  // namespace

void visit_nodes(const Block& block, te::Op op, const Action& action) {
  for (const Statement& statement : block) {
    visit_own_nodes(statement, op, action);
    for (const Block* inner : blocks_in(statement)) visit_nodes(*inner, op, action);
  }
}

void visit_calls(const Block& block, const std::function<void(const Call& call)>& action) {
  for (const Statement& statement : block) {
    std::visit(Overloaded{[&](const For& s) { visit_calls(s.body, action); },
                          [&](const If& s) {
                            visit_calls(s.then, action);
                            visit_calls(s.otherwise, action);
                          },
                          [&](const Call& s) { action(s); }, [](const auto&) {}},
               statement);
  }
}

std::set<int> buffers_in(const Function& function) { return ids_of(function.body, te::Op::Load); }

std::vector<Expr> symbols_in(const Function& function) {
  std::vector<Expr> found;
  const Action add = [&](const Expr& node) {
    if (std::ranges::count(found, node) > 0) return;
    te::visit(Expr(node.atom()->a) + node.atom()->b, te::Op::Symbol, add);
    found.push_back(node);
  };
  visit_nodes(function.body, te::Op::Symbol, add);
  return found;
}

bool checks_indices(const Function& function) { return !ids_of(function.body, te::Op::Checked).empty(); }

bool has_barriers(const Function& function) {
  bool found = false;
  visit_calls(function.body, [&](const Call& call) {
    found = found || call.intrinsic == Intrinsic::Barrier || call.intrinsic == Intrinsic::Arrive;
  });
  return found;
}

void remove_unused(Block& block) {
  std::unordered_set<int> read;
  remove_lets(block, read);
}

}  // namespace sureshot::loop
