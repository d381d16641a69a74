#include "artifact/formula_json.h"

#include <algorithm>

#include "support/text.h"

namespace sureshot::artifact {

using nlohmann::json;
using Kind = Dim::Atom::Kind;

int FormulaReader::index_of(const std::string& name) const {
  const auto symbol = std::ranges::find(symbols_, name, &Symbol::name);
  if (symbol == symbols_.end()) refuse("there is no symbol {}", in_quotes(name));
  return static_cast<int>(symbol - symbols_.begin());
}

Dim FormulaReader::read(const json& formula, int depth) {
  if (!formula.is_string() && !formula.is_array()) return formula.get<int64_t>();
  if (const auto known = known_.find(formula); known != known_.end()) return known->second;
  return known_.emplace(formula, parse(formula, depth)).first->second;
}

Dim FormulaReader::parse(const json& formula, int depth) {
  constexpr int kMostDepth = 64;
  if (formula.is_string()) return dim_of(symbols_, index_of(formula.get<std::string>()));
  if (depth > kMostDepth) refuse("a formula lies more than {} deep", kMostDepth);
  const auto op = formula.at(0).get<std::string>();
  Dim result = read(formula.at(1), depth + 1);
  for (size_t i = 2; i < formula.size(); ++i) {
    const Dim other = read(formula[i], depth + 1);
    if (op == "+" || op == "*") {
      result = op == "+" ? result + other : result * other;
    } else if (op == "min" || op == "max") {
      result = op == "min" ? lesser(result, other) : greater(result, other);
    } else if (op == "//" && other.is_constant() && other.value() > 0) {
      result = floor_div(result, other.value());
    } else {
      refuse("a formula cannot apply {} to {}", in_quotes(op), to_string(other));
    }
  }
  return result;
}

json formula_to_json(const Dim& dim, std::span<const Symbol> symbols) {
  if (dim.is_constant()) return dim.value();
  json sum = json::array({"+"});
  for (const Dim::Term& term : dim.terms()) {
    json product = json::array({"*"});
    if (term.coefficient != 1) product.push_back(term.coefficient);
    for (const auto& atom : term.factors) {
      product.push_back(atom->kind == Kind::Symbol ? json(symbols[atom->a.value()].name)
                                                   : json::array({atom->kind == Kind::Quotient ? "//"
                                                                  : atom->kind == Kind::Min    ? "min"
                                                                                               : "max",
                                                                  formula_to_json(atom->a, symbols),
                                                                  formula_to_json(atom->b, symbols)}));
    }
    sum.push_back(product.size() == 2 ? product[1] : product);
  }
  if (dim.constant() != 0) sum.push_back(dim.constant());
  return sum.size() == 2 ? sum[1] : sum;
}

json symbols_to_json(std::span<const Symbol> symbols) {
  json list = json::array();
  for (const auto& [name, range, step, equals, from_data, usual, is_seed] : symbols) {
    json& entry = list.emplace_back(json{
        {"name", name}, {"min", range.min}, {"max", range.max}, {"step", step}, {"from_data", from_data}});
    if (usual) entry["usual"] = *usual;
    if (is_seed) entry["is_seed"] = true;
    if (equals) entry["equals"] = formula_to_json(*equals, symbols);
  }
  return list;
}

std::vector<Symbol> symbols_from_json(const json& list) {
  std::vector<Symbol> symbols;
  for (const json& entry : list) {
    Symbol symbol{
        entry.at("name"), {entry.at("min"), entry.at("max")}, entry.at("step"), {}, entry.at("from_data")};
    if (entry.contains("usual")) symbol.usual = entry["usual"].get<int64_t>();
    symbol.is_seed = entry.value("is_seed", false);
    if (symbol.range.min < 0 || symbol.range.min >= symbol.range.max || symbol.step < 1 ||
        std::ranges::count(symbols, symbol.name, &Symbol::name) > 0)
      refuse("the symbol {} has no range, or is there twice", in_quotes(symbol.name));
    symbols.push_back(symbol);
  }
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (list.at(i).contains("equals")) symbols[i].equals = FormulaReader(symbols).read(list[i]["equals"]);
  }
  return symbols;
}

}  // namespace sureshot::artifact
