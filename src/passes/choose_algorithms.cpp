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
  explicit Market(Graph& graph) : graph_(graph), usual_sizes_(judged_sizes(graph.symbols)) {}

  bool has_offer(ValueId id) const { return offers_.contains(id); }

  /// Has the ways to compute a value judged at these sizes too, which then count as much as the usual ones.
  void also_judge_at(ValueId id, std::vector<int64_t> sizes) { other_sizes_[id] = std::move(sizes); }

  /// `helpers` are the values that only this way needs.
  void offer(ValueId id, const Value& result, std::span<const ValueId> helpers = {}, double margin = 1) {
    Offer offer{result, {kernels_of(result, helpers, usual_sizes_)}, margin};
    if (other_sizes_.contains(id)) offer.runs.push_back(kernels_of(result, helpers, other_sizes_.at(id)));
    offers_[id].push_back(std::move(offer));
  }

  void settle(const Judge& judge) && {
    const std::vector<double> times = judge(kernels_);
    const auto geometric_mean = [&](const Offer& offer) {
      double product = 1;
      for (const std::vector<size_t>& run : offer.runs) {
        double sum = 0;
        for (const size_t kernel : run) sum += times[kernel];
        product *= sum;
      }
      return std::pow(product, 1 / static_cast<double>(offer.runs.size())) * offer.margin;
    };
    for (auto& [id, all] : offers_)
      graph_[id] = std::move(std::ranges::min_element(all, {}, geometric_mean)->result);
  }

 private:
  using Sizes = std::vector<int64_t>;

  struct Offer {
    Value result;
    std::vector<std::vector<size_t>> runs;  ///< its kernels, at each of the sizes that it is judged at
    double margin;
  };

  std::vector<size_t> kernels_of(const Value& result, std::span<const ValueId> helpers, const Sizes& sizes) {
    std::vector<size_t> kernels{number_of(result, sizes)};
    for (const ValueId helper : helpers) {
      if (graph_[helper].node() != nullptr) kernels.push_back(number_of(graph_[helper], sizes));
    }
    return kernels;
  }

  size_t number_of(const Value& value, const Sizes& sizes) {
    te::Kernel kernel{{}, operand_in_order(value), value.node()->program};
    for (const ValueId input : value.node()->inputs) kernel.inputs.push_back(operand_in_order(graph_[input]));
    const auto [entry, is_new] = numbers_.emplace(std::pair(to_string(kernel), sizes), kernels_.size());
    if (!is_new) return entry->second;
    te::Kernel& flat = kernels_.emplace_back(flat_kernel(graph_, value));
    if (!te::is_fixed(flat)) flat.usual = sizes;
    return entry->second;
  }

  Graph& graph_;
  Sizes usual_sizes_;
  std::map<ValueId, Sizes> other_sizes_;
  std::vector<te::Kernel> kernels_;
  std::map<std::pair<std::string, Sizes>, size_t> numbers_;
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
    // A decoder runs a prompt once, and then many single rows, for which only the weights' bytes count.
    const auto one_row = layer->sizes_for_one_row(graph_.symbols);
    if (one_row && !is_fixed(layer->value.shape) && !market_.has_offer(id))
      market_.also_judge_at(id, *one_row);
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
