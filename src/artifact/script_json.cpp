#include "artifact/script_json.h"

#include "support/overloaded.h"

namespace sureshot::artifact {
namespace {

using nlohmann::json;
using Symbols = std::span<const Symbol>;

json write(const Statement& statement, Symbols symbols) {
  const auto formula = [&](const Dim& dim) { return formula_to_json(dim, symbols); };
  const Overloaded as_object{[](const RunSegment& run) -> json { return {{"run", run.segment}}; },
                             [&](const Requirement& needed) -> json {
                               return {{"require", formula(needed.a)},
                                       {needed.is_equality ? "equals" : "at_most", formula(needed.b)},
                                       {"reason", needed.reason}};
                             },
                             [&](const SetSymbols& set) -> json {
                               json values = json::array();
                               for (const auto& [symbol, value] : set.values)
                                 values.push_back(json::array({symbols[symbol].name, formula(value)}));
                               return {{"set", values}};
                             },
                             [&](const Branch& branch) -> json {
                               return {{"if", formula(branch.condition)},
                                       {"then", script_to_json(branch.then, symbols)},
                                       {"else", script_to_json(branch.otherwise, symbols)}};
                             },
                             [&](const Repeat& loop) -> json {
                               return {{"while", formula(loop.condition)},
                                       {"do", script_to_json(loop.body, symbols)}};
                             }};
  return std::visit(as_object, statement.what);
}

SetSymbols read_assignments(const json& list, FormulaReader& formulas) {
  SetSymbols set;
  for (const json& pair : list.get_ref<const json::array_t&>()) {
    set.values.emplace_back(formulas.index_of(pair.at(0).get<std::string>()), formulas.read(pair.at(1)));
  }
  return set;
}

Statement read(const json& object, FormulaReader& formulas) {
  const auto formula = [&](const char* key) { return formulas.read(object.at(key)); };
  const auto block = [&](const char* key) { return script_from_json(object.at(key), formulas); };
  if (object.contains("run")) return {RunSegment{object["run"].get<int>()}};
  if (object.contains("set")) return {read_assignments(object["set"], formulas)};
  if (object.contains("if")) return {Branch{formula("if"), block("then"), block("else")}};
  if (object.contains("while")) return {Repeat{formula("while"), block("do")}};
  const bool is_equality = object.contains("equals");
  return {Requirement{formula("require"), formula(is_equality ? "equals" : "at_most"), is_equality,
                      object.at("reason").get<std::string>()}};
}

}  // namespace

json script_to_json(const Script& script, Symbols symbols) {
  json list = json::array();
  for (const Statement& statement : script) list.push_back(write(statement, symbols));
  return list;
}

Script script_from_json(const json& list, FormulaReader& formulas) {
  Script script;
  for (const json& object : list.get_ref<const json::array_t&>()) script.push_back(read(object, formulas));
  return script;
}

}  // namespace sureshot::artifact
