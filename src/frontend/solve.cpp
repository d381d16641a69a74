#include "frontend/solve.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "frontend/conditions.h"
#include "frontend/thin_out.h"
#include "support/limits.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::frontend {
namespace {

using Kind = Dim::Atom::Kind;

/// Divides out what is zero only for empty tensors: `8 * n * a - 8 * n * b` becomes `a - b`.
Dim without_common_factors(Dim gap) {
  if (gap.is_constant()) return gap;
  int64_t common = gap.constant();
  for (const Dim::Term& term : gap.terms()) common = std::gcd(common, term.coefficient);
  gap = floor_div(gap, common);
  const Dim::Term first = gap.terms().front();
  for (const auto& atom : first.factors) {
    const bool is_size = atom->kind == Kind::Symbol || atom->kind == Kind::Quotient;
    const std::optional<Dim> rest = is_size ? exact_div(gap, Dim(atom)) : std::nullopt;
    if (rest && (!rest->is_constant() || atom->kind == Kind::Symbol)) gap = *rest;
  }
  return gap;
}

class Solver {
 public:
  Solver(const OpenAxes& axes, std::vector<Symbol> symbols, std::vector<Requirement> requirements)
      : axes_(axes), symbols_(std::move(symbols)), requirements_(std::move(requirements)) {}

  Solution run() && {
    // The surest and simplest conclusions come first, and each one may make more of them possible.
    while (apply(&Solver::tie) || apply(&Solver::define) || apply(&Solver::tie_namesakes) ||
           apply(&Solver::tie_batches) || bound_open_symbols() || apply(&Solver::thin_out_ranges)) {
    }
    std::vector<std::string> faults = find_faults();
    symbols_.resize(axes_.symbols().size());
    return {std::move(symbols_), std::move(faults)};
  }

 private:
  /// The requirements that have one symbol alone.
  struct Group {
    std::vector<Condition> conditions;
    std::vector<std::string> reasons;
  };

  static Dim gap_of(const Requirement& needed) {
    return needed.is_equality ? without_common_factors(needed.a - needed.b) : needed.a - needed.b;
  }

  bool is_input(int symbol) const { return !symbols_[symbol].from_data; }
  Dim formula(int symbol) const { return formula_of(symbols_, symbol); }

  bool has_only_inputs(const Dim& size) const {
    return std::ranges::all_of(symbols_in(size), [&](int symbol) { return is_input(symbol); });
  }

  /// Brings every formula up to date with a symbol that has changed.
  void renew(int changed) {
    const auto update = [&](Dim& size) {
      if (!symbols_in(size).contains(changed)) return;
      size = substitute(size, [&](int i) { return i == changed ? formula(i) : dim_of(symbols_, i); });
    };
    for (Symbol& symbol : symbols_) {
      if (symbol.equals) update(*symbol.equals);
    }
    for (Requirement& needed : requirements_) {
      update(needed.a);
      update(needed.b);
    }
  }

  bool apply(bool (Solver::*rule)(const Requirement&)) {
    std::erase_if(requirements_, [](const Requirement& needed) { return needed.a == needed.b; });
    bool has_changed = false;
    for (const Requirement& needed : requirements_) {
      if (needed.is_equality && (this->*rule)(needed)) has_changed = true;
    }
    return has_changed;
  }

  void set(int symbol, const Dim& value) {
    symbols_[symbol].equals = value;
    renew(symbol);
  }

  /// Of equal symbols, the one that sorts last is defined by the others.
  auto order_of(int symbol) const {
    return std::tuple(symbols_[symbol].is_open(), !axes_.owner_of(symbol).is_named, symbol);
  }

  void set_equal(int a, int b) { order_of(a) < order_of(b) ? set(b, formula(a)) : set(a, formula(b)); }

  /// Where the gap is two symbols' difference times a size.
  bool tie(const Requirement& needed) {
    const Dim gap = gap_of(needed);
    const std::set<int> symbols = symbols_in(gap);
    for (const int a : symbols) {
      for (const int b : symbols) {
        if (a == b || !is_input(a) || !is_input(b)) continue;
        const std::optional<Dim> factor = exact_div(gap, without_common_factors(formula(a) - formula(b)));
        if (!factor || factor->typical() <= 0 || !never_exceeds(0, *factor)) continue;
        set_equal(a, b);
        return true;
      }
    }
    return false;
  }

  /// Where a symbol is one side of the equation, or can be made that without leaving the other negative.
  bool define(const Requirement& needed) {
    const Dim gap = gap_of(needed);
    if (!has_only_inputs(gap)) return false;
    std::optional<std::pair<int, Dim>> best;
    for (const int symbol : symbols_in(gap)) {
      for (const int sign : {1, -1}) {
        const Dim value = formula(symbol) + gap * sign;
        if (value.is_constant() || symbols_in(value).contains(symbol)) continue;
        if (value != needed.a && value != needed.b && !never_exceeds(0, value)) continue;
        if (!best || order_of(best->first) < order_of(symbol)) best = {symbol, value};
      }
    }
    if (best) set(best->first, best->second);
    return best.has_value();
  }

  /// Where the user has given namesakes one range, and making them equal closes the gap.
  bool tie_namesakes(const Requirement& needed) {
    const Dim gap = gap_of(needed);
    if (gap.is_open() || !has_only_inputs(gap)) return false;
    const std::set<int> symbols = symbols_in(gap);
    const auto first_namesake = [&](int symbol) {
      return *std::ranges::find_if(symbols, [&](int other) { return axes_.are_namesakes(other, symbol); });
    };
    const auto loose = std::ranges::find_if(symbols, [&](int i) { return first_namesake(i) != i; });
    if (loose == symbols.end() ||
        substitute(gap, [&](int i) { return dim_of(symbols_, first_namesake(i)); }) != 0)
      return false;
    set_equal(first_namesake(*loose), *loose);
    return true;
  }

