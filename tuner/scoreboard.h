#pragma once

#include <map>

#include "tuner/search.h"

namespace sureshot::tuner {

/// All that a search has scored. No point is scored twice.
class Scoreboard {
 public:
  Scoreboard(const Space& space, const CostFunction& cost) : space_(space), cost_(cost) {}

  const Space& space() const { return space_; }

  /// Scores those of the points that are new, in one batch. Returns how many they were.
  size_t score(const std::vector<Point>& points);
  /// Of a point that has been scored.
  double cost_of(const Point& point) const { return costs_.at(point); }
  /// The cheapest so far, up to `count` of them.
  std::vector<Point> best(size_t count) const;

  /// Cheapest first; among equals, the one that was scored first.
  std::vector<Candidate> ranking() && { return std::move(ranking_); }

 private:
  const Space& space_;
  const CostFunction& cost_;
  std::map<Point, double> costs_;
  std::vector<Candidate> ranking_;
};

}  // namespace sureshot::tuner
