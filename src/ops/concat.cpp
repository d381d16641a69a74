#include "ops/concat.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/error.h"
#include "support/mismatch.h"

namespace sureshot::ops {

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  const Tensor& first = parts.front();
  std::vector<Tensor> kept;
  Dim total = 0;
  for (const Tensor& part : parts) {
    require_same_type(first, part);
    if (part.rank() != first.rank() || with_axis(part.shape(), axis, first.dim(axis)) != first.shape()) {
      refuse_unequal(first.shape(),
                     part.rank() == first.rank() ? with_axis(part.shape(), axis, first.dim(axis)) : Shape(),
                     fmt::format("cannot join {} and {} along axis {}", to_string(first.shape()),
                                 to_string(part.shape()), axis));
    }
    if (part.dim(axis) == 0) continue;
    kept.push_back(part);
    total = total + part.dim(axis);
  }
  if (kept.size() <= 1) return kept.empty() ? first : kept.front();

  const Shape shape = with_axis(first.shape(), axis, total);
  return element_count(shape) == 0 ? first.builder().constant(first.type(), shape, {})
                                   : first.builder().join(kept, axis);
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
