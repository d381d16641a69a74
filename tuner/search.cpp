#include "tuner/search.h"

#include <algorithm>
#include <array>
#include <set>

#include "support/arithmetic.h"

namespace sureshot::tuner {
namespace {

constexpr size_t kSampled = 1536;
constexpr size_t kShortlisted = 384;
constexpr size_t kClimbers = 4;
constexpr int kMostClimbs = 8;

std::vector<Candidate> analyze_all(const Space& space, const std::vector<Point>& points) {
  std::vector<Candidate> candidates;
  for (const Point& point : points) candidates.push_back({point, space.analyze(point)});
  return candidates;
}

}  // namespace

std::vector<Candidate> search(const Space& space, const CostFunction& cost) {
  std::vector<Candidate> scored;
  std::set<Point> seen;
  const auto score = [&](std::vector<Candidate> batch) {
    std::vector<Point> points;
    std::vector<Analysis> analyses;
    for (Candidate& candidate : batch) {
      points.push_back(std::move(candidate.point));
      analyses.push_back(std::move(candidate.analysis));
    }
    const std::vector<double> costs = cost(points, analyses);
    for (size_t i = 0; i < points.size(); ++i)
      scored.push_back({points[i], std::move(analyses[i]), costs.at(i)});
    seen.insert(points.begin(), points.end());
    std::ranges::stable_sort(scored, {}, &Candidate::cost);
  };

  std::mt19937_64 random(0);
  std::vector<Candidate> sample = analyze_all(space, space.sample(kSampled, random));
  std::ranges::stable_sort(sample, {},
                           [](const Candidate& c) { return c.analysis.estimate_us * imbalance(c.analysis); });
  if (sample.empty()) return {};
  sample.resize(std::min(sample.size(), kShortlisted));
  score(std::move(sample));

  for (int climb = 0; climb < kMostClimbs; ++climb) {
    std::vector<Point> next;
    for (const Candidate& candidate : std::span(scored).first(std::min(scored.size(), kClimbers))) {
      for (Point& neighbour : space.neighbours(candidate.point)) {
        if (seen.insert(neighbour).second) next.push_back(std::move(neighbour));
      }
    }
    if (next.empty()) break;
    score(analyze_all(space, next));
  }
  return scored;
}

double imbalance(const Analysis& analysis) {
  if (!analysis.tasks) return 1;
  const int64_t tasks = *analysis.tasks;
  struct Machine {
    int64_t cores;
    double share;
  };
  constexpr std::array<Machine, 5> kMachines{{{1, 0.40}, {2, 0.38}, {4, 0.14}, {8, 0.06}, {16, 0.02}}};
  double factor = 0;
  for (const auto& [cores, share] : kMachines) factor += share * round_up(tasks, cores) / tasks;
  return factor;
}

}  // namespace sureshot::tuner
