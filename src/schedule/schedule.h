#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sureshot {

/// How to run one kernel, as data.
struct Schedule {
  std::string sketch;
  int version = 0;  ///< the sketch's; it changes when the same knobs would give other code
  std::map<std::string, int64_t> knobs;

  bool operator==(const Schedule&) const = default;
};

void to_json(nlohmann::json& json, const Schedule& schedule);
void from_json(const nlohmann::json& json, Schedule& schedule);

/// One line of JSON.
std::string to_string(const Schedule& schedule);

}  // namespace sureshot
