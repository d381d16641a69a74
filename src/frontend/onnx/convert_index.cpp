// Operators whose indices are data: gathers, scatters and sorting.

#include <array>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/cache.h"
#include "ops/compact.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/scatter.h"
#include "ops/sort.h"
#include "ops/suppress.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using te::Expr;

Results gather(Call& node) { return ops::gather(node.input(0), node.input(1), node.axis(node.input(0), 0)); }
Results gather_elements(Call& node) {
  return ops::gather_elements(node.input(0), node.input(1), node.axis(node.input(0), 0));
}

Results gather_nd(Call& node) {
  return ops::gather_slices(node.input(0), node.input(1),
                            ops::resolve_axis(node.integer("batch_dims", 0), node.input(0).rank()));
}

Tensor scatter_with_reduction(Call& node, const ops::Scatter& scatter) {
  using enum te::Reducer;
  const auto reducer = node.choice<std::optional<te::Reducer>>(
      "reduction",
      {{"none", None}, {"add", Sum}, {"mul", Product}, {"min", Min}, {"max", Max}, {"mean", std::nullopt}});
  return reducer ? scatter(node.input(0), node.input(2), *reducer)
                 : ops::scatter_mean(node.input(0), node.input(2), scatter);
}

Results scatter_elements(Call& node) {
  return scatter_with_reduction(node, [&](const Tensor& x, const Tensor& updates, te::Reducer reducer) {
    return ops::scatter_elements(x, node.input(1), updates, node.axis(x, 0), reducer);
  });
}

/// PyTorch exports `cache.index_copy_(axis, positions, rows)` as a ScatterND between transpositions, which
/// take that axis to the front and back again. A state takes this form of it in place.
std::optional<Tensor> scatter_into_state(Call& node) {
  const auto [cache, permutation] = ops::as_transposed(node.input(0));
  const Tensor indices = node.input(1);
  if (!node.is_kept(cache) || cache.rank() == 0 || indices.rank() != 2 || indices.dim(1) != 1 ||
      node.find<std::string_view>("reduction").value_or("none") != "none")
    return std::nullopt;
  ops::Axes inverse(permutation.size());
  for (int axis = 0; axis < cache.rank(); ++axis) inverse[permutation[axis]] = axis;
  return ops::transpose(ops::put_rows(cache, permutation.front(), ops::squeeze(indices, {1}),
                                      ops::transpose(node.input(2), inverse)),
                        permutation);
}

Results scatter_nd(Call& node) {
  if (const std::optional<Tensor> updated = scatter_into_state(node)) return *updated;
  return scatter_with_reduction(node, [&](const Tensor& x, const Tensor& updates, te::Reducer reducer) {
    return ops::scatter_slices(x, node.input(1), updates, reducer);
  });
}

Results tensor_scatter(Call& node) {
  const Tensor cache = node.input(0);
  const Tensor update = node.input(1);
  const int axis = node.axis(cache, -2);
  const bool wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  const std::optional<Tensor> starts = node.optional_input(2);
  ops::require_same_type(cache, update);
  ops::require_rank(update, cache.rank());
  ops::require_shape(update, ops::with_axis(cache.shape(), axis, update.dim(axis)));
  if (starts) ops::require_type(*starts, DType::I64);
  if (starts) ops::require_shape(*starts, {cache.dim(0)});
  const Dim room = cache.dim(axis) - update.dim(axis);
  const std::string reason =
      fmt::format("{} does not fit axis {} of {}", to_string(update.shape()), axis, to_string(cache.shape()));
  if (axis == 0) refuse("{}", reason);
  node.builder().require_at_most(0, room, reason);
  const Dim count = update.dim(axis);
  if (count == 0) return cache;

  const auto start = [&](const Expr& entry) {
    const Expr given = starts ? (*starts)({entry}) : Expr(0);
    return wraps ? mod(given, cache.dim(axis)) : given;
  };
  const auto claim = [&](const Expr& entry) -> ops::Claim {
    const Expr fits = wraps ? start(entry) <= room : te::boolean(true);  // else its rows lie at both ends
    return {select(fits, start(entry), 0), select(fits, start(entry), room), te::boolean(true)};
  };
  const ops::Starts bounds =
      starts ? ops::bound_starts(node.builder(), cache.dim(0), claim, count, cache.dim(axis),
                                 fmt::format("a write index is out of range: {}", reason))
             : ops::Starts();
  const bool has_one_start = bounds.least == bounds.greatest && !(wraps && starts);
  return ops::update_cache(cache, axis, bounds, count, cache.dim(axis), [&](const te::Indices& at) {
    if (has_one_start) return update(ops::with_axis(at, axis, at[axis] - bounds.least));
    const Expr row = wraps ? mod(at[axis] - start(at[0]), cache.dim(axis)) : at[axis] - start(at[0]);
    return guard(row >= 0 && row < count, update(ops::with_axis(at, axis, row)), cache(at));
  });
}

