#include "artifact/formula_json.h"

#include <algorithm>

#include "support/text.h"

namespace sureshot::artifact {
namespace {

using nlohmann::json;
using Kind = Dim::Atom::Kind;

Dim parse(const json& formula, std::span<const Symbol> symbols, int depth) {
  constexpr int kMostDepth = 64;
  if (formula.is_string()) {
    const auto symbol = std::ranges::find(symbols, formula.get<std::string>(), &Symbol::name);
    if (symbol == symbols.end()) refuse("there is no symbol {}", in_quotes(formula.get<std::string>()));
    return dim_of(symbols, static_cast<int>(symbol - symbols.begin()));
  }
  if (!formula.is_array()) return formula.get<int64_t>();
  if (depth > kMostDepth) refuse("a formula lies more than {} deep", kMostDepth);
  const auto op = formula.at(0).get<std::string>();
  Dim result = parse(formula.at(1), symbols, depth + 1);
  for (size_t i = 2; i < formula.size(); ++i) {
    const Dim other = parse(formula[i], symbols, depth + 1);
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

}  // namespace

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

Dim formula_from_json(const json& formula, std::span<const Symbol> symbols) {
  return parse(formula, symbols, 0);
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
    if (list.at(i).contains("equals")) symbols[i].equals = formula_from_json(list[i]["equals"], symbols);
  }
  return symbols;
}

}  // namespace sureshot::artifact
