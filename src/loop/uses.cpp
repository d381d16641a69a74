#include "loop/uses.h"

#include <algorithm>
#include <functional>

#include "support/overloaded.h"
#include "te/visit.h"

namespace sureshot::loop {

using Action = std::function<void(const Expr& node)>;

void visit_nodes(const Block& block, const Action& action) {
  const auto all = [&](std::initializer_list<Expr> roots, std::initializer_list<const Block*> blocks = {}) {
    for (const Expr& root : roots) te::visit(root, action);
    for (const Block* inner : blocks) visit_nodes(*inner, action);
  };
  for (const Statement& statement : block) {
    std::visit(
        Overloaded{[&](const For& s) { all({s.begin, s.end, s.condition.value_or(0)}, {&s.body}); },
                   [&](const Vector& s) { all({s.active.value_or(0)}, {&s.body}); },
                   [&](const Let& s) { all({s.value}); },
                   [&](const If& s) { all({s.condition}, {&s.then, &s.otherwise}); },
                   [&](const Store& s) { all({te::load(s.buffer, s.value.type(), {s.index}), s.value}); },
                   [&](const Prefetch& s) { all({s.index}); },
                   [&](const Call& s) {
                     for (const Expr& arg : s.args) all({arg});
                   },
                   [](const Fence&) {}},
        statement);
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

namespace {

std::set<int> ids_of(const Block& block, te::Op op) {
  std::set<int> ids;
  visit_nodes(block, [&](const Expr& node) {
    if (node.op() == op) ids.insert(node.id());
  });
  return ids;
}

/// Returns whether it removed any.
bool remove_lets(Block& block, const std::set<int>& read) {
  bool removed = std::erase_if(block, [&](const Statement& statement) {
                   const Let* let = std::get_if<Let>(&statement);
                   return let != nullptr && !read.contains(let->variable);
                 }) > 0;
  for (Statement& statement : block) {
    if (For* loop = std::get_if<For>(&statement)) removed |= remove_lets(loop->body, read);
    if (If* branch = std::get_if<If>(&statement)) {
      removed |= remove_lets(branch->then, read);
      removed |= remove_lets(branch->otherwise, read);
    }
  }
  return removed;
}

}  // namespace

std::set<int> buffers_in(const Function& function) { return ids_of(function.body, te::Op::Load); }

std::vector<Expr> symbols_in(const Function& function) {
  std::vector<Expr> found;
  const Action add = [&](const Expr& node) {
    if (node.op() != te::Op::Symbol || std::ranges::count(found, node) > 0) return;
    te::visit(Expr(node.atom()->a) + node.atom()->b, add);
    found.push_back(node);
  };
  visit_nodes(function.body, add);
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
  while (remove_lets(block, ids_of(block, te::Op::Var))) continue;
}

}  // namespace sureshot::loop
