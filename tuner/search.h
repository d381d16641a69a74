#pragma once

#include <functional>
#include <span>
#include <vector>

#include "driver/picker.h"

namespace sureshot::tuner {

/// A cost for each of some points, given their analyses; the lowest is best.
using CostFunction = std::function<std::vector<double>(std::span<const Point>, std::span<const Analysis>)>;

struct Candidate {
  Point point;
  Analysis analysis;
  double cost = 0;
};

/// Looks for the cheapest points of a space, and returns all that it scored, cheapest first. It scores the
/// most promising of a seeded sample, then climbs from the best few, one knob at a time.
std::vector<Candidate> search(const Space& space, const CostFunction& cost);

/// How much longer than an even share the busiest thread works, averaged over machines of 1 to 16 cores.
/// For a GPU, whose estimate allows for that, 1.
double imbalance(const Analysis& analysis);

}  // namespace sureshot::tuner
