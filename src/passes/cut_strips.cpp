#include "passes/cut_strips.h"

#include <ranges>

#include "graph/join.h"
#include "passes/prune.h"
#include "support/error.h"

namespace sureshot {
namespace {

class Cutter {
 public:
  Cutter(Graph& graph, const Chain& chain, std::optional<int> number, CropConstant crop_constant = {})
      : graph_(graph),
        chain_(chain),
        number_(number),
        crop_constant_(std::move(crop_constant)),
        last_(graph[chain.nodes.back()]) {}

  void run() && {
    const ValueId all = cut(whole(last_.shape), last_.order);
    graph_[chain_.nodes.back()] = graph_[all];
  }

 private:
  /// A value that holds the region, joined from its strips along these axes.
  ValueId cut(Region region, std::span<const int> axes) {
    if (axes.empty()) return add_strip(region);
    const int axis = axes.front();
    const int64_t extent = last_.shape[axis].value();
    std::vector<ValueId> parts;
    for (int64_t begin = 0; begin < extent; begin += chain_.strip[axis]) {
      region[axis] = {begin, std::min(begin + chain_.strip[axis], extent) - 1};
      parts.push_back(cut(region, axes.subspan(1)));
    }
    if (parts.size() == 1) return parts.front();
    Value join = join_of(graph_, parts, axis, last_.node()->sources);
    join.order = last_.order;
    return graph_.add(std::move(join));
  }

  ValueId add_strip(const Region& region) {
    Demand demand(graph_, chain_.nodes.back(), region);
    for (const ValueId node : std::views::reverse(chain_.nodes)) demand.add(node);
    CHECK(demand.of(chain_.nodes.back()) == region) << "a strip cuts through a reduction";

    std::map<ValueId, Piece> pieces;
    for (const ValueId input : last_.node()->inputs) {
      if (crop_constant_ && graph_[input].constant() != nullptr && demand.has(input))
        pieces.emplace(input, Piece{crop_constant_(input, demand.of(input)), demand.of(input)});
    }
    for (const ValueId node : chain_.nodes) {
      Value value = crop(graph_, graph_[node], demand.of(node), pieces);
      if (number_) value.node()->strip = Strip{*number_, strips_};
      pieces.emplace(node, Piece{graph_.add(std::move(value)), demand.of(node)});
    }
    ++strips_;
    return pieces.at(chain_.nodes.back()).value;
  }

  Graph& graph_;
  const Chain& chain_;
  std::optional<int> number_;
  CropConstant crop_constant_;
  Value last_;
  int strips_ = 0;
};

}  // namespace

Graph cut_strips(Graph graph, std::span<const Chain> chains) {
  for (int i = 0; i < chains.size(); ++i) Cutter(graph, chains[i], i).run();
  return prune(std::move(graph));
}

void cut_node(Graph& graph, ValueId node, const std::vector<int64_t>& size,
              const CropConstant& crop_constant) {
  Cutter(graph, {{node}, size}, std::nullopt, crop_constant).run();
}

}  // namespace sureshot
