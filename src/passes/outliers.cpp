#include "passes/outliers.h"

#include <algorithm>

#include "te/visit.h"

namespace sureshot {
namespace {

/// It sums along rows, takes a root, and has an element for each that it sums.
bool is_norm(const te::Program& program) {
  const auto sums = [](const te::Stage& stage) { return stage.reducer == te::Reducer::Sum; };
  const auto takes_root = [](const te::Stage& stage) {
    return !te::find_all(stage.body, te::Op::Sqrt).empty();
  };
  return std::ranges::any_of(program.stages, sums) && std::ranges::any_of(program.stages, takes_root) &&
         element_count(program.shape()) == element_count(program.extents);
}

}  // namespace

bool may_have_outliers(const Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  return std::ranges::any_of(graph.values, [&](const Value& norm) {
    if (norm.node() == nullptr || !is_norm(norm.node()->program)) return false;
    std::vector<ValueId> streams = norm.node()->inputs;
    std::erase_if(streams, [&](ValueId input) {
      return element_count(graph[input].shape) != element_count(norm.shape);
    });
    // With two, the norm has taken in the residual sum, which therefore goes no further.
    return streams.size() == 1 && readers[streams.front()] > 1;
  });
}

}  // namespace sureshot
