#include "loop/redirect.h"

#include "support/overloaded.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

void rewrite(Block& block, const std::function<Expr(const Expr&)>& rule) {
  const auto all = [&](std::initializer_list<Expr*> roots, std::initializer_list<Block*> blocks = {}) {
    for (Expr* root : roots) *root = te::rewrite(*root, rule);
    for (Block* inner : blocks) rewrite(*inner, rule);
  };
  for (Statement& statement : block) {
    std::visit(Overloaded{[&](For& s) {
                            all({&s.begin, &s.end}, {&s.body});
                            if (s.condition) all({&*s.condition});
                          },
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

Expr packed_position(const Expr& address, const te::Packing& packing) {
  const auto along = [&](const te::Packing::Axis& axis) {
    return axis.extent == 1 ? Expr(0) : mod(floor_div(address, axis.stride), axis.extent);
  };
  Expr position = 0;
  for (const te::Packing::Axis& axis : packing.outer) position = position * axis.extent + along(axis);
  position = position * packing.panels() + floor_div(along(packing.columns), packing.width);
  const std::vector<te::Packing::Axis> grouped = packing.grouped_depth();
  for (size_t i = 0; i < grouped.size(); ++i) {
    const int64_t group = i + 1 == grouped.size() ? packing.group : 1;
    position = position * grouped[i].extent + floor_div(along(packing.depth[i]), group);
  }
  position = position * packing.width + mod(along(packing.columns), packing.width);
  return packing.group == 1 ? position
                            : position * packing.group + mod(along(packing.depth.back()), packing.group);
}

}  // namespace

void load_from_output(Function& function, int input) {
  rewrite(function.body, [&](const Expr& node) {
    return node.op() == te::Op::Load && node.id() == input ? node.with_id(function.output) : node;
  });
}

void load_from_packed(Function& function, int input, const te::Packing& packing) {
  function.buffers[input].elements = packing.elements();
  rewrite(function.body, [&](const Expr& node) {
    if (node.op() != te::Op::Load || node.id() != input) return node;
    return node.with_args({te::simplify(packed_position(node.arg(0), packing), function.ranges)});
  });
}

}  // namespace sureshot::loop
