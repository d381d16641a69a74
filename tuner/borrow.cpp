#include "tuner/borrow.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "schedule/cuda/sketches.h"
#include "support/error.h"
#include "tuner/train.h"

namespace sureshot::tuner {
namespace {

/// A family may have few problems, and the time of a single pick is then mostly luck.
constexpr size_t kFavourites = 5;
constexpr double kTie = 0.01;

struct Problem {
  std::string family;
  std::vector<Analysis> analyses;
  std::vector<double> times;
};

/// Other people's templates are faster or slower than ours as a whole, and that says nothing about a
/// schedule. So each problem's times are first brought to the scale of its estimates.
Forest train_trees(const std::vector<Problem>& problems, std::string_view left_out) {
  Examples examples;
  for (const auto& [family, analyses, times] : problems) {
    if (family == left_out) continue;
    const double best = std::ranges::min(times);
    double offset = 0;
    double weights = 0;
    for (size_t i = 0; i < times.size(); ++i) {
      offset += weight_of(times[i], best) * std::log(times[i] / analyses[i].estimate_us);
      weights += weight_of(times[i], best);
    }
    const double scale = std::exp(offset / weights);
    for (size_t i = 0; i < times.size(); ++i)
      add_example(examples, analyses[i], times[i] / scale, best / scale);
  }
  // Few and shallow, since the details of these templates are not those of ours.
  return grow(examples, {.trees = 100, .depth = 4});
}

HeldOutScore score(const std::vector<Problem>& problems, const std::string& family) {
  Predictor::Model model{0, feature_names(problems.front().analyses.front()), train_trees(problems, family)};
  HeldOutScore result{.family = family,
                      .problems = std::ranges::count(problems, family, &Problem::family),
                      .by_trust = std::vector<double>(kTrusts.size())};
  for (const Problem& problem : problems) {
    if (problem.family != family) continue;
    const auto share = [&, best = std::ranges::min(problem.times)](double time) {
      return best / time / result.problems;
    };
    for (const double time : problem.times) result.random += share(time) / problem.times.size();
    for (size_t i = 0; i < kTrusts.size(); ++i) {
      model.trust = kTrusts.at(i);
      const std::vector<double> predicted = predict(&model, problem.analyses);
      std::vector<size_t> order(predicted.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](size_t row) { return predicted[row]; });
      order.resize(std::min(order.size(), kFavourites));
      for (const size_t row : order) result.by_trust[i] += share(problem.times[row]) / order.size();
    }
  }
  return result;
}

}  // namespace

Borrowing borrow(std::span<const BorrowedTiming> timings) {
  std::vector<Problem> problems;
  std::map<std::string, size_t> positions;
  std::set<std::string> families;
  for (const BorrowedTiming& timing : timings) {
    const auto [entry, is_new] = positions.emplace(timing.problem, problems.size());
    Problem& problem = is_new ? problems.emplace_back(Problem{timing.family}) : problems[entry->second];
    problem.analyses.push_back(cuda::analyze(timing.work, timing.gpu));
    problem.times.push_back(timing.microseconds);
    families.insert(timing.family);
  }
  if (families.size() < 2)
    refuse("the timings must come from two families of cards or more, so that one can be left out");

  Borrowing result;
  std::vector<double> gains(kTrusts.size());
  for (const std::string& family : families) {
    const std::vector<double>& scores = result.scores.emplace_back(score(problems, family)).by_trust;
    for (size_t i = 0; i < scores.size(); ++i)
      gains[i] += scores[i] < scores[0] - kTie ? -INFINITY : scores[i] - scores[0];
  }
  result.trust = kTrusts.at(std::ranges::max_element(gains) - gains.begin());

  // The timings are of convolutions and products without tensor cores. The other sketches keep the estimate.
  for (const auto& [sketch, version] : cuda::kSketches)
    result.predictor.models[std::string(sketch)] = {version};
  if (result.trust > 0) {
    const Forest trees = train_trees(problems, "");
    for (const auto& [sketch, version] : {cuda::kContraction, cuda::kWindow})
      result.predictor.models[std::string(sketch)] = {
          version, feature_names(problems.front().analyses.front()), trees, result.trust};
  }
  result.predictor.description = result.trust > 0
                                     ? fmt::format(
                                           "the analytical estimate, with trees at a weight of {} that "
                                           "were trained on {} public timings of "
                                           "other people's kernels ({}); no kernel of Sureshot's was timed",
                                           result.trust, timings.size(), fmt::join(families, ", "))
                                     : "the analytical estimate alone; no kernel of Sureshot's was timed";
  return result;
}

}  // namespace sureshot::tuner
