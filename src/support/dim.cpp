#include "support/dim.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/arithmetic.h"
#include "support/limits.h"
#include "support/misfit.h"
#include "support/undecided.h"

namespace sureshot {

namespace {

constexpr auto kByText = [](const auto& a, const auto& b) { return a->text < b->text; };

template <typename Term>
bool comes_before(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, kByText);
}

using Atom = Dim::Atom;
using Kind = Atom::Kind;

Dim make_atom(Atom atom) {
  atom.is_open = atom.is_open || atom.a.is_open() || atom.b.is_open();
  return atom.range.min == atom.range.max ? Dim(atom.range.min)
                                          : Dim(std::make_shared<const Atom>(std::move(atom)));
}

/// The atom that a formula is, but for its constant.
const Atom* lone_atom(const Dim& dim) {
  const std::span<const Dim::Term> terms = dim.terms();
  const bool is_lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return is_lone ? terms[0].factors[0].get() : nullptr;
}

template <typename ValueOf>
int64_t evaluate_with(const Dim& dim, const ValueOf& value_of) {
  int64_t sum = dim.constant();
  for (const Dim::Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) {
      if (atom->kind == Kind::Symbol) {
        product = checked_mul(product, value_of(*atom));
        continue;
      }
      const int64_t a = evaluate_with(atom->a, value_of);
      const int64_t b = evaluate_with(atom->b, value_of);
      product = checked_mul(product, atom->kind == Kind::Quotient ? floor_div(a, b)
                                     : atom->kind == Kind::Min    ? std::min(a, b)
                                                                  : std::max(a, b));
    }
    sum = checked_add(sum, product);
  }
  return sum;
}

Dim extreme_of(Kind kind, const Dim& a, const Dim& b) {
  const bool is_min = kind == Kind::Min;
  if (never_exceeds(a, b)) return is_min ? a : b;
  if (never_exceeds(b, a)) return is_min ? b : a;
  if (to_string(a) < to_string(b)) return extreme_of(kind, b, a);
  const auto pick = [&](int64_t x, int64_t y) { return is_min ? std::min(x, y) : std::max(x, y); };
  return make_atom({kind,
                    fmt::format("{}({}, {})", is_min ? "min" : "max", to_string(a), to_string(b)),
                    {pick(a.range().min, b.range().min), pick(a.most(), b.most())},
                    a,
                    b});
}

}  // namespace

Dim Dim::symbol(const std::string& name, Interval range, int index, std::optional<int64_t> usual) {
  const auto is_letter = [](char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const bool is_word = !name.empty() && is_letter(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9');
  });
  return make_atom({Kind::Symbol, is_word ? name : fmt::format("{:?}", name), range, index,
                    std::clamp(usual.value_or(0), range.min, range.max), usual.has_value()});
}

void Dim::add(const Term& term) {
  if (term.factors.empty()) {
    constant_ = checked_add(constant_, term.coefficient);
    return;
  }
  auto place = std::ranges::lower_bound(terms_, term, comes_before<Term>);
  if (place == terms_.end() || comes_before(term, *place)) place = terms_.insert(place, {term.factors, 0});
  place->coefficient = checked_add(place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms_.erase(place);
}

int64_t Dim::value() const {
  if (!is_constant()) throw Undecided(*this);
  return constant_;
}

bool Dim::is_open() const {
  return std::ranges::any_of(terms_, [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const auto& atom) { return atom->is_open; });
  });
}

int64_t Dim::evaluate(std::span<const int64_t> symbols) const {
  return evaluate_with(*this, [&](const Atom& symbol) { return symbols[symbol.a.constant()]; });
}

int64_t Dim::typical() const {
  return evaluate_with(*this, [](const Atom& symbol) {
    return symbol.is_open ? symbol.b.constant() : middle_of(symbol.range);
  });
}

int64_t Dim::planned() const { return is_open() ? std::max<int64_t>(typical(), 1) : most(); }

/// By degree, and then by the factors. Multiplying two formulas multiplies their leading terms.
Dim::Term Dim::leading_term() const {
  if (is_constant()) return {{}, constant_};
  return std::ranges::max(terms_, [](const Term& a, const Term& b) {
    return a.factors.size() != b.factors.size() ? a.factors.size() < b.factors.size() : comes_before(a, b);
  });
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a;
  sum.add({{}, b.constant_});
  for (const Dim::Term& term : b.terms_) sum.add(term);
  return sum;
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  Dim product = checked_mul(a.constant_, b.constant_);
  for (const Dim::Term& y : b.terms_) product.add({y.factors, checked_mul(a.constant_, y.coefficient)});
  for (const Dim::Term& x : a.terms_) {
    product.add({x.factors, checked_mul(x.coefficient, b.constant_)});
    for (const Dim::Term& y : b.terms_) {
      Dim::Term term{{}, checked_mul(x.coefficient, y.coefficient)};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), kByText);
      product.add(term);
    }
  }
  return product;
}

