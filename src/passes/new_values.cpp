#include "passes/new_values.h"

#include <algorithm>
#include <ranges>

#include "graph/operands.h"
#include "te/forms.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;

Value value_like(const Value& like, te::Program program) {
  const DType type = program.type();
  return {type, like.shape, like.order,
          node_over_operands(te::simplify(std::move(program)), like.node()->sources)};
}

Value map_like(const Value& like, const Expr& body) {
  return value_like(like, {like.shape, {{.axes = like.node()->program.stages.back().axes, .body = body}}});
}

te::Program with_one_epilogue(const te::Program& program) {
  const auto is_alike = [&](const te::Stage& stage) { return stage.axes == program.stages.front().axes; };
  const bool is_plain =
      std::ranges::all_of(program.stages | std::views::take(program.stages.size() - 1), is_alike) &&
      element_count(program.extents_of(program.stages.front().axes)) == element_count(program.shape());
  return is_plain ? te::simplify(te::inline_stages(program, [](int) { return false; })) : program;
}

Expr own_element(const Graph& graph, ValueId id) {
  return te::load(id, graph[id].type, te::as_indices(graph[id].node()->program.stages.back().axes));
}

Expr add_stages(Graph& graph, const Shape& extents, std::vector<te::Stage> stages,
                const std::vector<std::string>& sources) {
  // A node's variables are its axes, and then those that it reduces.
  te::Program program;
  te::Substitution renamed;
  const auto rename = [&](std::vector<int>& axes) {
    for (int& axis : axes) {
      if (renamed.try_emplace(axis, te::var(static_cast<int>(renamed.size()))).second)
        program.extents.push_back(extents[axis]);
      axis = renamed.at(axis).id();
    }
  };
  const te::Indices at = te::as_indices(stages.back().axes);
  std::vector<int> order = stages.back().axes;
  rename(order);
  for (te::Stage& stage : stages) {
    rename(stage.axes);
    rename(stage.reduced);
    stage.body = te::substitute(stage.body, renamed);
  }
  program.stages = std::move(stages);
  const DType type = program.type();
  const Shape shape = program.shape();
  return te::load(
      graph.add({type, shape, order, node_over_operands(te::simplify(std::move(program)), sources)}), type,
      at);
}

}  // namespace sureshot
