#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/picker.h"

namespace sureshot::tuner {

/// A cost for each of some points, given their analyses; the lowest is best.
using CostFunction = std::function<std::vector<double>(std::span<const Point>, std::span<const Analysis>)>;

struct Candidate {
  Point point;
  Analysis analysis;
  double cost = 0;
};

enum class Optimizer : uint8_t { Climbing, Annealing, Genetic };

/// How many points a search scores before its optimizer goes on. A CPU's predicted times are smooth enough
/// that climbing from few ends where it would from many.
constexpr size_t kManyStarts = 384;
constexpr size_t kFewStarts = 48;

/// Looks for the cheapest points of a space, and returns all that it scored, cheapest first. It scores the
/// most promising of a seeded sample, and the optimizer goes on from the best of them. A small space is
/// scored whole.
std::vector<Candidate> search(const Space& space, const CostFunction& cost,
                              Optimizer optimizer = Optimizer::Climbing, uint64_t seed = 0,
                              size_t starts = kManyStarts);

/// That of its tasks on a CPU. It is 1 within a strip, and on a GPU, whose estimate allows for it.
double imbalance(const Space& space, const Analysis& analysis);

}  // namespace sureshot::tuner
