#include "ops/map.h"

#include "ops/axes.h"
#include "ops/require.h"

namespace sureshot::ops {

Tensor map(const Tensor& x, const Unary& function) {
  return x.builder().compute(x.shape(), [&](const te::Indices& at) { return function(x(at)); });
}

Tensor map_floats(const Tensor& x, const Unary& function) {
  require_float(x);
  return map(x, function);
}

Tensor map(const Tensor& a, const Tensor& b, const Binary& function) {
  return a.builder().compute(broadcast_shapes(a.builder(), a.shape(), b.shape()), [&](const te::Indices& at) {
    return function(broadcast_load(a, at), broadcast_load(b, at));
  });
}

Tensor map_channels(const Tensor& x, const Tensor& parameter, const Binary& function) {
  require_one_per_channel(parameter, x);
  return x.builder().compute(x.shape(),
                             [&](const te::Indices& at) { return function(x(at), parameter({at[1]})); });
}

te::Expr broadcast_load(const Tensor& x, const te::Indices& at) {
  return x(broadcast_indices(x.shape(), at));
}

}  // namespace sureshot::ops
