// What can be proved of a formula's values.

#include <algorithm>
#include <map>

#include "support/dim.h"
#include "support/error.h"
#include "support/limits.h"

namespace sureshot {
namespace {

using Atom = Dim::Atom;
using Kind = Atom::Kind;

constexpr auto kByText = [](const auto& a, const auto& b) { return a->text < b->text; };

/// Wide enough for the product of four open symbols. Past that it stays where it is, far beyond any size.
using Wide = __int128;
constexpr Wide kWidest = Wide{1} << 124;

Wide saturating_mul(Wide a, Wide b) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kWidest : -kWidest;
  return std::clamp(product, -kWidest, kWidest);
}

struct WideInterval {
  Wide min = 0;
  Wide max = 0;
};

WideInterval multiply(WideInterval a, Interval b) {
  const auto [least, most] = std::minmax({saturating_mul(a.min, b.min), saturating_mul(a.min, b.max),
                                          saturating_mul(a.max, b.min), saturating_mul(a.max, b.max)});
  return {least, most};
}

bool is_product(const Dim::Term& term) { return term.factors.size() > 1; }
bool subtracts(const Dim::Term& term) { return term.coefficient < 0; }

/// With each factor of a term as a variable of its own, a polynomial is linear in each, so it has its
/// extremes at the corners of their ranges. Nothing if there are too many.
std::optional<WideInterval> range_over_corners(const Dim& dim) {
  constexpr size_t kMostVariables = 8;
  std::map<std::pair<std::string_view, int64_t>, size_t> bits;  // by the atom and how often it came before
  std::vector<std::vector<size_t>> bits_of_terms;
  for (const auto& [factors, coefficient] : dim.terms()) {
    bits_of_terms.emplace_back();
    for (auto factor = factors.begin(); factor != factors.end(); ++factor) {
      const int64_t repeats = factor - std::ranges::lower_bound(factors, *factor, kByText);
      bits_of_terms.back().push_back(bits.try_emplace({(*factor)->text, repeats}, bits.size()).first->second);
    }
  }
  if (bits.size() > kMostVariables) return std::nullopt;

  WideInterval range{kWidest, -kWidest};
  for (size_t corner = 0; corner < size_t{1} << bits.size(); ++corner) {
    Wide sum = dim.constant();
    for (size_t t = 0; t < bits_of_terms.size(); ++t) {
      Wide product = dim.terms()[t].coefficient;
      for (size_t f = 0; f < bits_of_terms[t].size(); ++f) {
        const Interval& ends = dim.terms()[t].factors[f]->range;
        product = saturating_mul(product, (corner >> bits_of_terms[t][f] & 1) != 0 ? ends.max : ends.min);
      }
      sum += product;
      if (product == kWidest || product == -kWidest || sum > kWidest || sum < -kWidest) return std::nullopt;
    }
    range = {std::min(range.min, sum), std::max(range.max, sum)};
  }
  return range;
}

/// As if its atoms had nothing to do with each other.
WideInterval range_by_atoms(const Dim& dim) {
  WideInterval sum{dim.constant(), dim.constant()};
  for (const Dim::Term& term : dim.terms()) {
    WideInterval product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = multiply(product, atom->range);
    sum = {std::clamp(sum.min + product.min, -kWidest, kWidest),
           std::clamp(sum.max + product.max, -kWidest, kWidest)};
  }
  const bool may_cancel =
      std::ranges::any_of(dim.terms(), is_product) && std::ranges::any_of(dim.terms(), subtracts);
  return may_cancel ? range_over_corners(dim).value_or(sum) : sum;
}

/// Whether products of two such formulas' numbers are far from overflow.
bool has_small_numbers(const Dim& dim) {
  const auto is_below = [](int64_t number, int bits) { return number >> bits == 0 || number >> bits == -1; };
  return is_below(dim.constant(), 35) && std::ranges::all_of(dim.terms(), [&](const Dim::Term& term) {
           return is_below(term.coefficient, 24);
         });
}

/// A quotient or an extreme that no other in the formula contains.
const Atom* outermost_compound(const Dim& dim) {
  const Atom* longest = nullptr;
  for (const Dim::Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != Kind::Symbol && (longest == nullptr || atom->text.size() > longest->text.size()))
        longest = atom.get();
    }
  }
  return longest;
}

/// A formula as `rest + (rising + falling) * atom`, where `rising` is never negative and `falling` never
/// positive.
struct Slopes {
  Dim rest;
  Dim rising;
  Dim falling;
};

std::optional<Slopes> slopes_of(const Dim& dim, const Atom& atom) {
  Slopes slopes{dim.constant()};
  for (const Dim::Term& term : dim.terms()) {
    Dim others = term.coefficient;
    int count = 0;
    bool has_sign = true;
    for (const auto& factor : term.factors) {
      if (factor->text == atom.text) {
        ++count;
      } else {
        others = others * Dim(factor);
        has_sign = has_sign && factor->range.min >= 0;
      }
    }
    if (count > 1 || (count == 1 && !has_sign)) return std::nullopt;
    Dim& part = count == 0 ? slopes.rest : subtracts(term) ? slopes.falling : slopes.rising;
    part = part + others;
  }
  return slopes;
}

