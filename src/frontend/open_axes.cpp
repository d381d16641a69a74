#include "frontend/open_axes.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/limits.h"
#include "support/namesake.h"

namespace sureshot::frontend {

const Shape& OpenAxes::declare(const std::vector<OpenAxis>& axes) {
  constexpr int64_t kFirstGuess = 128;  // until the graph shows what the axis is for
  if (!axes_.empty()) return sizes_;
  axes_ = axes;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::optional<Interval>& range = axes[axis].range;
    add_symbol({.range = range.value_or(Interval{0, limits::kSize}),
                .usual = range ? std::nullopt : std::optional(kFirstGuess)},
               axis);
    sizes_.push_back(dim_of(symbols_, static_cast<int>(axis)));
  }
  return sizes_;
}

void OpenAxes::add_symbol(Symbol symbol, size_t owner) {
  const std::string& name = axes_[owner].name;
  const auto has_name = [&](size_t other) { return axes_[other].name == name; };
  const auto is_taken = [&](const std::string& text) {
    return std::ranges::count(symbols_, text, &Symbol::name) > 0 ||
           (text != name && std::ranges::count(axes_, text, &OpenAxis::name) > 0);
  };
  symbol.name = name;
  for (int number = static_cast<int>(std::ranges::count_if(owners_, has_name)); is_taken(symbol.name);)
    symbol.name = namesake(name, ++number);
  symbols_.push_back(std::move(symbol));
  owners_.push_back(owner);
}

bool OpenAxes::are_namesakes(int a, int b) const {
  return owner_of(a).name == owner_of(b).name && owner_of(a).range == owner_of(b).range;
}

/// The symbol that it is tied to, or else itself.
int OpenAxes::keeper_of(int symbol, const std::vector<Symbol>& learned, const Shape& formulas) const {
  const auto order = [&](int i) {
    return std::tuple(learned[i].equals.has_value(), learned[i].is_open(), i);
  };
  int keeper = symbol;
  for (int other = 0; other < std::ssize(learned); ++other) {
    if (order(other) < order(keeper) && formulas[other] == formulas[symbol] &&
        (learned[symbol].is_open() || are_namesakes(symbol, other)))
      keeper = other;
  }
  return keeper;
}

Shape OpenAxes::update(const std::vector<Symbol>& learned) {
  const int count = static_cast<int>(learned.size());
  Shape formulas;
  for (int i = 0; i < count; ++i) formulas.push_back(formula_of(learned, i));
  std::vector<int> keepers;
  for (int i = 0; i < count; ++i) keepers.push_back(keeper_of(i, learned, formulas));

  const std::vector<size_t> owners = std::exchange(owners_, {});
  symbols_.clear();
  std::vector<std::optional<Dim>> kept(count);
  for (const int keeper : keepers) {
    if (kept[keeper] || formulas[keeper].is_constant()) continue;
    add_symbol(learned[keeper], owners[keeper]);
    kept[keeper] = dim_of(symbols_, static_cast<int>(symbols_.size()) - 1);
  }

  const auto renumber = [&](Dim& size) {
    size = substitute(size, [&](int i) { return kept[keepers[i]].value_or(formulas[i]); });
  };
  std::ranges::for_each(sizes_, renumber);
  for (Symbol& symbol : symbols_) {
    if (symbol.equals) renumber(*symbol.equals);
  }
  Shape renewed = formulas;
  std::ranges::for_each(renewed, renumber);
  return renewed;
}

}  // namespace sureshot::frontend
