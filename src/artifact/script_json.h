#pragma once

#include "artifact/formula_json.h"
#include "support/script.h"

namespace sureshot::artifact {

/// A list of statements, each an object with one of the keys `run`, `require`, `set`, `if` and `while`.
nlohmann::json script_to_json(const Script& script, std::span<const Symbol> symbols);
Script script_from_json(const nlohmann::json& list, FormulaReader& formulas);

}  // namespace sureshot::artifact
