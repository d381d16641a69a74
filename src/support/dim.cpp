#include "support/dim.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/arithmetic.h"

namespace sureshot {

/// A symbol, or the quotient `numerator / divisor` rounded down. Atoms are equal if their text is.
struct Dim::Atom {
  std::string text;
  Interval range;
  Dim numerator;
  int64_t divisor = 0;  // zero for a symbol
};

namespace {

constexpr auto kByText = [](const auto& a, const auto& b) { return a->text < b->text; };

template <typename Term>
bool comes_before(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, kByText);
}

Interval multiply(Interval a, Interval b) {
  const auto [least, most] = std::minmax({checked_mul(a.min, b.min), checked_mul(a.min, b.max),
                                          checked_mul(a.max, b.min), checked_mul(a.max, b.max)});
  return {least, most};
}

}  // namespace

Dim Dim::symbol(std::string name, Interval range) {
  if (range.min == range.max) return range.min;
  Dim dim;
  dim.add({{std::make_shared<const Atom>(Atom{std::move(name), range})}, 1});
  return dim;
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
  CHECK(is_constant()) << "the dimension " << to_string(*this) << " is not a constant";
  return constant_;
}

Interval Dim::range() const {
  Interval sum{constant_, constant_};
  for (const Term& term : terms_) {
    Interval product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = multiply(product, atom->range);
    sum = {checked_add(sum.min, product.min), checked_add(sum.max, product.max)};
  }
  return sum;
}

int64_t Dim::evaluate(const std::map<std::string, int64_t>& symbols) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) {
      product = checked_mul(product, atom->divisor == 0
                                         ? symbols.at(atom->text)
                                         : floor_div(atom->numerator.evaluate(symbols), atom->divisor));
    }
    sum = checked_add(sum, product);
  }
  return sum;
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
  const Interval range{floor_div(rest.range().min, divisor), floor_div(rest.range().max, divisor)};
  if (range.min == range.max) return whole + range.min;
  const std::string text = fmt::format("floor(({}) / {})", to_string(rest), divisor);
  whole.add({{std::make_shared<const Dim::Atom>(Dim::Atom{text, range, rest, divisor})}, 1});
  return whole;
}

Dim ceil_div(const Dim& a, int64_t divisor) { return floor_div(a + (divisor - 1), divisor); }

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (a == b) return 1;
  if (!b.is_constant() && (b.constant_ != 0 || b.terms_.size() > 1)) return std::nullopt;

  const Dim::Term divisor = b.is_constant() ? Dim::Term{{}, b.constant_} : b.terms_.front();
  std::vector<Dim::Term> terms = a.terms_;
  if (a.constant_ != 0) terms.push_back({{}, a.constant_});
  Dim quotient;
  for (const Dim::Term& term : terms) {
    if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(term.factors, divisor.factors, kByText)) return std::nullopt;
    Dim::Term part{{}, term.coefficient / divisor.coefficient};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors), kByText);
    quotient.add(part);
  }
  return quotient;
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ &&
         std::ranges::equal(a.terms_, b.terms_, [](const auto& x, const auto& y) {
           return x.coefficient == y.coefficient && !comes_before(x, y) && !comes_before(y, x);
         });
}

std::string to_string(const Dim& dim) {
  std::vector<std::string> terms;
  for (const Dim::Term& term : dim.terms_) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(atom->text);
    terms.push_back(fmt::format("{}", fmt::join(factors, " * ")));
  }
  if (dim.constant_ != 0 || terms.empty()) terms.push_back(std::to_string(dim.constant_));
  return fmt::format("{}", fmt::join(terms, " + "));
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

}  // namespace sureshot
