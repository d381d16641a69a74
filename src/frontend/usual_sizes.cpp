#include "frontend/usual_sizes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "frontend/conditions.h"

namespace sureshot::frontend {
namespace {

constexpr int64_t kLargest = 1 << 18;

/// A size, and the least that the layers should leave of it.
struct Guess {
  int64_t size;
  int64_t least_left;
};

/// For a length, an image's side and a volume's.
constexpr std::array<Guess, 3> kGuesses{{{128, 32}, {320, 4}, {64, 2}}};

/// What a graph does with one symbol alone.
struct Use {
  Shape extents;  // of the results of convolutions and other products
  bool is_slid_over = false;
  std::vector<Condition> conditions;
};

std::map<int, Use> find_uses(const Graph& graph, const Script& script, const Shape& renewed) {
  std::map<int, Use> uses;
  const auto note = [&](const Dim& size, const std::function<void(Use&, Dim)>& action) {
    const std::set<int> before = symbols_in(size);
    if (before.empty() || *before.rbegin() >= std::ssize(renewed)) return;
    Dim now = substitute(size, [&](int i) { return renewed[i]; });
    if (const std::set<int> after = symbols_in(now); after.size() == 1)
      action(uses[*after.begin()], std::move(now));
  };
  for (const Value& value : graph.values) {
    // Only products have an order yet, and only convolutions put their channels last.
    for (size_t axis = 0; axis < value.order.size(); ++axis) {
      note(value.shape[axis], [&](Use& use, Dim extent) {
        use.is_slid_over = use.is_slid_over || (axis > 1 && value.order.back() == 1);
        if (std::ranges::count(use.extents, extent) == 0) use.extents.push_back(std::move(extent));
      });
    }
  }
  for_each_statement(script, [&](const Statement& statement) {
    if (const auto* needed = std::get_if<Requirement>(&statement.what)) {
      note(needed->a - needed->b,
           [&](Use& use, Dim gap) { use.conditions.push_back({std::move(gap), needed->is_equality}); });
    }
  });
  return uses;
}

int64_t large_enough(const Guess& guess, const Use& use) {
  int64_t size = guess.size;
  for (const Dim& extent : use.extents) {
    const Condition is_enough{guess.least_left - extent};
    while (is_enough.holds_at(kLargest) && size < kLargest && !is_enough.holds_at(size)) size *= 2;
  }
  return size;
}

int64_t fittest_near(int64_t wanted, const Symbol& symbol, const Use& use) {
  const auto allowed = [&](int64_t size) {
    size = std::clamp(size, symbol.range.min, symbol.range.max);
    size -= (size - symbol.range.min) % symbol.step;
    return size == 0 ? std::min(symbol.step, symbol.range.max) : size;
  };
  const auto cost = [&](int64_t size) {
    const auto fails = [&](const Condition& condition) { return !condition.holds_at(size); };
    return std::pair(std::ranges::count_if(use.conditions, fails),
                     std::abs(std::log(static_cast<double>(size) / static_cast<double>(wanted))));
  };
  std::vector<int64_t> candidates{allowed(wanted)};
  for (int64_t power = 1; power <= kLargest; power *= 2) {
    for (const int64_t factor : {1, 3, 5, 7, 9}) candidates.push_back(allowed(power * factor));
  }
  return std::ranges::min(candidates, {}, cost);
}

}  // namespace

std::vector<Symbol> with_usual_sizes(const OpenAxes& axes, const Graph& graph, const Script& script,
                                     const Shape& renewed) {
  std::vector<Symbol> symbols = axes.symbols();
  std::map<int, Use> uses = find_uses(graph, script, renewed);
  std::vector<bool> is_batch(symbols.size());
  std::map<int, size_t> first_inputs;     // of each symbol
  std::map<size_t, std::set<int>> sides;  // of each input
  for (size_t i = 0; i < axes.axes().size(); ++i) {
    const OpenAxis& axis = axes.axes()[i];
    for (const int symbol : symbols_in(axes.sizes()[i])) {
      if (first_inputs.emplace(symbol, axis.input).second)
        is_batch[symbol] = axis.position == 0 && axis.rank > 1 && !uses[symbol].is_slid_over;
      if (!is_batch[symbol]) sides[axis.input].insert(symbol);
    }
  }
  for (const auto& [index, input] : first_inputs) {
    if (!symbols[index].is_open()) continue;
    const Guess& guess = kGuesses[std::clamp<size_t>(sides[input].size(), 1, kGuesses.size()) - 1];
    symbols[index].usual =
        fittest_near(is_batch[index] ? 1 : large_enough(guess, uses[index]), symbols[index], uses[index]);
  }
  for (Symbol& symbol : symbols) {
    if (!symbol.equals) continue;
    symbol.equals = substitute(*symbol.equals, [&](int i) { return dim_of(symbols, i); });
    if (symbol.is_open())
      symbol.usual = std::clamp(symbol.equals->typical(), symbol.range.min, symbol.range.max);
  }
  return symbols;
}

}  // namespace sureshot::frontend
