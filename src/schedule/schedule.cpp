#include "schedule/schedule.h"

#include "support/json.h"

namespace sureshot {

void to_json(nlohmann::json& json, const Schedule& schedule) {
  json = {{"sketch", schedule.sketch}, {"version", schedule.version}, {"knobs", schedule.knobs}};
}

void from_json(const nlohmann::json& json, Schedule& schedule) {
  json.at("sketch").get_to(schedule.sketch);
  json.at("version").get_to(schedule.version);
  json.at("knobs").get_to(schedule.knobs);
}

std::string to_string(const Schedule& schedule) { return nlohmann::json(schedule).dump(); }

}  // namespace sureshot
