#include "frontend/thin_out.h"

#include <algorithm>
#include <utility>

#include "support/arithmetic.h"

namespace sureshot::frontend {
namespace {

constexpr int64_t kMostTried = 1 << 16;

/// The values of one symbol that close the gap, with the others as in `point`.
std::vector<int64_t> solutions(const Dim& gap, const Symbol& symbol, int index, std::vector<int64_t> point) {
  std::vector<int64_t> found;
  const int64_t last = std::min(symbol.range.max, symbol.range.min + kMostTried);
  for (int64_t& value = point[index] = symbol.range.min; value <= last; value += symbol.step) {
    if (gap.evaluate(point) == 0) found.push_back(value);
  }
  return found;
}

/// With all symbols at their first value that is a multiple of some round number, or as near as they can be.
std::vector<int64_t> round_point(const std::vector<Symbol>& symbols, int64_t multiple) {
  std::vector<int64_t> point;
  for (const Symbol& symbol : symbols) {
    const Interval& range = symbol.range;
    const int64_t value = std::min(round_up(std::max<int64_t>(range.min, 1), multiple), range.max);
    point.push_back(value - (value - range.min) % symbol.step);
  }
  return point;
}

/// The densest evenly spaced values among those found that go all through the range; multiples of their step,
/// if there is a choice. It gives the first and the step.
std::optional<std::pair<int64_t, int64_t>> progression_in(const std::vector<int64_t>& found,
                                                          const Symbol& symbol) {
  constexpr int64_t kLongestStep = 1024;
  const int64_t least = symbol.range.min;
  const int64_t last = std::min(symbol.range.max, least + kMostTried);
  const auto is_whole = [&](int64_t first, int64_t step) {
    int64_t value = first;
    while (value <= last && std::ranges::binary_search(found, value)) value += step;
    return value > last && first + step <= last;
  };
  for (int64_t step = symbol.step; step <= kLongestStep; step += symbol.step) {
    if (is_whole(round_up(least, step), step)) return std::pair(round_up(least, step), step);
    for (int64_t first = least; first < least + step; first += symbol.step) {
      if (is_whole(first, step)) return std::pair(first, step);
    }
  }
  return std::nullopt;
}

}  // namespace

bool thin_out(std::vector<Symbol>& symbols, const Dim& gap) {
  const std::set<int> indices = symbols_in(gap);
  const int64_t roundest = indices.size() == 1 ? 1 : 64;
  for (int64_t multiple = 1; multiple <= roundest; ++multiple) {
    for (const int index : indices) {
      Symbol& symbol = symbols[index];
      const std::vector<int64_t> found = solutions(gap, symbol, index, round_point(symbols, multiple));
      if (found.empty() || (found.back() - found.front()) / symbol.step + 1 == std::ssize(found)) continue;
      if (const auto progression = progression_in(found, symbol)) {
        const auto [first, step] = *progression;
        symbol.range = {first, symbol.range.max - (symbol.range.max - first) % step};
        symbol.step = step;
        return true;
      }
    }
  }
  return false;
}

}  // namespace sureshot::frontend
