#include "support/symbol.h"

#include <fmt/core.h>

#include "support/limits.h"

namespace sureshot {

Dim dim_of(std::span<const Symbol> symbols, int index) {
  return Dim::symbol(symbols[index].name, symbols[index].range, index, symbols[index].usual);
}

Dim formula_of(std::span<const Symbol> symbols, int index) {
  const Symbol& symbol = symbols[index];
  if (symbol.equals) return *symbol.equals;
  const int64_t rest = symbol.range.min % symbol.step;
  return floor_div(dim_of(symbols, index) - rest, symbol.step) * symbol.step + rest;
}

std::string describe_values(const Symbol& symbol) {
  const auto [least, most] = symbol.range;
  std::string text = most < limits::kSize || !symbol.is_open() ? fmt::format("{}..{}", least, most)
                     : least == 0                              ? "any size"
                                                               : fmt::format("{} or more", least);
  if (symbol.step > 1) text += fmt::format(", in steps of {}", symbol.step);
  if (symbol.equals) text += ", and equal to " + to_string(*symbol.equals);
  return symbol.from_data ? text + ", as the data decides" : text;
}

}  // namespace sureshot
