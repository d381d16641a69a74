#include "te/linear.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "te/visit.h"

namespace sureshot::te {
namespace {

int64_t multiply_add(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
}

/// Variables go last and by their number, so that the sum of the outer loops' terms is a common prefix.
auto rank_of(const Expr& atom) {
  const bool is_variable = atom.op() == Op::Var;
  return std::tuple(is_variable, is_variable ? atom.id() : 0, atom.fingerprint());
}

Linear linearize_once(const Expr& index, std::unordered_map<Expr, Linear>& done) {
  Linear sum;
  if (const auto value = index.as_integer()) return {{}, *value};
  if (index.op() != Op::Add && index.op() != Op::Sub && index.op() != Op::Mul && index.op() != Op::Neg) {
    return {{{index, 1}}};
  }
  if (const auto found = done.find(index); found != done.end()) return found->second;

  const Linear a = linearize_once(index.arg(0), done);
  const Linear b = index.op() == Op::Neg ? Linear{{}, -1} : linearize_once(index.arg(1), done);
  if (index.op() == Op::Add || index.op() == Op::Sub) {
    sum = a;
    sum.add(b, index.op() == Op::Add ? 1 : -1);
  } else if (b.terms.empty()) {
    sum.add(a, b.constant);
  } else if (a.terms.empty()) {
    sum.add(b, a.constant);
  } else {
    sum.add(index, 1);
  }
  return done[index] = sum;
}

}  // namespace

void Linear::add(const Expr& atom, int64_t coefficient) {
  auto place =
      std::ranges::lower_bound(terms, rank_of(atom), {}, [](const Term& t) { return rank_of(t.atom); });
  if (place == terms.end() || place->atom != atom) place = terms.insert(place, {atom, 0});
  place->coefficient = multiply_add(coefficient, 1, place->coefficient);
  if (place->coefficient == 0) terms.erase(place);
}

void Linear::add(const Linear& other, int64_t factor) {
  for (const Term& term : other.terms) add(term.atom, multiply_add(term.coefficient, factor, 0));
  constant = multiply_add(other.constant, factor, constant);
}

int64_t Linear::coefficient_of(const Expr& atom) const {
  const auto found = std::ranges::find(terms, atom, &Term::atom);
  return found == terms.end() ? 0 : found->coefficient;
}

bool Linear::is_affine() const {
  return std::ranges::all_of(terms, [](const Term& term) { return term.atom.op() == Op::Var; });
}

Expr Linear::to_expr() const {
  std::optional<Expr> sum;
  for (const auto& [atom, coefficient] : terms) {
    const Expr term = coefficient == 1 ? atom : atom * coefficient;
    sum = sum ? *sum + term : term;
  }
  if (!sum) return constant;
  return constant == 0 ? *sum : *sum + constant;
}

Linear linearize(const Expr& index) {
  std::unordered_map<Expr, Linear> done;
  return linearize_once(index, done);
}

std::optional<int64_t> stride_along(const Expr& index, int variable) {
  const Linear linear = linearize(index);
  for (const Linear::Term& term : linear.terms) {
    if (term.atom.op() != Op::Var && depends_on(term.atom, variable)) return std::nullopt;
  }
  return linear.coefficient_of(var(variable));
}

}  // namespace sureshot::te
