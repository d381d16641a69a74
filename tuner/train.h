#pragma once

#include <map>
#include <span>

#include "tuner/boosting.h"
#include "tuner/predictor.h"
#include "tuner/search.h"
#include "tuner/timing.h"

namespace sureshot::tuner {

/// Fits trees for each sketch that has timings, skipping those whose schedules today's sketches do not have.
/// The same timings in the same order give the same trees. The description is left to the caller.
Predictor train(std::span<const KernelTimings> data);

/// Adds a few trees to those of `predictor`, which learn how the timings differ from its predictions.
Predictor adapt(Predictor predictor, std::span<const KernelTimings> data);

/// The times that `model` predicts, corrected by trees that are fitted to one kernel's timings so far.
CostFunction refit(const Space& space, const Predictor::Model* model, std::span<const Timing> timings);

/// Only the fast end of a kernel's schedules is ever picked, so errors there count most.
double weight_of(double microseconds, double best);
void add_example(Examples& examples, const Analysis& analysis, double microseconds, double best);

}  // namespace sureshot::tuner
