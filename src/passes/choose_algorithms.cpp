#include "passes/choose_algorithms.h"

#include "passes/attention.h"
#include "passes/block_sums.h"
#include "passes/byte_products.h"
#include "passes/outliers.h"
#include "passes/prune.h"
#include "passes/separable.h"
#include "passes/winograd.h"
#include "passes/zero_points.h"
#include "te/narrow.h"

namespace sureshot {
namespace {

/// What Winograd's algorithm has to gain. It rounds more, and its weights are larger.
constexpr double kWinogradMargin = 1.1;

/// What a product has to gain by rounding its data to a narrower type.
constexpr double kRoundingMargin = 1.1;

/// What attention in one kernel counts for, where storing its scores would cost much.
constexpr double kLeanAttentionMargin = 0.25;

/// A product's data rounded to bfloat16, if its weights have that type.
std::optional<Value> rounded_to_bf16(const WeightedSum& layer) {
  if (!te::fits(layer.weights, DType::BF16)) return std::nullopt;
  const te::Expr data = te::cast(DType::F32, te::cast(DType::BF16, layer.data));
  return layer.with_term(layer.padded(data * layer.weights), std::identity());
}

/// Finds the ways to compute each value.
class Chooser {
 public:
  Chooser(Graph& graph, const Algorithms& allowed, const Judge& judge)
      : graph_(graph),
        allowed_(allowed),
        market_(graph, judge),
        winograd_(graph),
        attention_(graph, allowed.on_cpu),
        blocks_(graph),
        zero_points_(graph, allowed.dot_bytes),
        has_outliers_(allowed.to_bytes && may_have_outliers(graph)) {
    if (allowed.to_bytes) bytes_.emplace(graph);
  }

  void run() && {
    for (ValueId id = 0, end = graph_.size(); id < end; ++id) {
      if (allowed_.online_softmax) offer_attention(id);
      for (const int64_t tile : allowed_.winograd ? winograd_.tiles(id) : std::vector<int64_t>())
        market_.offer(id, kWinogradMargin, [&] { return winograd_.rewrite(id, tile); });
      if (allowed_.separable) market_.offer(id, 1, [&] { return separate_window(graph_, id); });
      if (allowed_.typed_products) offer_types(id);
    }
    market_.settle();
  }

 private:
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
    market_.offer(id, 1, [&] { return zero_points_.lift(layer->value); });
    if (allowed_.on_cpu) market_.offer(id, 1, [&] { return blocks_.rewrite(*layer, /*in_bytes=*/false); });
    if (bytes_ || blocks_.model_allows_bytes(*layer))
      market_.offer(id, kRoundingMargin, [&] { return blocks_.rewrite(*layer, /*in_bytes=*/true); });
    if (allowed_.to_bf16) market_.offer(id, kRoundingMargin, [&] { return rounded_to_bf16(*layer); });
    if (bytes_) market_.offer(id, kRoundingMargin, [&] { return in_bytes(*layer); });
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
  Chooser(graph, allowed, judge).run();
  return prune(std::move(graph));
}

}  // namespace sureshot
