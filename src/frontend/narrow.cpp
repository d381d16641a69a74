#include "frontend/narrow.h"

#include <algorithm>
#include <utility>

#include "support/arithmetic.h"
#include "support/mismatch.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

constexpr int64_t kMostTried = 1 << 16;

void renew_formulas(std::vector<Symbol>& symbols) {
  for (Symbol& symbol : symbols) {
    if (symbol.equals)
      symbol.equals = substitute(*symbol.equals, [&](int i) { return formula_of(symbols, i); });
  }
}

/// If `size` is a symbol, it becomes the formula.
bool define(std::vector<Symbol>& symbols, const Dim& size, const Dim& formula) {
  const std::set<int> own = symbols_in(size);
  if (own.size() != 1 || formula.is_constant()) return false;
  const int index = *own.begin();
  if (size != formula_of(symbols, index) || symbols_in(formula).contains(index)) return false;
  symbols[index].equals = formula;
  renew_formulas(symbols);
  return true;
}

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

/// Leaves a symbol every so many of its values.
bool thin_out(std::vector<Symbol>& symbols, const Dim& gap, std::string& advice) {
  const int64_t roundest = symbols_in(gap).size() == 1 ? 1 : 64;
  for (int64_t multiple = 1; multiple <= roundest; ++multiple) {
    for (const int index : symbols_in(gap)) {
      Symbol& symbol = symbols[index];
      const std::vector<int64_t> found = solutions(gap, symbol, index, round_point(symbols, multiple));
      if (found.empty()) continue;
      if ((found.back() - found.front()) / symbol.step + 1 == std::ssize(found)) {
        if (roundest == 1)
          advice = fmt::format("; that fits only where {} is {}..{}, so narrow its range",
                               in_quotes(symbol.name), found.front(), found.back());
      } else if (const auto progression = progression_in(found, symbol)) {
        const auto [first, step] = *progression;
        symbol.range = {first, symbol.range.max - (symbol.range.max - first) % step};
        symbol.step = step;
        renew_formulas(symbols);
        return true;
      }
    }
  }
  return false;
}

/// Makes the sizes equal in the next attempt, or refuses.
void narrow(OpenAxes& axes, const Mismatch& mismatch) {
  std::vector<Symbol>& symbols = axes.symbols();
  const Dim gap = mismatch.a - mismatch.b;
  if (*symbols_in(gap).rbegin() >= std::ssize(symbols))
    refuse("{}; the data decides one of these sizes", mismatch.what());
  std::string advice;
  if (define(symbols, mismatch.b, mismatch.a) || define(symbols, mismatch.a, mismatch.b) ||
      thin_out(symbols, gap, advice)) {
    axes.tie_equals();
  } else if (!axes.tie_among(symbols_in(gap))) {
    refuse("{}{}", mismatch.what(), advice);
  }
}

/// Not every operator says which sizes it needs equal: a reshape of [a, n] to [b, -1] is simply refused. Ties
/// are tried on such a node only after an attempt that found no other way forward.
Graph settle(const std::function<Graph(OpenAxes&)>& attempt, OpenAxes& axes) {
  for (;;) {
    if (axes.has_new_ties()) axes.renumber();
    try {
      Graph graph = attempt(axes);
      if (!axes.has_new_ties()) return graph;
    } catch (const Mismatch& mismatch) {
      if (!axes.has_new_ties()) narrow(axes, mismatch);
    } catch (const UserError&) {
      if (!axes.has_new_ties() && (!axes.has_loose() || std::exchange(axes.ties_on_refusal, true))) throw;
    }
  }
}

}  // namespace

Graph import_narrowing(const std::function<Graph(OpenAxes& axes)>& attempt) {
  OpenAxes axes;
  try {
    return settle(attempt, axes);
  } catch (const UserError& first) {
    // The node that is refused may lie far from the sizes that it needs equal.
    if (!axes.tie_all()) throw;
    try {
      return settle(attempt, axes);
    } catch (const UserError&) {
      refuse("{}", first.what());
    }
  }
}

}  // namespace sureshot::frontend
