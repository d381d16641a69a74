#include "tuner/records.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "te/serialize.h"

namespace sureshot::tuner {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

std::string to_line(const Record& record) {
  nlohmann::json json{{"version", kFormatVersion}, {"kernel", record.kernel},   {"schedule", record.schedule},
                      {"target", record.target},   {"threads", record.threads}, {"us", record.microseconds}};
  if (record.emulated) json["emulated"] = true;
  return json.dump();
}

Record parse_record(std::string_view line) {
  try {
    const auto json = nlohmann::json::parse(line);
    if (json.at("version") > kFormatVersion)
      refuse("the record has format version {}, from a newer Sureshot", json.at("version").dump());
    Record record{json.at("kernel"),  json.at("schedule"), json.at("target"),
                  json.at("threads"), json.at("us"),       json.value("emulated", false)};
    if (record.microseconds <= 0) refuse("the record's time is not positive");
    return record;
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    refuse("not a tuning record: {}", error.what());
  }
}

}  // namespace sureshot::tuner