Dim floor_div(const Dim& a, int64_t divisor) {
  CHECK_GT(divisor, 0);
  Dim whole = floor_div(a.constant_, divisor);
  Dim rest = floor_mod(a.constant_, divisor);
  for (const Dim::Term& term : a.terms_) {
    if (term.coefficient % divisor == 0) {
      whole.add({term.factors, term.coefficient / divisor});
    } else {
      rest.add(term);
    }
  }
  if (rest.is_constant()) return whole;

  // Quotients that are always equal should look alike: common factors cancel, and nested divisions merge.
  int64_t common = divisor;
  for (const Dim::Term& term : rest.terms_) common = std::gcd(common, term.coefficient % common);
  if (common > 1) return whole + floor_div(floor_div(rest, common), divisor / common);
  if (const Atom* inner = lone_atom(rest); inner != nullptr && inner->kind == Kind::Quotient)
    return whole + floor_div(inner->a + inner->b * rest.constant_, (inner->b * divisor).value());

  const bool is_bare = lone_atom(rest) != nullptr && rest.constant_ == 0;
  const std::string numerator = is_bare ? to_string(rest) : "(" + to_string(rest) + ")";
  // An end that was cut short at the size of memory may have lain much further out, so it is not divided.
  const auto [least, most] = rest.range();
  const Interval range{least <= -Dim::kBeyondMemory ? least : floor_div(least, divisor),
                       most >= Dim::kBeyondMemory ? most : floor_div(most, divisor)};
  return whole +
         make_atom({Kind::Quotient, fmt::format("floor({} / {})", numerator, divisor), range, rest, divisor});
}

Dim ceil_div(const Dim& a, int64_t divisor) { return floor_div(a + (divisor - 1), divisor); }

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  const Dim::Term divisor = b.leading_term();
  Dim quotient;
  for (Dim rest = a; rest != 0; rest = a - quotient * b) {
    const Dim::Term term = rest.leading_term();
    if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(term.factors, divisor.factors, kByText)) return std::nullopt;
    Dim::Term part{{}, term.coefficient / divisor.coefficient};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors), kByText);
    quotient.add(part);
  }
  return quotient;
}

Dim lesser(const Dim& a, const Dim& b) { return extreme_of(Kind::Min, a, b); }
Dim greater(const Dim& a, const Dim& b) { return extreme_of(Kind::Max, a, b); }

std::set<int> symbols_in(const Dim& dim) {
  std::set<int> indices;
  for (const Dim::Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Kind::Symbol) indices.insert(static_cast<int>(atom->a.constant()));
      indices.merge(symbols_in(atom->a));
      indices.merge(symbols_in(atom->b));
    }
  }
  return indices;
}

Dim substitute(const Dim& dim, const std::function<Dim(int index)>& symbol) {
  Dim sum = dim.constant();
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) {
      const Dim a = substitute(atom->a, symbol);
      const Dim b = substitute(atom->b, symbol);
      product = product * (atom->kind == Kind::Symbol     ? symbol(static_cast<int>(a.value()))
                           : atom->kind == Kind::Quotient ? floor_div(a, b.value())
                                                          : extreme_of(atom->kind, a, b));
    }
    sum = sum + product;
  }
  return sum;
}

int64_t middle_of(const Interval& range) {
  const double product =
      static_cast<double>(std::max<int64_t>(range.min, 1)) * static_cast<double>(range.max);
  return std::clamp(static_cast<int64_t>(std::sqrt(product)), range.min, range.max);
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ &&
         std::ranges::equal(a.terms_, b.terms_, [](const auto& x, const auto& y) {
           return x.coefficient == y.coefficient && !comes_before(x, y) && !comes_before(y, x);
         });
}

std::string to_string(const Dim& dim) {
  std::string text;
  const auto append = [&](int64_t coefficient, std::vector<std::string> factors) {
    const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (digits != "1" || factors.empty()) factors.insert(factors.begin(), digits);
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += fmt::format("{}", fmt::join(factors, " * "));
  };
  for (const Dim::Term& term : dim.terms_) {
    std::vector<std::string> factors;
    for (const auto& atom : term.factors) factors.push_back(atom->text);
    append(term.coefficient, std::move(factors));
  }
  if (dim.constant_ != 0 || text.empty()) append(dim.constant_, {});
  return text;
}

Dim element_count(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

bool is_fixed(std::span<const Dim> shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

std::vector<int64_t> values_of(std::span<const Dim> shape) {
  std::vector<int64_t> values;
  for (const Dim& dim : shape) values.push_back(dim.value());
  return values;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  for (const Dim& dim : shape) dims.push_back(to_string(dim));
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

int64_t most_points(const Shape& extents) {
  if (std::ssize(extents) > limits::kRank)
    refuse("it needs {} axes, and the most is {}", extents.size(), limits::kRank);
  double points = 1;
  for (const Dim& extent : extents) {
    if (extent.range().max < 0) refuse_shapes("the sizes {} cannot be negative", to_string(extents));
    points *= std::max(static_cast<double>(extent.is_open() ? extent.range().min : extent.most()), 1.0);
  }
  return static_cast<int64_t>(std::min(points, 2.0 * limits::kSteps));
}

}  // namespace sureshot
