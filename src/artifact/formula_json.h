#pragma once

#include "support/json.h"
#include "support/symbol.h"

namespace sureshot::artifact {

/// An integer, a symbol's name, or `[operator, operands...]`.
nlohmann::json formula_to_json(const Dim& dim, std::span<const Symbol> symbols);
Dim formula_from_json(const nlohmann::json& formula, std::span<const Symbol> symbols);

nlohmann::json symbols_to_json(std::span<const Symbol> symbols);
std::vector<Symbol> symbols_from_json(const nlohmann::json& list);

}  // namespace sureshot::artifact
