#pragma once

#include "support/error.h"
#include "support/json.h"

namespace sureshot {

/// A number of a target's file, which may have been edited.
inline int64_t integer_in_range(const nlohmann::json& json, const char* key, int64_t min, int64_t max) {
  const nlohmann::json& value = json.at(key);
  if (!value.is_number_integer() || value < min || value > max) {
    refuse("\"{}\" must be an integer from {} to {}", key, min, max);
  }
  return value.get<int64_t>();
}

}  // namespace sureshot
