#include <array>

#include "frontend/onnx/converters.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Tensor keep_or_drop(Call& node, const Tensor& reduced, const ops::Axes& axes) {
  return node.flag("keepdims", true) ? reduced : ops::squeeze(reduced, axes);
}

template <auto kFunction, int kAxesAreInputSince = 18>
Results reduce(Call& node) {
  const Tensor x = node.input(0);
  const Integers given = node.moved_integers("axes", kAxesAreInputSince, 1).value_or(Integers());
  const bool over_all = !node.flag("noop_with_empty_axes") && given.empty();
  const ops::Axes axes = over_all ? ops::axes_between(0, x.rank()) : ops::resolve_axes(given, x.rank());
  return keep_or_drop(node, kFunction(x, axes), axes);
}

template <auto kFunction>
Results arg(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x, 0);
  const ops::Tie tie = node.flag("select_last_index") ? ops::Tie::Last : ops::Tie::First;
  return keep_or_drop(node, kFunction(x, axis, tie), {axis});
}

template <auto kFunction>
Results global_pool(Call& node) {
  const Tensor x = node.input(0);
  ops::require_rank_at_least(x, 2);
  return kFunction(x, ops::axes_between(2, x.rank()));
}

template <te::Reducer kReducer>
Results accumulate(Call& node) {
  const Tensor x = node.input(0);
  return ops::scan(x, kReducer, ops::resolve_axis(node.known_integer(1), x.rank()), node.flag("exclusive"),
                   node.flag("reverse"));
}

Results log_cum_sum_exp(Call& node) {
  return ops::scan_log_sum_exp(node.input(0), node.axis(node.input(0), 0));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"ArgMax", arg<ops::arg_max>},
    {"ArgMin", arg<ops::arg_min>},
    {"CumProd", accumulate<te::Reducer::Product>},
    {"CumSum", accumulate<te::Reducer::Sum>},
    {"GlobalAveragePool", global_pool<ops::reduce_mean>},
    {"GlobalMaxPool", global_pool<ops::reduce_max>},
    {"LogCumSumExp", log_cum_sum_exp},
    {"ReduceL1", reduce<ops::reduce_l1>},
    {"ReduceL2", reduce<ops::reduce_l2>},
    {"ReduceLogSum", reduce<ops::reduce_log_sum>},
    {"ReduceLogSumExp", reduce<ops::reduce_log_sum_exp>},
    {"ReduceMax", reduce<ops::reduce_max>},
    {"ReduceMean", reduce<ops::reduce_mean>},
    {"ReduceMin", reduce<ops::reduce_min>},
    {"ReduceProd", reduce<ops::reduce_product>},
    {"ReduceSum", reduce<ops::reduce_sum, 13>},
    {"ReduceSumSquare", reduce<ops::reduce_sum_square>},
});

}  // namespace

std::span<const Converter> reduction_converters() { return kConverters; }

}  // namespace sureshot::onnx
