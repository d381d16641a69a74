#include "loop/invariants.h"

#include <algorithm>
#include <unordered_map>

#include "loop/uses.h"
#include "support/overloaded.h"
#include "te/linear.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

class Hoister {
 public:
  explicit Hoister(const Function& function) : next_variable_(function.ranges.rbegin()->first + 1) {
    visit_nodes(function.body, te::Op::Var,
                [&](const Expr& node) { next_variable_ = std::max(next_variable_, node.id() + 1); });
  }

  void run(Block& block) {
    Block done;
    for (Statement& statement : block) {
      std::visit(Overloaded{[&](For& loop) { run(loop, done); }, [&](Vector& vector) { run(vector.body); },
                            [&](Let& let) { depths_[let.variable] = loops_.size(); },
                            [&](If& branch) {
                              run(branch.then);
                              run(branch.otherwise);
                            },
                            [&](Store& store) {
                              store = {store.buffer, shortened(store.index), in_loads(store.value)};
                            },
                            [&](Prefetch& prefetch) { prefetch.index = shortened(prefetch.index); },
                            [](const Fence&) {}, [](const Call&) {}},
                 statement);
      done.push_back(std::move(statement));
    }
    block = std::move(done);
  }

 private:
  /// What goes before a loop.
  struct Preamble {
    Block lets;
    std::unordered_map<Expr, int> variables;
  };

  void run(For& loop, Block& before) {
    loops_.emplace_back();
    depths_[loop.variable] = loops_.size();
    run(loop.body);
    std::ranges::move(loops_.back().lets, std::back_inserter(before));
    loops_.pop_back();
  }

  /// How many of the loops that are open a term has to stay in.
  size_t depth_of(const Expr& term) const {
    if (term.has(te::Op::Load) || term.has(te::Op::Checked)) return loops_.size();
    size_t depth = 0;
    te::visit(term, te::Op::Var, [&](const Expr& node) {
      const auto known = depths_.find(node.id());  // lanes are not among them
      depth = std::max(depth, known == depths_.end() ? loops_.size() : known->second);
    });
    return depth;
  }

  /// The constant stays apart, so that neighbouring accesses share the rest.
  Expr shortened(const Expr& index) {
    if (loops_.empty()) return index;
    const te::Linear sum = te::linearize(index);
    std::vector<te::Linear> by_depth(loops_.size() + 1);
    for (const auto& [atom, coefficient] : sum.terms) by_depth[depth_of(atom)].add(atom, coefficient);
    for (size_t depth = 0; depth < loops_.size(); ++depth)
      by_depth[depth + 1].add(te::linearize(named(by_depth[depth].to_expr(), loops_[depth])));
    by_depth.back().constant = sum.constant;
    return by_depth.back().to_expr();
  }

  Expr named(const Expr& value, Preamble& preamble) {
    if (value.args().empty()) return value;
    const auto [entry, is_new] = preamble.variables.emplace(value, next_variable_);
    if (is_new) preamble.lets.emplace_back(Let{next_variable_++, value});
    return te::var(entry->second);
  }

  Expr in_loads(const Expr& value) {
    return te::rewrite(value, te::Op::Load, [&](const Expr& load) {
      return load.arg(0).has(te::Op::Load) ? load : load.with_args({shortened(load.arg(0))});
    });
  }

  int next_variable_;
  std::vector<Preamble> loops_;  // those that are open, the outermost first
  std::map<int, size_t> depths_{{Function::kTask, 0}, {Function::kFirstTask, 0}};  // of the variables
};

}  // namespace

Function hoist_invariants(Function function) {
  Hoister(function).run(function.body);
  return function;
}

}  // namespace sureshot::loop
