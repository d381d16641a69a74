#include "passes/choose_algorithms.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "passes/attention.h"
#include "passes/block_sums.h"
#include "passes/byte_products.h"
#include "passes/outliers.h"
#include "passes/prune.h"
#include "passes/winograd.h"
#include "passes/zero_points.h"
#include "te/narrow.h"
#include "te/symbols.h"

namespace sureshot {
namespace {

/// What Winograd's algorithm has to gain. It rounds more, and its weights are larger.
constexpr double kWinogradMargin = 1.1;

/// What a product has to gain by rounding its data to a narrower type.
constexpr double kRoundingMargin = 1.1;

/// What attention in one kernel counts for, where storing its scores would cost much.
constexpr double kLeanAttentionMargin = 0.25;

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

/// The ways to compute some of a graph's values.
class Market {
 public:
  explicit Market(Graph& graph) : graph_(graph) {}

  bool has_offer(ValueId id) const { return offers_.contains(id); }

  /// `helpers` are the values that only this way needs.
  void offer(ValueId id, const Value& result, std::span<const ValueId> helpers = {}, double margin = 1) {
    Offer offer{result, {number_of(result)}, margin};
    for (const ValueId helper : helpers) {
      if (graph_[helper].node() != nullptr) offer.kernels.push_back(number_of(graph_[helper]));
    }
    offers_[id].push_back(std::move(offer));
  }

  void settle(const Judge& judge) && {
    const std::vector<int64_t> sizes = judged_sizes(graph_.symbols);
    for (te::Kernel& kernel : kernels_) {
      if (!te::is_fixed(kernel)) kernel.usual = sizes;
    }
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

/// A product's data rounded to bfloat16, if its weights have that type.
std::optional<Value> rounded_to_bf16(const WeightedSum& layer) {
  if (!te::fits(layer.weights, DType::BF16)) return std::nullopt;
  const te::Expr data = te::cast(DType::F32, te::cast(DType::BF16, layer.data));
  return layer.with_term(layer.padded(data * layer.weights), std::identity());
}

/// Finds the ways to compute each value.
class Chooser {
 public:
  Chooser(Graph& graph, const Algorithms& allowed)
      : graph_(graph),
        allowed_(allowed),
        market_(graph),
        winograd_(graph),
        attention_(graph, allowed.on_cpu),
        blocks_(graph),
        zero_points_(graph, allowed.dot_bytes),
        has_outliers_(allowed.to_bytes && may_have_outliers(graph)) {
    if (allowed.to_bytes) bytes_.emplace(graph);
  }

  void run(const Judge& judge) && {
    for (ValueId id = 0, end = graph_.size(); id < end; ++id) {
      if (allowed_.online_softmax) offer_attention(id);
      for (const int64_t tile : allowed_.winograd ? winograd_.tiles(id) : std::vector<int64_t>())
        offer(id, kWinogradMargin, [&] { return winograd_.rewrite(id, tile); });
      if (allowed_.typed_products) offer_types(id);
    }
    std::move(market_).settle(judge);
  }

 private:
  /// Offers what `rewrite` gives, with the values that it adds to the graph, beside the value as it is.
  void offer(ValueId id, double margin, const std::function<std::optional<Value>()>& rewrite) {
    const ValueId first = graph_.size();
    const std::optional<Value> result = rewrite();
    if (!result) return;
    std::vector<ValueId> added(graph_.size() - first);
    std::iota(added.begin(), added.end(), first);
    if (!market_.has_offer(id)) market_.offer(id, graph_[id]);
    market_.offer(id, *result, added, margin);
  }

  void offer_attention(ValueId id) {
    const auto merged = attention_.merge(id);
    if (!merged) return;
    market_.offer(id, graph_[id], std::span(merged->parts).first(2));
    // The scores of the longest text would need room, whichever is faster for the typical one.
    const bool is_lean = allowed_.saves_memory || !is_fixed(graph_[merged->parts.front()].shape);
    market_.offer(id, merged->result, {}, is_lean ? kLeanAttentionMargin : 1);
  }

  void offer_types(ValueId id) {
    const std::optional<WeightedSum> layer = match_weighted_sum(graph_, graph_[id]);
    if (!layer) return;
    offer(id, 1, [&] { return zero_points_.lift(layer->value); });
    if (allowed_.on_cpu) offer(id, 1, [&] { return blocks_.rewrite(*layer, /*in_bytes=*/false); });
    if (bytes_ || blocks_.model_allows_bytes(*layer))
      offer(id, kRoundingMargin, [&] { return blocks_.rewrite(*layer, /*in_bytes=*/true); });
    if (allowed_.to_bf16) offer(id, kRoundingMargin, [&] { return rounded_to_bf16(*layer); });
    if (bytes_) offer(id, kRoundingMargin, [&] { return in_bytes(*layer); });
  }

  /// A product of floats as one of bytes. Where tokens may have outliers, each block of one has its own
  /// scale.
  std::optional<Value> in_bytes(const WeightedSum& layer) {
    if (has_outliers_ && layer.sum().reduced.size() == 1) {
      // The blocks are signed, so the weights take the place that an instruction has for its other type.
      const DType type = allowed_.dot_bytes.empty() ? DType::I8 : allowed_.dot_bytes.front();
      const auto narrow = bytes_.value().rewrite_weights(layer, type);
      const auto sum = narrow ? match_weighted_sum(graph_, *narrow) : std::nullopt;
      return sum ? blocks_.rewrite(*sum, /*in_bytes=*/true) : std::nullopt;
    }
    const std::optional<Value> quantized = bytes_.value().rewrite(layer);
    return quantized ? zero_points_.lift(*quantized).value_or(*quantized) : quantized;
  }

  Graph& graph_;
  Algorithms allowed_;
  Market market_;
  Winograd winograd_;
  AttentionMerger attention_;
  BlockSums blocks_;
  ZeroPoints zero_points_;
  std::optional<ByteProducts> bytes_;
  bool has_outliers_;
};

}  // namespace

Graph choose_algorithms(Graph graph, const Algorithms& allowed, const Judge& judge) {
  Chooser(graph, allowed).run(judge);
  return prune(std::move(graph));
}

}  // namespace sureshot
