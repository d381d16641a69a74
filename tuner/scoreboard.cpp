#include "tuner/scoreboard.h"

#include <algorithm>

namespace sureshot::tuner {

size_t Scoreboard::score(const std::vector<Point>& points) {
  std::vector<Point> fresh;
  std::vector<Analysis> analyses;
  for (const Point& point : points) {
    if (costs_.emplace(point, 0).second) analyses.push_back(space_.analyze(fresh.emplace_back(point)));
  }
  if (fresh.empty()) return 0;

  const std::vector<double> costs = cost_(fresh, analyses);
  for (size_t i = 0; i < fresh.size(); ++i)
    ranking_.push_back({fresh[i], std::move(analyses[i]), costs_[fresh[i]] = costs.at(i)});
  std::ranges::stable_sort(ranking_, {}, &Candidate::cost);
  return fresh.size();
}

std::vector<Point> Scoreboard::best(size_t count) const {
  std::vector<Point> points;
  for (const Candidate& candidate : std::span(ranking_).first(std::min(count, ranking_.size())))
    points.push_back(candidate.point);
  return points;
}

}  // namespace sureshot::tuner
