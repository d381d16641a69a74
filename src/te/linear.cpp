#include "te/linear.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "te/node_map.h"
#include "te/symbols.h"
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

void list_factors(const Expr& product, std::vector<Expr>& factors) {
  if (product.op() != Op::Mul) return product == 1 ? void() : factors.push_back(product);
  for (const Expr& factor : product.args()) list_factors(factor, factors);
}

/// The factors that do not vary come first, in a canonical order.
Expr product_of(const Expr& scale, const Expr& atom) {
  const auto [own_scale, varying] = split_product(atom);
  std::vector<Expr> factors;
  list_factors(scale * own_scale, factors);
  std::ranges::sort(factors, {}, &Expr::fingerprint);
  if (varying != 1) factors.push_back(varying);
  return std::accumulate(factors.begin() + 1, factors.end(), factors.front(), std::multiplies());
}

Linear multiply_out(const Linear& scale, const Linear& other) {
  Linear sum;
  sum.add(other, scale.constant);
  for (const auto& [factor, multiple] : scale.terms) {
    sum.add(factor, multiply_add(multiple, other.constant, 0));
    for (const auto& [atom, coefficient] : other.terms)
      sum.add(product_of(factor, atom), multiply_add(multiple, coefficient, 0));
  }
  return sum;
}

bool is_arithmetic(Op op) { return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg; }

Linear linearize_once(const Expr& index, NodeMap<Linear>& done) {
  Linear sum;
  if (const auto value = index.as_integer()) return {{}, *value};
  if (!is_arithmetic(index.op())) return {{{index, 1}}};
  if (const Linear* found = done.find(index)) return *found;

  Linear a = linearize_once(index.arg(0), done);
  const Linear b = index.op() == Op::Neg ? Linear{{}, -1} : linearize_once(index.arg(1), done);
  if (index.op() == Op::Add || index.op() == Op::Sub) {
    sum = std::move(a);
    sum.add(b, index.op() == Op::Add ? 1 : -1);
  } else if (b.terms.empty()) {
    sum.add(a, b.constant);
  } else if (a.terms.empty()) {
    sum.add(b, a.constant);
  } else if (const auto is_fixed = [](const Linear::Term& term) { return !term.atom.varies(); };
             std::ranges::all_of(a.terms, is_fixed) || std::ranges::all_of(b.terms, is_fixed)) {
    sum = std::ranges::all_of(a.terms, is_fixed) ? multiply_out(a, b) : multiply_out(b, a);
  } else {
    sum.add(index, 1);
  }
  return done.keep(index, std::move(sum));
}

/// A sum may share its parts, and be exponentially large as a tree. Most are small trees, which are cheaper
/// to walk than to remember.
constexpr int kMostWalkedNodes = 64;

void add_terms(Linear& sum, const Expr& index, int64_t factor, int& budget, NodeMap<Linear>& done) {
  const Op op = index.op();
  if (const auto value = index.as_integer()) {
    sum.constant = multiply_add(*value, factor, sum.constant);
  } else if (!is_arithmetic(op)) {
    sum.add(index, factor);
  } else if ((op == Op::Add || op == Op::Sub) && --budget > 0) {
    add_terms(sum, index.arg(0), factor, budget, done);
    add_terms(sum, index.arg(1), op == Op::Add ? factor : multiply_add(factor, -1, 0), budget, done);
  } else if (const auto scale = op == Op::Mul ? index.arg(1).as_integer() : std::nullopt) {
    add_terms(sum, index.arg(0), multiply_add(factor, *scale, 0), budget, done);
  } else {
    sum.add(linearize_once(index, done), factor);
  }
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
  return std::ranges::all_of(terms, [](const Term& term) {
    return !term.atom.varies() || split_product(term.atom).second.op() == Op::Var;
  });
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
  NodeMap<Linear> done;
  Linear sum;
  int budget = kMostWalkedNodes;
  add_terms(sum, index, 1, budget, done);
  return sum;
}

std::optional<int64_t> stride_along(const Expr& index, int variable) {
  const Linear linear = linearize(index);
  for (const Linear::Term& term : linear.terms) {
    if (term.atom.op() != Op::Var && depends_on(term.atom, variable)) return std::nullopt;
  }
  return linear.coefficient_of(var(variable));
}

std::optional<Dim> formula_stride_along(const Expr& index, int variable) {
  Dim stride = 0;
  for (const auto& [atom, coefficient] : linearize(index).terms) {
    if (atom.op() == Op::Var ? atom.id() != variable : !depends_on(atom, variable)) continue;
    const auto [scale, varying] = split_product(atom);
    const std::optional<Dim> factor = as_dim(scale);
    if (varying.op() != Op::Var || !factor) return std::nullopt;
    stride = stride + *factor * coefficient;
  }
  return stride;
}

std::pair<Expr, Expr> split_product(const Expr& atom) {
  if (!atom.varies()) return {atom, 1};
  if (atom.op() == Op::Mul && !atom.arg(0).varies()) return {atom.arg(0), atom.arg(1)};
  return {1, atom};
}

}  // namespace sureshot::te
