#include "loop/dots.h"

#include <algorithm>

#include "loop/uses.h"
#include "te/narrow.h"

namespace sureshot::loop {

std::optional<DotInstruction> instruction_for(const Expr& left, const Expr& right, int64_t depth,
                                              std::span<const DotInstruction> instructions) {
  const auto found = std::ranges::find_if(instructions, [&](const DotInstruction& dot) {
    return dot.depth == depth &&
           std::minmax({dot.first, dot.second}) == std::minmax({left.type(), right.type()}) &&
           (is_float(dot.total) || te::largest_product(left, right) <= dot.largest_product);
  });
  return found == instructions.end() ? std::nullopt : std::optional(*found);
}

bool has_dots(const Function& function) {
  bool found = false;
  visit_nodes(function.body, te::Op::Dot, [&](const Expr&) { found = true; });
  return found;
}

std::vector<DotInstruction> dots_in(const Function& function, const Target& target) {
  const std::vector<DotInstruction> available = dots_of(target);
  std::vector<DotInstruction> used;
  const auto note = [&](const DotInstruction& dot) {
    if (std::ranges::count(used, dot.name, &DotInstruction::name) == 0) used.push_back(dot);
  };
  visit_nodes(function.body, te::Op::Dot, [&](const Expr& node) {
    if (const auto dot = instruction_for(node, available)) note(*dot);
  });
  visit_calls(function.body, [&](const Call& call) {
    if (call.dot != nullptr) note(*call.dot);
  });
  return used;
}

}  // namespace sureshot::loop
