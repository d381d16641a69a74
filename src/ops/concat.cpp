#include "ops/concat.h"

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
  return element_count(shape) == 0 ? builder.constant(kept.front().type(), shape, {})
                                   : builder.join(kept, axis);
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
