#include "passes/choose_algorithms.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "passes/attention.h"
#include "passes/prune.h"
#include "passes/winograd.h"

namespace sureshot {
namespace {

/// What Winograd's algorithm has to gain. It rounds more, and its weights are larger.
constexpr double kWinogradMargin = 1.1;

constexpr double kSymbolicAttentionMargin = 0.25;

/// The ways to compute some of a graph's values.
class Market {
 public:
  explicit Market(Graph& graph) : graph_(graph) {}

  /// `helpers` are the values that only this way needs.
  void offer(ValueId id, const Value& result, std::span<const ValueId> helpers = {}, double margin = 1) {
    Offer offer{result, {number_of(result)}, margin};
    for (const ValueId helper : helpers) {
      if (graph_[helper].node() != nullptr) offer.kernels.push_back(number_of(graph_[helper]));
    }
    offers_[id].push_back(std::move(offer));
  }

  void settle(const Judge& judge) && {
    const std::vector<double> times = judge(kernels_);
    const auto total = [&](const Offer& offer) {
      double sum = 0;
      for (const size_t kernel : offer.kernels) sum += times[kernel];
      return sum * offer.margin;
    };
    for (auto& [id, all] : offers_) graph_[id] = std::move(std::ranges::min_element(all, {}, total)->result);
  }

 private:
  struct Offer {
    Value result;
    std::vector<size_t> kernels;
    double margin;
  };

  size_t number_of(const Value& value) {
    te::Kernel kernel{{}, operand_in_order(value), value.node()->program};
    for (const ValueId input : value.node()->inputs) kernel.inputs.push_back(operand_in_order(graph_[input]));
    const auto [entry, is_new] = numbers_.emplace(to_string(kernel), kernels_.size());
    if (is_new) kernels_.push_back(flat_kernel(graph_, value));
    return entry->second;
  }

  Graph& graph_;
  std::vector<te::Kernel> kernels_;
  std::map<std::string, size_t> numbers_;
  std::map<ValueId, std::vector<Offer>> offers_;
};

}  // namespace

Graph choose_algorithms(Graph graph, const Algorithms& allowed, const Judge& judge) {
  Market market(graph);
  Winograd winograd(graph);
  AttentionMerger attention(graph, allowed.on_cpu);
  for (ValueId id = 0, end = graph.size(); id < end; ++id) {
    if (const auto merged = allowed.online_softmax ? attention.merge(id) : std::nullopt) {
      market.offer(id, graph[id], std::span(merged->parts).first(2));
      // The scores of the longest text would need room, whichever is faster for the typical one.
      market.offer(id, merged->result, {},
                   is_fixed(graph[merged->parts.front()].shape) ? 1 : kSymbolicAttentionMargin);
    }
    const std::vector<int64_t> tiles = allowed.winograd ? winograd.tiles(id) : std::vector<int64_t>();
    if (!tiles.empty()) market.offer(id, graph[id]);
    for (const int64_t tile : tiles) {
      const ValueId first = graph.size();
      const Value result = winograd.rewrite(id, tile);
      std::vector<ValueId> added(graph.size() - first);
      std::iota(added.begin(), added.end(), first);
      market.offer(id, result, added, kWinogradMargin);
    }
  }
  std::move(market).settle(judge);
  return prune(std::move(graph));
}

}  // namespace sureshot
