#include "ops/concat.h"

#include <algorithm>

#include "ops/axes.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/misfit.h"

namespace sureshot::ops {
namespace {

/// The shape of the parts, but along the axis.
Shape cross_section(const std::vector<Tensor>& parts, int axis) {
  const Tensor& first = parts.front();
  Shape shape = first.shape();
  for (const Tensor& part : parts) {
    require_same_type(first, part);
    const auto reason = [&] {
      return fmt::format("cannot join {} and {} along axis {}", to_string(first.shape()),
                         to_string(part.shape()), axis);
    };
    if (part.rank() != first.rank()) throw Misfit(reason());
    for (int other = 0; other < part.rank(); ++other) {
      if (other != axis && part.dim(other) != shape[other])
        shape[other] = unify(part.builder(), shape[other], part.dim(other), reason());
    }
  }
  return shape;
}

/// A detector joins what it has found of each of its classes. A sum of a hundred symbols would then stand in
/// every index that follows, so every so many of them get one symbol for their sum.
constexpr int64_t kMostSummed = 8;

int64_t count_found(const Builder& builder, const Dim& size) {
  return std::ranges::count_if(symbols_in(size), [&](int i) { return builder.graph().symbols[i].from_data; });
}

Tensor with_own_symbol(const Tensor& x, int axis) {
  Builder& builder = x.builder();
  const Dim size = x.dim(axis);
  const int symbol =
      builder.add_symbol({0, size.most()}, size.is_open() ? std::optional(size.typical()) : std::nullopt);
  builder.script().add({SetSymbols{{{symbol, size}}}});
  return builder.compute(with_axis(x.shape(), axis, builder.dim_of(symbol)), x);
}

std::vector<Tensor> in_groups(const std::vector<Tensor>& parts, int axis) {
  std::vector<Tensor> groups;
  std::vector<Tensor> pending;
  Dim length = 0;
  for (const Tensor& part : parts) {
    pending.push_back(part);
    length = length + part.dim(axis);
    if (count_found(part.builder(), length) < kMostSummed) continue;
    groups.push_back(with_own_symbol(pending.size() == 1 ? part : part.builder().join(pending, axis), axis));
    pending.clear();
    length = 0;
  }
  groups.insert(groups.end(), pending.begin(), pending.end());
  return groups;
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  Builder& builder = parts.front().builder();
  Shape shape = cross_section(parts, axis);
  std::vector<Tensor> kept;
  Dim total = 0;
  for (const Tensor& part : parts) {
    if (part.dim(axis) == 0) continue;
    shape[axis] = part.dim(axis);
    kept.push_back(part.shape() == shape ? part : builder.compute(shape, part));
    total = total + part.dim(axis);
  }
  if (kept.size() <= 1) return kept.empty() ? parts.front() : kept.front();

  shape[axis] = total;
  if (element_count(shape) == 0) return builder.constant(kept.front().type(), shape, {});
  return count_found(builder, total) > kMostSummed ? concat(in_groups(kept, axis), axis)
                                                   : builder.join(kept, axis);
}

Tensor overwrite_rows(const Tensor& x, int axis, const Dim& first, const Tensor& rows,
                      const std::optional<Dim>& length) {
  const Dim end = first + rows.dim(axis);
  x.builder().require_at_most(
      first, x.dim(axis),
      fmt::format("position {} is past axis {} of {}", to_string(first), axis, to_string(x.shape())));
  const Dim rest = length ? *length - end : greater(x.dim(axis) - end, 0);
  return concat({slice(x, {{axis, 0, first}}), rows, slice(x, {{axis, end, rest}})}, axis);
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  std::vector<Tensor> slabs;
  for (const Tensor& part : parts) {
    require_shape(part, parts.front().shape());
    slabs.push_back(unsqueeze(part, {axis}));
  }
  return concat(slabs, axis);
}

}  // namespace sureshot::ops
