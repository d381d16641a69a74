#include "graph/operands.h"

#include <algorithm>

#include "te/visit.h"

namespace sureshot {

te::Program rewrite_loads(te::Program program, const std::function<te::Expr(const te::Expr& load)>& rule) {
  for (te::Stage& stage : program.stages) {
    stage.body = te::rewrite(
        stage.body, [&](const te::Expr& node) { return node.op() == te::Op::Load ? rule(node) : node; });
  }
  return program;
}

te::Program program_over_values(const Node& node) {
  return rewrite_loads(node.program,
                       [&](const te::Expr& load) { return load.with_id(node.inputs[load.id()]); });
}

Node node_over_operands(te::Program program, std::vector<std::string> sources) {
  Node node{.sources = std::move(sources)};
  node.program = rewrite_loads(std::move(program), [&](const te::Expr& load) {
    const int64_t operand = std::ranges::find(node.inputs, load.id()) - node.inputs.begin();
    if (operand == node.inputs.size()) node.inputs.push_back(load.id());
    return load.with_id(static_cast<int>(operand));
  });
  return node;
}

}  // namespace sureshot
