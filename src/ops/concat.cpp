#include "ops/concat.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

/// Finds the part that holds an element by bisection, so that the expression stays shallow however many parts
/// there are. Part i begins at `starts[i]`.
te::Expr element_of(std::span<const Tensor> parts, std::span<const Dim> starts, int axis,
                    const te::Indices& at) {
  if (parts.size() == 1) return parts[0](with_axis(at, axis, at[axis] - starts[0]));
  const size_t half = parts.size() / 2;
  const te::Expr left = element_of(parts.first(half), starts.first(half), axis, at);
  const te::Expr right = element_of(parts.subspan(half), starts.subspan(half), axis, at);
  return guard(at[axis] < starts[half], left, right);
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  const Tensor& first = parts.front();
  std::vector<Tensor> kept;
  Shape starts;
  Dim total = 0;
  for (const Tensor& part : parts) {
    require_same_type(first, part);
    if (part.rank() != first.rank() || with_axis(part.shape(), axis, first.dim(axis)) != first.shape()) {
      refuse("cannot join {} and {} along axis {}", to_string(first.shape()), to_string(part.shape()), axis);
    }
    if (part.dim(axis) == 0) continue;
    kept.push_back(part);
    starts.push_back(total);
    total = total + part.dim(axis);
  }
  if (kept.size() <= 1) return kept.empty() ? first : kept.front();

  const Shape shape = with_axis(first.shape(), axis, total);
  Builder& builder = first.builder();
  const Tensor joined =
      builder.compute(shape, [&](const te::Indices& at) { return element_of(kept, starts, axis, at); });
  builder.mark_join(joined, kept, axis);
  return joined;
}

}  // namespace sureshot::ops