/// Bounds a formula from above by opening up its atoms, so that what they hold can cancel. It knows that
/// `a - (d - 1) <= d * floor(a / d) <= a`, and that an extreme is one of its operands.
class Ceiling {
 public:
  Wide of(const Dim& dim) {
    const Wide plain = range_by_atoms(dim).max;
    const Atom* atom = dim.terms().size() > 1 ? outermost_compound(dim) : nullptr;
    if (atom == nullptr || --atoms_left_ < 0 || !has_small_numbers(dim) || !has_small_numbers(atom->a) ||
        !has_small_numbers(atom->b))
      return plain;
    const std::optional<Slopes> slopes = slopes_of(dim, *atom);
    if (!slopes) return plain;
    return std::min(
        plain, atom->kind == Kind::Quotient ? with_quotient(*slopes, *atom) : with_extreme(*slopes, *atom));
  }

 private:
  Wide with_quotient(const Slopes& slopes, const Atom& atom) {
    constexpr int64_t kLargestDivisor = 1 << 24;
    const int64_t divisor = atom.b.constant();
    if (divisor > kLargestDivisor) return kWidest;
    const Wide scaled =
        of(slopes.rest * divisor + slopes.rising * atom.a + slopes.falling * (atom.a - (divisor - 1)));
    return scaled == kWidest ? kWidest : (scaled - (scaled < 0 ? divisor - 1 : 0)) / divisor;
  }

  Wide with_extreme(const Slopes& slopes, const Atom& atom) {
    const Wide first = of(slopes.rest + (slopes.rising + slopes.falling) * atom.a);
    const Wide second = of(slopes.rest + (slopes.rising + slopes.falling) * atom.b);
    const bool each_bounds_it = (atom.kind == Kind::Min ? slopes.falling : slopes.rising) == 0;
    return each_bounds_it ? std::min(first, second) : std::max(first, second);
  }

  int atoms_left_ = 24;  // keeps it quick
};

std::optional<Interval> range_of_first_symbol(const Dim& dim) {
  if (dim.is_constant()) return std::nullopt;
  const Atom& atom = *dim.terms().front().factors.front();
  if (atom.kind == Kind::Symbol) return atom.range;
  return range_of_first_symbol(atom.a.is_constant() ? atom.b : atom.a);
}

/// Whether a formula of one symbol with a short range is nowhere positive, by trying each value.
bool is_never_positive(const Dim& dim) {
  constexpr int64_t kMostTried = 4096;
  const Interval range = range_of_first_symbol(dim).value_or(Interval());
  if (range.max - range.min > kMostTried) return false;
  const std::set<int> symbols = symbols_in(dim);
  if (symbols.size() != 1) return false;
  std::vector<int64_t> point(*symbols.begin() + 1);
  for (point.back() = range.min; point.back() <= range.max; ++point.back()) {
    if (dim.evaluate(point) > 0) return false;
  }
  return true;
}

}  // namespace

Interval Dim::range() const {
  WideInterval sum = range_by_atoms(*this);
  const bool may_cancel = std::ranges::any_of(terms_, subtracts) && !std::ranges::all_of(terms_, subtracts);
  if (may_cancel && std::ranges::none_of(terms_, is_product) && outermost_compound(*this) != nullptr &&
      has_small_numbers(*this))
    sum = {-Ceiling().of(*this * -1), Ceiling().of(*this)};
  const auto fits_memory = [](const Term& term) {
    return term.coefficient < limits::kBytes && term.coefficient > -limits::kBytes;
  };
  if (is_open() && std::ranges::all_of(terms_, fits_memory)) {
    // Where even the nearer end lies beyond, as that of `n + INT64_MAX` does, it still holds.
    sum = {std::max(sum.min, std::min<Wide>(sum.max, 0) - kBeyondMemory),
           std::min(sum.max, std::max<Wide>(sum.min, 0) + kBeyondMemory)};
  }
  if (sum.min < INT64_MIN || sum.max > INT64_MAX)
    refuse("the size {} does not fit in 64 bits", to_string(*this));
  return {static_cast<int64_t>(sum.min), static_cast<int64_t>(sum.max)};
}

bool never_exceeds(const Dim& a, const Dim& b) {
  const Interval left = a.range();
  const Interval right = b.range();
  if (left.max <= right.min) return true;
  if (left.min > right.max) return false;
  const Dim excess = a - b;
  if (range_by_atoms(excess).max <= 0) return true;
  if (has_small_numbers(excess) && excess.typical() > 0) return false;
  return Ceiling().of(excess) <= 0 || is_never_positive(excess);
}

}  // namespace sureshot
