#include "passes/market.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "te/flatten.h"
#include "te/symbols.h"

namespace sureshot {
namespace {

/// One algorithm has to serve all sizes. Large weights cost a small run a far greater share of its time than
/// they save a large one, so open sizes are judged somewhat below the usual.
std::vector<int64_t> judged_sizes(std::span<const Symbol> symbols) {
  constexpr double kShare = 0.625;
  if (std::ranges::none_of(symbols, &Symbol::is_open)) return {};
  std::vector<int64_t> sizes;
  for (const Symbol& symbol : symbols) {
    const int64_t smaller = std::llround(kShare * static_cast<double>(symbol.typical()));
    sizes.push_back(symbol.is_open() ? std::max(smaller, symbol.range.min) : symbol.typical());
  }
  return sizes;
}

}  // namespace

Market::Market(Graph& graph, Judge judge, Orders imposed)
    : graph_(graph),
      judge_(std::move(judge)),
      imposed_(std::move(imposed)),
      usual_sizes_(judged_sizes(graph.symbols)) {}

void Market::offer(ValueId id, const Value& result, std::span<const ValueId> others, double margin) {
  Offer offer{result, {}, margin};
  std::swap(graph_[id], offer.result);  // for as long as its kernels are made
  const auto add_run = [&](const Sizes& sizes) {
    std::vector<size_t>& run = offer.runs.emplace_back(1, number_of(id, sizes));
    for (const ValueId other : others) {
      if (graph_[other].node() != nullptr) run.push_back(number_of(other, sizes));
    }
  };
  add_run(usual_sizes_);
  if (other_sizes_.contains(id)) add_run(other_sizes_.at(id));
  std::swap(graph_[id], offer.result);
  offers_[id].push_back(std::move(offer));
}

void Market::offer(ValueId id, double margin, const Rewrite& rewrite, std::span<const ValueId> others) {
  const ValueId first = graph_.size();
  const std::optional<Value> result = rewrite();
  if (!result) return;
  std::vector<ValueId> counted(others.begin(), others.end());
  if (!has_offer(id)) offer(id, graph_[id], counted);
  for (ValueId added = first; added < graph_.size(); ++added) counted.push_back(added);
  offer(id, *result, counted, margin);
}

void Market::settle() {
  if (!unjudged_.empty()) std::ranges::copy(judge_(std::exchange(unjudged_, {})), std::back_inserter(times_));
  const auto geometric_mean = [&](const Offer& offer) {
    double product = 1;
    for (const std::vector<size_t>& run : offer.runs) {
      double sum = 0;
      for (const size_t kernel : run) sum += times_[kernel];
      product *= sum;
    }
    return std::pow(product, 1 / static_cast<double>(offer.runs.size())) * offer.margin;
  };
  for (auto& [id, all] : std::exchange(offers_, {}))
    graph_[id] = std::move(std::ranges::min_element(all, {}, geometric_mean)->result);
}

const std::vector<int>& Market::order_of(ValueId id) const {
  const auto found = imposed_.find(id);
  return found != imposed_.end() ? found->second : graph_[id].order;
}

te::Kernel Market::kernel_of(ValueId id) const { return te::flatten(unflattened(id)); }

te::Kernel Market::unflattened(ValueId id) const {
  const auto operand_of = [&](ValueId each) {
    te::Operand operand = operand_in_order({graph_[each].type, graph_[each].shape, order_of(each)});
    operand.constant = graph_[each].constant() != nullptr;
    return operand;
  };
  const Node& node = *graph_[id].node();
  te::Kernel kernel{{}, operand_of(id), node.program};
  std::ranges::transform(node.inputs, std::back_inserter(kernel.inputs), operand_of);
  return kernel;
}

size_t Market::number_of(ValueId id, const Sizes& sizes) {
  const te::Kernel kernel = unflattened(id);
  const auto [entry, is_new] = numbers_.emplace(std::pair(to_string(kernel), sizes), numbers_.size());
  if (!is_new) return entry->second;
  te::Kernel& flat = unjudged_.emplace_back(te::flatten(kernel));
  if (!te::is_fixed(flat)) flat.usual = sizes;
  return entry->second;
}

}  // namespace sureshot
