#include "passes/choose_algorithms.h"

#include <algorithm>
#include <map>

#include "passes/prune.h"
#include "passes/winograd.h"
#include "te/flatten.h"

namespace sureshot {
namespace {

/// What another algorithm has to gain. It rounds more, and its weights are larger.
constexpr double kMargin = 1.1;

struct Offer {
  Value result;
  std::vector<size_t> kernels;
};

}  // namespace

Graph choose_algorithms(Graph graph, const Judge& judge) {
  std::vector<te::Kernel> kernels;
  std::map<std::string, size_t> numbers;
  const auto number_of = [&](const Value& value) {
    te::Kernel kernel{{}, operand_in_order(value), value.node()->program};
    for (const ValueId input : value.node()->inputs) kernel.inputs.push_back(operand_in_order(graph[input]));
    const auto [entry, is_new] = numbers.emplace(to_string(kernel), kernels.size());
    if (is_new) kernels.push_back(te::flatten(kernel));
    return entry->second;
  };

  std::map<ValueId, std::vector<Offer>> offers;
  Winograd winograd(graph);
  for (ValueId id = 0, end = graph.size(); id < end; ++id) {
    for (const int64_t tile : winograd.tiles(id)) {
      if (!offers.contains(id)) offers[id].push_back({graph[id], {number_of(graph[id])}});
      const ValueId first = graph.size();
      Offer offer{winograd.rewrite(id, tile)};
      offer.kernels.push_back(number_of(offer.result));
      for (ValueId added = first; added < graph.size(); ++added) {
        if (graph[added].node() != nullptr) offer.kernels.push_back(number_of(graph[added]));
      }
      offers[id].push_back(std::move(offer));
    }
  }
  if (offers.empty()) return graph;

  const std::vector<double> times = judge(kernels);
  for (auto& [id, all] : offers) {
    const auto total = [&](const Offer& offer) {
      double sum = 0;
      for (const size_t kernel : offer.kernels) sum += times[kernel];
      return &offer == all.data() ? sum : sum * kMargin;
    };
    graph[id] = std::move(std::ranges::min_element(all, {}, total)->result);
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
