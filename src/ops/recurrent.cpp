#include "ops/recurrent.h"

#include "graph/control.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/reduce.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

/// Unrolled steps copy no states, which counts only beside a short run.
constexpr int64_t kMostUnrolled = 8;

using Step = std::function<Trip(const Dim& number, const States& before)>;

Tensor at_step(const Tensor& x, const Dim& number) { return squeeze(slice(x, {{1, number, 1}}), {1}); }

Recurrence unrolled(const Step& step, int64_t steps, States states) {
  Tensors outputs;
  for (int64_t number = 0; number < steps; ++number) {
    Trip trip = step(number, states);
    outputs.push_back(trip.rows.front());
    states = std::move(trip.carried);
  }
  const Tensor& first = states.front();
  return {steps == 0 ? slice(unsqueeze(first, {0}), {{0, 0, 0}}) : stack(outputs, 0), states};
}

Recurrence rolled(const Step& step, const Dim& steps, const States& initial) {
  const Tensors results =
      sureshot::repeat(initial.front().builder(), {.count = steps, .carried = initial}, step);
  return {results.back(), States(results.begin(), results.end() - 1)};
}

}  // namespace

Recurrence recur(const Cell& cell, const Tensor& inputs, const States& initial,
                 const std::optional<Tensor>& taken) {
  const Tensor zero = scalar_like(initial.front(), 0);
  const auto step = [&](const Dim& number, const States& before) {
    Trip trip{cell(at_step(inputs, number), before)};
    trip.rows = {trip.carried.front()};
    if (!taken) return trip;
    const Tensor is_taken = at_step(*taken, number);
    for (size_t i = 0; i < before.size(); ++i) trip.carried[i] = where(is_taken, trip.carried[i], before[i]);
    trip.rows = {where(is_taken, trip.carried.front(), zero)};
    return trip;
  };

  const Dim steps = inputs.dim(1);
  const bool is_short = steps.is_constant() && steps.value() <= kMostUnrolled;
  Recurrence result = is_short ? unrolled(step, steps.value(), initial) : rolled(step, steps, initial);
  if (!taken) return result;
  const Tensor has_steps = squeeze(reduce_max(*taken, {1}), {1});
  for (Tensor& state : result.last) state = where(has_steps, state, zero);
  return result;
}

}  // namespace sureshot::ops
