#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/dtype.h"

/// A small tensor as a user writes it: its elements in row-major order, with commas between them, such as
/// "16000", "0.667,1,0.8" or "true".
namespace sureshot {

int64_t count_literal(std::string_view literal);

/// Nothing if an element is no number that the type holds. Only floats are rounded to fit.
std::optional<std::vector<std::byte>> parse_literal(std::string_view literal, DType type);

}  // namespace sureshot
