#include "loop/in_place.h"

#include "support/overloaded.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

void rewrite(Block& block, const std::function<Expr(const Expr&)>& rule) {
  const auto all = [&](std::initializer_list<Expr*> roots, std::initializer_list<Block*> blocks = {}) {
    for (Expr* root : roots) *root = te::rewrite(*root, rule);
    for (Block* inner : blocks) rewrite(*inner, rule);
  };
  for (Statement& statement : block) {
    std::visit(Overloaded{[&](For& s) { all({&s.begin, &s.end}, {&s.body}); },
                          [&](Vector& s) { all({}, {&s.body}); }, [&](Let& s) { all({&s.value}); },
                          [&](If& s) { all({&s.condition}, {&s.then, &s.otherwise}); },
                          [&](Store& s) { all({&s.index, &s.value}); }, [&](Prefetch& s) { all({&s.index}); },
                          [&](Call& s) {
                            for (Expr& arg : s.args) all({&arg});
                          },
                          [](Fence&) {}},
               statement);
  }
}

}  // namespace

void load_from_output(Function& function, int input) {
  rewrite(function.body, [&](const Expr& node) {
    return node.op() == te::Op::Load && node.id() == input ? node.with_id(function.output) : node;
  });
}

}  // namespace sureshot::loop
