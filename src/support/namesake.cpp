#include "support/namesake.h"

#include <fmt/core.h>

#include <algorithm>

namespace sureshot {

std::string namesake(std::string_view name, int number) { return fmt::format("{}#{}", name, number); }

std::string_view shared_name(const Symbol& symbol, std::span<const Symbol> symbols) {
  const std::string_view name = symbol.name;
  const size_t mark = name.find_last_not_of("0123456789");
  if (mark == std::string_view::npos || name[mark] != '#' || mark + 1 == name.size()) return name;
  const std::string_view stem = name.substr(0, mark);
  return std::ranges::count(symbols, stem, &Symbol::name) > 0 ? stem : name;
}

}  // namespace sureshot
