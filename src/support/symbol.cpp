#include "support/symbol.h"

#include <fmt/core.h>

namespace sureshot {

Dim dim_of(std::span<const Symbol> symbols, int index) {
  return Dim::symbol(symbols[index].name, symbols[index].range, index);
}

Dim formula_of(std::span<const Symbol> symbols, int index) {
  const Symbol& symbol = symbols[index];
  if (symbol.equals) return *symbol.equals;
  const int64_t rest = symbol.range.min % symbol.step;
  return floor_div(dim_of(symbols, index) - rest, symbol.step) * symbol.step + rest;
}

std::string describe_values(const Symbol& symbol) {
  std::string text = fmt::format("{}..{}", symbol.range.min, symbol.range.max);
  if (symbol.step > 1) text += fmt::format(", in steps of {}", symbol.step);
  if (symbol.equals) text += ", and equal to " + to_string(*symbol.equals);
  return symbol.from_data ? text + ", as the data decides" : text;
}

void refuse_unequal(const Shape& a, const Shape& b, const std::string& message) {
  std::optional<size_t> open;
  for (size_t i = 0; i < a.size() && a.size() == b.size(); ++i) {
    if (a[i] == b[i]) continue;
    if ((a[i] - b[i]).is_constant()) throw UserError(message);
    open = open.value_or(i);
  }
  if (open) throw Mismatch(message, a[*open], b[*open]);
  throw UserError(message);
}

}  // namespace sureshot
