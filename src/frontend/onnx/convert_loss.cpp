// Losses, which models that score their own inputs have.

#include <array>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using te::Expr;

Tensor negative_likelihood(Call& node, const Tensor& scores) {
  const Tensor labels = node.input(1);
  const std::optional<Tensor> weights = node.optional_input(2);
  const std::optional<int64_t> ignored = node.find<int64_t>("ignore_index");
  ops::require_float(scores);
  ops::require_indices(labels);
  Shape shape = scores.shape();
  shape.erase(shape.begin() + 1);
  ops::require_shape(labels, shape);
  if (weights) ops::require_one_per_channel(*weights, scores);
  node.builder().require_at_most(1, scores.dim(1), "there are no classes");

  const auto for_each_label = [&](const std::function<Expr(te::Indices, const Expr&)>& value) {
    return node.builder().compute(shape, [&](const te::Indices& at) {
      const Expr label = te::cast(DType::I64, labels(at));
      const Expr counts = ignored ? !equal(label, *ignored) : te::boolean(true);
      return select(counts, value(at, te::checked(select(counts, label, 0), scores.dim(1))),
                    te::constant(scores.type(), 0));
    });
  };
  const auto weight_of = [&](const te::Indices&, const Expr& label) {
    return weights ? (*weights)({label}) : te::constant(scores.type(), 1);
  };
  const Tensor losses = for_each_label([&](te::Indices at, const Expr& label) {
    at.insert(at.begin() + 1, label);
    return -scores(at) * weight_of(at, label);
  });

  enum Reduction : uint8_t { kMean, kSum, kNone };
  const auto reduction =
      node.choice<Reduction>("reduction", {{"mean", kMean}, {"sum", kSum}, {"none", kNone}});
  const auto total = [](const Tensor& x) {
    return ops::reshape(ops::reduce_sum(x, ops::axes_between(0, x.rank())), {});
  };
  if (reduction == kNone) return losses;
  return reduction == kSum ? total(losses) : ops::divide(total(losses), total(for_each_label(weight_of)));
}

Results negative_log_likelihood_loss(Call& node) {
  ops::require_rank_at_least(node.input(0), 2);
  return negative_likelihood(node, node.input(0));
}

Results softmax_cross_entropy_loss(Call& node) {
  ops::require_rank_at_least(node.input(0), 2);
  const Tensor logarithms = ops::log_softmax(node.input(0), {1});
  return std::vector{negative_likelihood(node, logarithms), logarithms};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"NegativeLogLikelihoodLoss", negative_log_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy_loss},
});

}  // namespace

std::span<const Converter> loss_converters() { return kConverters; }

}  // namespace sureshot::onnx
