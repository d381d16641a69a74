#include "graph/join.h"

#include <numeric>

#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// Finds the part that holds an element by bisection, so that the expression stays shallow however many parts
/// there are. Part i begins at `starts[i]`.
te::Expr element_of(int first, int count, const Shape& starts, int axis, DType type, te::Indices at) {
  if (count == 1) {
    at[axis] = at[axis] - starts[first];
    return te::load(first, type, std::move(at));
  }
  const int half = count / 2;
  return guard(at[axis] < starts[first + half], element_of(first, half, starts, axis, type, at),
               element_of(first + half, count - half, starts, axis, type, at));
}

}  // namespace

Value join_of(const Graph& graph, const std::vector<ValueId>& parts, int axis,
              std::vector<std::string> sources) {
  Value whole{graph[parts.front()].type, graph[parts.front()].shape};
  Shape starts;
  whole.shape[axis] = 0;
  for (const ValueId part : parts)
    whole.shape[axis] = starts.emplace_back(whole.shape[axis]) + graph[part].shape[axis];

  te::Stage stage{std::vector<int>(whole.shape.size())};
  std::iota(stage.axes.begin(), stage.axes.end(), 0);
  stage.body =
      element_of(0, static_cast<int>(parts.size()), starts, axis, whole.type, te::as_indices(stage.axes));
  whole.definition = Node{parts, te::simplify({whole.shape, {stage}}), std::move(sources), axis};
  return whole;
}

}  // namespace sureshot
