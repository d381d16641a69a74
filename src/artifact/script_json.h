#pragma once

#include "support/json.h"
#include "support/script.h"
#include "support/symbol.h"

namespace sureshot::artifact {

/// A list of statements, each an object with one of the keys `run`, `require`, `set`, `if` and `while`.
nlohmann::json script_to_json(const Script& script, std::span<const Symbol> symbols);
Script script_from_json(const nlohmann::json& list, std::span<const Symbol> symbols);

}  // namespace sureshot::artifact
