#pragma once

#include <span>
#include <string>

#include "support/symbol.h"

namespace sureshot {

/// Sizes that a model's file gives one name, and that may differ, are the symbols "seq", "seq#2", "seq#3".
std::string namesake(std::string_view name, int number);

/// The name that the file and `--dim` have for one of `symbols`: "seq" for each of those.
std::string_view shared_name(const Symbol& symbol, std::span<const Symbol> symbols);

}  // namespace sureshot
