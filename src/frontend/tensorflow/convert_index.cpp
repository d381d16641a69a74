// Operators whose indices are data: gathers, scatters and sorting.

#include <array>

#include "frontend/tensorflow/converters.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/scatter.h"
#include "ops/sort.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

/// Input `i`. A negative index does not count from the end here, so it is made one that is out of range.
Tensor indices_at(Call& node, size_t i) {
  node.ignore({"validate_indices", "bad_indices_policy"});  // a bad index is always an error
  const Tensor given = node.input(i);
  ops::require_indices(given);
  const Tensor taken = node.when() ? ops::where(*node.when(), given, ops::scalar_like(given, 0)) : given;
  return ops::map(taken, [](const te::Expr& index) {
    return select(index < ops::like(index, 0), te::Expr(te::Scalar::lowest(index.type())), index);
  });
}

Results gather(Call& node) {
  const Tensor x = node.input(0);
  const Tensor indices = indices_at(node, 1);
  const int64_t batch = node.integer("batch_dims", 0);
  return ops::gather(x, indices,
                     node.optional_input(2) ? node.axis(2, x.rank()) : ops::resolve_axis(0, x.rank()),
                     batch == indices.rank() ? indices.rank() : ops::resolve_axis(batch, indices.rank()));
}

Results gather_nd(Call& node) { return ops::gather_slices(node.input(0), indices_at(node, 1), 0); }

Results scatter_nd(Call& node) {
  const Tensor zeros = ops::broadcast_to(ops::scalar_like(node.input(1), 0), node.input_shape(2));
  return ops::scatter_slices(zeros, indices_at(node, 0), node.input(1), te::Reducer::Sum);
}

template <te::Reducer kReducer>
Results tensor_scatter(Call& node) {
  return ops::scatter_slices(node.input(0), indices_at(node, 1), node.input(2), kReducer);
}

Results one_hot(Call& node) {
  const int axis = ops::resolve_axis(node.integer("axis", -1), node.input(0).rank() + 1);
  const Tensor is_hot = ops::one_hot(node.input(0), node.input_size(1), axis);
  return ops::where(is_hot, ops::reshape(node.input(2), {}), ops::reshape(node.input(3), {}));
}

Results reverse_sequence(Call& node) {
  const Tensor x = node.input(0);
  return ops::reverse_sequences(x, node.input(1),
                                ops::resolve_axis(node.required<int64_t>("seq_dim"), x.rank()),
                                ops::resolve_axis(node.integer("batch_dim", 0), x.rank()));
}

Results top_k(Call& node) {
  const Tensor x = node.input(0);
  node.ignore({"sorted", "is_stable"});  // it always is both
  const auto [values, positions] =
      ops::top_k(x, ops::resolve_axis(-1, x.rank()), ops::Order::Descending, node.input_integer(1));
  return std::vector{values, ops::cast(positions, node.type("index_type", DType::I32))};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Gather", gather},
    {"GatherNd", gather_nd},
    {"GatherV2", gather},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"ScatterNd", scatter_nd},
    {"TensorScatterAdd", tensor_scatter<te::Reducer::Sum>},
    {"TensorScatterMax", tensor_scatter<te::Reducer::Max>},
    {"TensorScatterMin", tensor_scatter<te::Reducer::Min>},
    {"TensorScatterUpdate", tensor_scatter<te::Reducer::None>},
    {"TopKV2", top_k},
});

}  // namespace

std::span<const Converter> index_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
