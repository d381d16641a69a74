#include "ops/recurrent.h"

#include <algorithm>

#include "ops/concat.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {

Unrolled unroll(const Cell& cell, const Tensor& inputs, States initial, const std::optional<Tensor>& lengths,
                bool backwards) {
  const int64_t steps = inputs.dim(0).value();
  inputs.builder().count_trips(steps);
  States states = std::move(initial);
  const Tensor zero = scalar_like(states.front(), 0);
  if (steps == 0) return {broadcast_to(zero, with_axis(states.front().shape(), 0, 0)), states};
  if (lengths) {
    require_indices(*lengths);
    require_shape(*lengths, {inputs.dim(1)});
  }
  const auto has_step = [&](int64_t step) {
    return inputs.builder().compute(states.front().shape(), [&](const te::Indices& at) {
      return step < te::checked(te::cast(DType::I64, (*lengths)({at[1]})), steps + 1);
    });
  };

  std::vector<Tensor> outputs;
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = backwards ? steps - 1 - i : i;
    States next = cell(slice(inputs, {{0, step, 1}}), states);
    outputs.push_back(lengths ? where(has_step(step), next.front(), zero) : next.front());
    for (size_t j = 0; j < next.size() && lengths; ++j) next[j] = where(has_step(step), next[j], states[j]);
    states = std::move(next);
  }
  if (backwards) std::ranges::reverse(outputs);
  for (size_t j = 0; j < states.size() && lengths; ++j) states[j] = where(has_step(0), states[j], zero);
  return {concat(outputs, 0), states};
}

}  // namespace sureshot::ops