Results top_k(Call& node) {
  const Tensor x = node.input(0);
  node.ignore({"sorted"});  // if not, any order will do
  const Expr count = node.opset() < 10 ? node.required<int64_t>("k") : node.input_integer(1);
  const auto [values, positions] =
      ops::top_k(x, node.axis(x, -1),
                 node.flag("largest", true) ? ops::Order::Descending : ops::Order::Ascending, count);
  return std::vector{values, positions};
}

Results one_hot(Call& node) {
  const Dim depth = node.input_size(1);
  const Typed values = node.typed_input(2);
  ops::require_shape(values.tensor, {2});
  const Tensor given = ops::cast(node.input(0), DType::I64);
  const Tensor indices = ops::map(given, [&](const Expr& i) { return select(i < 0, i + depth, i); });
  const Tensor is_hot =
      ops::one_hot(indices, depth, ops::resolve_axis(node.integer("axis", -1), given.rank() + 1));
  return Typed{ops::where(is_hot, ops::take(values.tensor, 0, 1), ops::take(values.tensor, 0, 0)),
               values.type};
}

Results reverse_sequence(Call& node) {
  const Tensor x = node.input(0);
  return ops::reverse_sequences(x, node.input(1), ops::resolve_axis(node.integer("time_axis", 0), x.rank()),
                                ops::resolve_axis(node.integer("batch_axis", 1), x.rank()));
}

Results non_zero(Call& node) { return ops::nonzero(node.input(0)); }

/// The first input and the attribute "axis"; without one, all its elements along axis 0.
std::pair<Tensor, int> along_axis_or_flat(Call& node) {
  const Tensor x = node.input(0);
  if (const auto axis = node.find<int64_t>("axis")) return {x, ops::resolve_axis(*axis, x.rank())};
  return {ops::reshape(x, {element_count(x.shape())}), 0};
}

Results compress(Call& node) {
  const auto [x, axis] = along_axis_or_flat(node);
  return ops::compress(x, node.input(1), axis);
}

Results unique(Call& node) {
  const auto [x, axis] = along_axis_or_flat(node);
  const auto [values, firsts, numbers, counts] = ops::unique(x, axis, node.flag("sorted", true));
  return std::vector{values, firsts, numbers, counts};
}

Results non_max_suppression(Call& node) {
  const auto or_zero = [&](size_t i, DType type) {
    return node.optional_input(i).value_or(ops::scalar(node.builder(), {type}));
  };
  return ops::suppress_overlaps(node.input(0), node.input(1),
                                {or_zero(2, DType::I64), or_zero(3, DType::F32), node.optional_input(4),
                                 node.flag("center_point_box")});
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Compress", compress},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
    {"Unique", unique},
});

}  // namespace

std::span<const Converter> index_converters() { return kConverters; }

}  // namespace sureshot::onnx