  /// Where one batch is divided by its namesake, as for a reshape of [batch, n] to [batch#2, -1]. Unless they
  /// are tied, a kernel has to work out the quotient, and nothing is known of it.
  bool tie_batches(const Requirement& needed) {
    const auto is_batch = [&](int symbol) {
      if (!is_input(symbol)) return false;
      const OpenAxis& axis = axes_.owner_of(symbol);
      return axis.position == 0 && (axis.range || (axis.name != "None" && axis.name != "-1"));
    };
    const auto divides = [&](int a, const Dim& product, int b, const Dim& total) {
      const std::optional<Dim> quotient = exact_div(product, formula(a));
      return quotient && !has_only_inputs(*quotient) && has_only_inputs(total) &&
             exact_div(total, formula(b));
    };
    for (const int a : symbols_in(needed.a)) {
      for (const int b : symbols_in(needed.b)) {
        if (a == b || !is_batch(a) || !is_batch(b) || !axes_.are_namesakes(a, b)) continue;
        if (!divides(a, needed.a, b, needed.b) && !divides(b, needed.b, a, needed.a)) continue;
        set_equal(a, b);
        return true;
      }
    }
    return false;
  }

  bool thin_out_ranges(const Requirement& needed) {
    const Dim gap = needed.a - needed.b;
    if (gap.is_open() || !has_only_inputs(gap) || !has_atom(gap, Kind::Quotient) || !thin_out(symbols_, gap))
      return false;
    for (const int symbol : symbols_in(gap)) renew(symbol);
    return true;
  }

  std::map<int, Group> groups() const {
    std::map<int, Group> all;
    for (const Requirement& needed : requirements_) {
      Dim gap = gap_of(needed);
      const std::set<int> symbols = symbols_in(gap);
      if (symbols.size() != 1 || !is_input(*symbols.begin())) continue;
      Group& group = all[*symbols.begin()];
      group.conditions.push_back({std::move(gap), needed.is_equality});
      group.reasons.push_back(needed.reason);
    }
    return all;
  }

  bool bound_open_symbols() {
    bool has_changed = false;
    for (const auto& [index, group] : groups()) {
      Symbol& symbol = symbols_[index];
      const std::optional<Interval> hull =
          symbol.is_open() ? hull_of(group.conditions, symbol.range) : std::nullopt;
      if (!hull || hull->max == 0 || (hull->min - symbol.range.min) % symbol.step != 0) continue;
      const Symbol before = symbol;
      symbol.range.min = hull->min;
      symbol.step = longest_step(group.conditions, hull->min, symbol.step);
      // A top that is near the limit of all sizes would only look like one that matters.
      if (hull->max < limits::kSize / 2) symbol.range.max = hull->max - (hull->max - hull->min) % symbol.step;
      if (symbol == before) continue;
      renew(index);
      has_changed = true;
    }
    return has_changed;
  }

  std::string describe(const Symbol& symbol, const Interval& values) const {
    const std::string text = values.min == values.max ? std::to_string(values.min)
                             : values.max >= limits::kSize / 2
                                 ? fmt::format("{} or more", values.min)
                                 : fmt::format("{}..{}", values.min, values.max);
    return fmt::format("{} is {}", in_quotes(shared_name(symbol, symbols_)), text);
  }

  /// The first of a symbol's requirements that leaves it no value but 0.
  std::optional<std::string> contradiction_in(const Group& group, const Symbol& symbol) const {
    Interval before = symbol.range;
    for (size_t i = 0; i < group.conditions.size(); ++i) {
      const std::optional<Interval> after = hull_of(std::span(group.conditions).first(i + 1), before);
      if (after && after->max > 0) {
        before = *after;
      } else if (before == symbol.range) {
        return group.reasons[i];
      } else {
        return fmt::format("{}; the nodes before it fit only where {}", group.reasons[i],
                           describe(symbol, before));
      }
    }
    return std::nullopt;
  }

  /// That, or one that cuts into the range that the user gave.
  std::optional<std::string> fault_of(const Symbol& symbol, const Group& group) const {
    const std::optional<Interval> hull = hull_of(group.conditions, symbol.range);
    if (!hull || hull->max == 0) return contradiction_in(group, symbol);
    const auto cuts = std::ranges::find_if(group.conditions, [&](const Condition& condition) {
      return !condition.holds_at(symbol.range.max) ||
             (condition.is_equality && !condition.holds_at(symbol.range.min));
    });
    if (symbol.is_open() || cuts == group.conditions.end()) return std::nullopt;
    return fmt::format("{}; that fits only where {}, so narrow its range",
                       group.reasons[cuts - group.conditions.begin()], describe(symbol, *hull));
  }

  std::vector<std::string> find_faults() const {
    std::vector<std::string> faults;
    for (const Requirement& needed : requirements_) {
      const Dim gap = gap_of(needed);
      if (gap.is_constant() && (needed.is_equality ? gap != 0 : gap.value() > 0) &&
          has_only_inputs(needed.a - needed.b))
        faults.push_back(needed.reason);
    }
    for (const auto& [index, group] : groups()) {
      if (std::optional<std::string> fault = fault_of(symbols_[index], group))
        faults.push_back(*std::move(fault));
    }
    return faults;
  }

  const OpenAxes& axes_;
  std::vector<Symbol> symbols_;
  std::vector<Requirement> requirements_;  // always in the symbols that are not defined
};

}  // namespace

Solution solve(const OpenAxes& axes, std::vector<Symbol> symbols, std::vector<Requirement> requirements) {
  return Solver(axes, std::move(symbols), std::move(requirements)).run();
}

}  // namespace sureshot::frontend
