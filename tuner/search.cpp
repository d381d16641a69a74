#include "tuner/search.h"

#include <algorithm>
#include <array>

#include "support/arithmetic.h"
#include "target/imbalance.h"
#include "tuner/optimizers.h"

namespace sureshot::tuner {
namespace {

std::vector<Point> shortlist(const Space& space, size_t count, std::mt19937_64& random) {
  constexpr size_t kSampledForEach = 4;
  std::multimap<double, Point> by_estimate;
  for (const Point& point : space.sample(kSampledForEach * count, random)) {
    const Analysis analysis = space.analyze(point);
    by_estimate.emplace(analysis.estimate_us * imbalance(space, analysis), point);
  }
  std::vector<Point> points;
  for (auto& [estimate, point] : by_estimate) points.push_back(std::move(point));
  points.resize(std::min(points.size(), count));
  return points;
}

}  // namespace

std::vector<Candidate> search(const Space& space, const CostFunction& cost, Optimizer optimizer,
                              uint64_t seed, size_t starts) {
  std::mt19937_64 random(seed);
  Scoreboard board(space, cost);
  if (board.score(shortlist(space, starts, random)) == starts) {
    switch (optimizer) {
      case Optimizer::Climbing: climb(board); break;
      case Optimizer::Annealing: anneal(board, random); break;
      case Optimizer::Genetic: evolve(board, random); break;
    }
  }
  return std::move(board).ranking();
}

double imbalance(const Space& space, const Analysis& analysis) {
  return analysis.tasks ? imbalance_of(*analysis.tasks, space.limits().cores) : 1;
}

}  // namespace sureshot::tuner
