#include "pipeline/split_ranges.h"

#include <algorithm>
#include <cmath>

#include "support/overloaded.h"
#include "te/form_of.h"
#include "te/symbols.h"

namespace sureshot {
namespace {

constexpr int64_t kRatio = 8;     // of the usual sizes of neighbouring parts
constexpr int64_t kPlenty = 256;  // rows, beyond which more change little
constexpr double kTolerated = 1.03;

using Values = std::vector<int64_t>;  // of all symbols

Dim deciding_size(const te::Kernel& kernel) {
  return std::visit(Overloaded{[](const te::Attention& form) { return form.extents[form.query]; },
                               [&](const te::Contraction& form) {
                                 return element_count(kernel.program.extents_of(form.rows));
                               },
                               [](const auto&) { return Dim(1); }},
                    te::form_of(kernel));
}

/// An open symbol's range says nothing of its likely values.
int64_t farthest_sampled(const Symbol& symbol) {
  const auto [least, most] = symbol.range;
  return symbol.is_open() ? std::clamp(symbol.typical() * kRatio, least, most) : most;
}

Values typical_values(std::span<const Symbol> symbols) {
  Values values;
  for (const Symbol& symbol : symbols) values.push_back(symbol.typical());
  return values;
}

/// A length is often 1, as when a decoder takes a token. But several open sizes that are usually large, such
/// as an image's sides, are seldom all tiny, so they get no schedules for that.
std::vector<Values> points_around_usual(const Dim& size, std::span<const Symbol> symbols,
                                        std::span<const int> sides) {
  const Values usual = typical_values(symbols);
  const auto scaled = [&](double ratio) {
    Values point = usual;
    for (const int side : sides) {
      const double value =
          static_cast<double>(usual[side]) * std::pow(ratio, 1.0 / static_cast<double>(sides.size()));
      point[side] =
          std::clamp<int64_t>(std::llround(value), symbols[side].range.min, symbols[side].range.max);
    }
    return point;
  };
  const int64_t middle = size.evaluate(usual);
  if (middle < 1) return {};
  std::vector<Values> points{usual};
  const Values smaller = scaled(1.0 / kRatio);
  const Values larger = scaled(kRatio);
  if (const int64_t few = size.evaluate(smaller); few > 0 && few < std::min(middle / 2, kPlenty / 2))
    points.insert(points.begin(), smaller);
  if (middle < kPlenty / 2 && size.evaluate(larger) > 2 * middle) points.push_back(larger);
  return points;
}

/// The symbols of the size grow together, by equal ratios; the others are typical.
std::vector<Values> points_from_least(const Dim& size, std::span<const Symbol> symbols) {
  constexpr int kSteps = 64;
  Values point = typical_values(symbols);
  std::vector<Values> points;
  int64_t wanted = 1;
  for (int step = 0; step <= kSteps && wanted < kPlenty * kRatio; ++step) {
    for (const int index : symbols_in(size)) {
      const int64_t least = symbols[index].range.min;
      const int64_t most = farthest_sampled(symbols[index]);
      const double first = std::max<int64_t>(least, 1);
      point[index] =
          std::clamp<int64_t>(std::llround(first * std::pow(most / first, 1.0 * step / kSteps)), least, most);
    }
    if (size.evaluate(point) < wanted) continue;
    points.push_back(point);
    wanted = size.evaluate(point) * kRatio;
  }
  return points;
}

/// The sizes that get a schedule each, in ascending order.
std::vector<Values> sample_points(const Dim& size, std::span<const Symbol> symbols) {
  constexpr int64_t kLeastSide = 32;
  std::vector<int> sides;
  for (const int index : symbols_in(size)) {
    if (symbols[index].is_open() && symbols[index].typical() >= kLeastSide) sides.push_back(index);
  }
  return sides.size() > 1 ? points_around_usual(size, symbols, sides) : points_from_least(size, symbols);
}

bool suits(const Choice& other, const Choice& choice) {
  if (other.space->sketch() != choice.space->sketch()) return false;
  const auto same = std::ranges::find(choice.ranked, other.pick.point, &Pick::point);
  return same != choice.ranked.end() && same->predicted_us <= kTolerated * choice.pick.predicted_us;
}

}  // namespace

Pipeline split_ranges(Pipeline pipeline, std::span<const Symbol> symbols) {
  std::vector<Launch> launches;
  for (const Launch& launch : pipeline.launches) {
    const Dim size = te::is_fixed(launch.kernel.program) ? 1 : deciding_size(launch.kernel);
    const std::vector<Values> points = sample_points(size, symbols);
    if (points.size() < 2) launches.push_back(launch);
    for (size_t i = 0; i < points.size() && points.size() > 1; ++i) {
      const auto border = [&](size_t lower) {
        return middle_of({size.evaluate(points[lower]), size.evaluate(points[lower + 1])});
      };
      Launch& part = launches.emplace_back(launch);
      part.kernel.usual = points[i];
      part.when = Case{
          size,
          {i == 0 ? size.range().min : border(i - 1) + 1, i + 1 == points.size() ? size.most() : border(i)}};
    }
  }
  pipeline.launches = std::move(launches);
  return pipeline;
}

void join_ranges(Pipeline& pipeline, Selection& selection) {
  std::vector<Launch> launches;
  std::vector<size_t> chosen;
  for (size_t i = 0; i < pipeline.launches.size(); ++i) {
    Launch& launch = pipeline.launches[i];
    const bool follows = launch.when && launch.when->range.min > launch.when->size.range().min;
    if (follows && suits(selection.choice_of(i), selection.choices[chosen.back()])) {
      launch.when->range.min = launches.back().when.value().range.min;
      launches.pop_back();
      chosen.pop_back();
    }
    if (launch.when && launch.when->range == launch.when->size.range()) launch.when.reset();
    launches.push_back(std::move(launch));
    chosen.push_back(selection.choice_of_launch[i]);
  }

  std::map<size_t, size_t> numbers;
  std::vector<Choice> choices;
  for (size_t& choice : chosen) {
    const auto [entry, is_new] = numbers.emplace(choice, numbers.size());
    if (is_new) choices.push_back(std::move(selection.choices[choice]));
    choice = entry->second;
  }
  pipeline.launches = std::move(launches);
  selection.choices = std::move(choices);
  selection.choice_of_launch = std::move(chosen);
}

}  // namespace sureshot
