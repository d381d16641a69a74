#pragma once

#include <map>

#include "support/json.h"
#include "support/symbol.h"

namespace sureshot::artifact {

/// An integer, a symbol's name, or `[operator, operands...]`.
nlohmann::json formula_to_json(const Dim& dim, std::span<const Symbol> symbols);

/// A model's layers repeat a few formulas thousands of times. So it reads each once, and the copies share
/// atoms.
class FormulaReader {
 public:
  /// They outlive it.
  explicit FormulaReader(std::span<const Symbol> symbols) : symbols_(symbols) {}

  Dim read(const nlohmann::json& formula) { return read(formula, 0); }
  /// Refuses a name that no symbol has.
  int index_of(const std::string& name) const;

 private:
  Dim read(const nlohmann::json& formula, int depth);
  Dim parse(const nlohmann::json& formula, int depth);

  std::span<const Symbol> symbols_;
  std::map<nlohmann::json, Dim> known_;
};

nlohmann::json symbols_to_json(std::span<const Symbol> symbols);
std::vector<Symbol> symbols_from_json(const nlohmann::json& list);

}  // namespace sureshot::artifact
