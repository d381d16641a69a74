// Products, reductions and softmax.

#include <array>

#include "frontend/tensorflow/converters.h"
#include "ops/arithmetic.h"
#include "ops/einsum.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

Tensor product(Call& node, std::string_view first, std::string_view second) {
  const auto factor = [&](size_t i, std::string_view flag) {
    ops::require_rank_at_least(node.input(i), 2);
    return node.flag(flag) ? ops::transpose_matrices(node.input(i)) : node.input(i);
  };
  return ops::matmul(factor(0, first), factor(1, second));
}

Results matmul(Call& node) { return product(node, "transpose_a", "transpose_b"); }

Results batch_matmul(Call& node) {
  const DType type = node.typed_input(0).type;
  if (node.type("Tout", type) != type) refuse("a result of another type than its operands is not supported");
  return product(node, "adj_x", "adj_y");
}

Results einsum(Call& node) { return ops::einsum(node.required<std::string_view>("equation"), node.inputs()); }

template <auto kFunction>
Results softmax(Call& node) {
  return kFunction(node.input(0), {ops::resolve_axis(-1, node.input(0).rank())});
}

template <auto kFunction>
Results reduce(Call& node) {
  const Tensor x = node.input(0);
  ops::Axes axes;
  for (const int64_t given : node.known_integers(1)) {
    if (const int axis = ops::resolve_axis(given, x.rank()); !ops::contains(axes, axis)) axes.push_back(axis);
  }
  const Tensor reduced = kFunction(x, axes);
  return node.flag("keep_dims") ? reduced : ops::squeeze(reduced, axes);
}

template <auto kFunction>
Results arg(Call& node) {
  const int axis = node.axis(1, node.input(0).rank());
  return ops::cast(ops::squeeze(kFunction(node.input(0), axis, ops::Tie::First), {axis}),
                   node.type("output_type", DType::I64));
}

template <te::Reducer kReducer>
Results accumulate(Call& node) {
  return ops::scan(node.input(0), kReducer, node.axis(1, node.input(0).rank()), node.flag("exclusive"),
                   node.flag("reverse"));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"All", reduce<ops::reduce_min>},
    {"Any", reduce<ops::reduce_max>},
    {"ArgMax", arg<ops::arg_max>},
    {"ArgMin", arg<ops::arg_min>},
    {"BatchMatMul", batch_matmul},
    {"BatchMatMulV2", batch_matmul},
    {"BatchMatMulV3", batch_matmul},
    {"Cumprod", accumulate<te::Reducer::Product>},
    {"Cumsum", accumulate<te::Reducer::Sum>},
    {"Einsum", einsum},
    {"EuclideanNorm", reduce<ops::reduce_l2>},
    {"LogSoftmax", softmax<ops::log_softmax>},
    {"MatMul", matmul},
    {"Max", reduce<ops::reduce_max>},
    {"Mean", reduce<ops::reduce_mean>},
    {"Min", reduce<ops::reduce_min>},
    {"Prod", reduce<ops::reduce_product>},
    {"Softmax", softmax<ops::softmax>},
    {"Sum", reduce<ops::reduce_sum>},
});

}  // namespace

std::span<const Converter> layer_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
