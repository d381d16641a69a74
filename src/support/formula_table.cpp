#include "support/formula_table.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "support/arithmetic.h"

namespace sureshot {
namespace {

using Op = FormulaTable::Op;

inline int64_t compute(Op op, int64_t a, int64_t b) {
  constexpr int64_t kOverflow = FormulaTable::kOverflow;
  if (a == kOverflow || b == kOverflow) return op == Op::Multiply && (a == 0 || b == 0) ? 0 : kOverflow;
  int64_t result = 0;
  switch (op) {
    case Op::Add: return __builtin_add_overflow(a, b, &result) ? kOverflow : result;
    case Op::Multiply: return __builtin_mul_overflow(a, b, &result) ? kOverflow : result;
    case Op::Divide: return floor_div(a, b);
    case Op::ShiftRight: return a >> b;
    case Op::Min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

}  // namespace

FormulaTable::FormulaTable(size_t symbols) : symbols_(symbols), dependents_(symbols) {
  for (int symbol = 0; symbol < symbols; ++symbol) new_cell(0, {symbol});
}

FormulaTable::Cell FormulaTable::add(const Dim& formula) {
  std::optional<Cell> sum;
  for (const auto& [factors, coefficient] : formula.terms()) {
    Cell product = add_atom(*factors.front());
    for (const auto& factor : std::span(factors).subspan(1))
      product = add(Op::Multiply, product, add_atom(*factor));
    if (coefficient != 1) product = add(Op::Multiply, product, add_constant(coefficient));
    sum = sum ? add(Op::Add, *sum, product) : product;
  }
  if (!sum) return add_constant(formula.constant());
  return formula.constant() == 0 ? *sum : add(Op::Add, *sum, add_constant(formula.constant()));
}

FormulaTable::Cell FormulaTable::add(Op op, Cell a, Cell b) {
  const auto [entry, is_new] = operations_.try_emplace({op, a, b});
  if (!is_new) return entry->second;
  std::vector<int> symbols;
  std::ranges::set_union(symbols_of_[a], symbols_of_[b], std::back_inserter(symbols));
  entry->second = new_cell(compute(op, values_[a], values_[b]), symbols);
  for (const int symbol : symbols) dependents_[symbol].push_back({op, a, b, entry->second});
  return entry->second;
}

void FormulaTable::refresh(int symbol) {
  if (values_[symbol] == symbols_[symbol]) return;
  values_[symbol] = symbols_[symbol];
  for (const auto& [op, a, b, result] : dependents_[symbol])
    values_[result] = compute(op, values_[a], values_[b]);
}

FormulaTable::Cell FormulaTable::add_constant(int64_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value);
  if (is_new) entry->second = new_cell(value, {});
  return entry->second;
}

FormulaTable::Cell FormulaTable::add_atom(const Dim::Atom& atom) {
  using Kind = Dim::Atom::Kind;
  if (atom.kind == Kind::Symbol) return static_cast<Cell>(atom.a.constant());
  const Cell a = add(atom.a);
  const auto divisor = static_cast<uint64_t>(atom.b.constant());
  if (atom.kind == Kind::Quotient && std::has_single_bit(divisor))
    return add(Op::ShiftRight, a, add_constant(std::countr_zero(divisor)));
  const Cell b = add(atom.b);
  return add(atom.kind == Kind::Quotient ? Op::Divide : atom.kind == Kind::Min ? Op::Min : Op::Max, a, b);
}

FormulaTable::Cell FormulaTable::new_cell(int64_t value, std::vector<int> symbols) {
  values_.push_back(value);
  symbols_of_.push_back(std::move(symbols));
  return static_cast<Cell>(values_.size()) - 1;
}

}  // namespace sureshot
