// What the scripts that sample, train and score ask of the compiler. dataset_generate/worker.py is the other
// side.

#include "tuner/service.h"

#include <nlohmann/json.hpp>

#include "driver/select.h"
#include "support/error.h"
#include "te/serialize.h"
#include "tuner/borrow.h"
#include "tuner/measure.h"
#include "tuner/options.h"
#include "tuner/pickers.h"
#include "tuner/train.h"

namespace sureshot::tuner {
namespace {

using nlohmann::json;

te::Kernel kernel_of(const json& request) { return json::parse(request.at("kernel").get<std::string>()); }
Target target_of(const json& request) { return find_target(request.at("target")); }

json kernels(const json& request) {
  CompileRequest model{.model_path = request.at("model"),
                       .target = request.at("target"),
                       .precision = request.at("precision")};
  for (const auto& [name, size] : request.at("dims").items()) model.dims[name] = {size, size};
  json result = json::array();
  for (const Launch& launch : prepare(import(model), options_of(model)).pipeline.launches)
    result.push_back(json(launch.kernel).dump());
  return result;
}

json sample(const json& request) {
  const auto space = space_of(kernel_of(request), target_of(request));
  std::mt19937_64 random(request.at("seed").get<uint64_t>());
  json result = json::array();
  for (const Point& point : space->sample(request.at("count"), random))
    result.push_back(to_string(space->schedule_at(point)));
  return result;
}

json rank(const json& request) {
  const te::Kernel kernel = kernel_of(request);
  const Target target = target_of(request);
  const auto space = space_of(kernel, target);
  const json& path = request.at("predictor");
  PredictingPicker picker(path.is_null() ? std::vector<Predictor>() : predictors_of(path, target));
  json result = json::array();
  for (const Pick& pick : picker.rank(kernel, *space))
    result.push_back(to_string(space->schedule_at(pick.point)));
  return result;
}

json time(const json& request) {
  std::vector<Schedule> schedules;
  for (const json& schedule : request.at("schedules"))
    schedules.push_back(json::parse(schedule.get<std::string>()));
  json result = json::array();
  for (const Record& record : measure(kernel_of(request), schedules, target_of(request), request.at("rounds"),
                                      request.at("emulate")))
    result.push_back(to_line(record));
  return result;
}

std::vector<Record> parse_records(const json& files) {
  std::vector<Record> records;
  for (const auto& [file, lines] : files.items()) {
    for (size_t i = 0; i < lines.size(); ++i) {
      try {
        const auto& line = lines[i].get_ref<const std::string&>();
        if (line.find_first_not_of(" \t\r\n") != std::string::npos) records.push_back(parse_record(line));
      } catch (const UserError& error) {
        refuse("{}: line {}: {}", file, i + 1, error.what());
      }
    }
  }
  return records;
}

json train_on_records(const json& request) {
  const Training training =
      train(parse_records(request.at("files")), request.at("for_gpu") ? Machine::Gpu : Machine::Cpu);
  write_predictor(request.at("destination").get<std::string>(), training.predictor);
  return {{"used", training.used}, {"stale", training.stale}};
}

json train_on_borrowed(const json& request) {
  std::vector<BorrowedTiming> timings;
  for (const json& problem : request.at("problems")) {
    for (const json& timing : problem.at("timings"))
      timings.push_back(
          {problem.at("family"), problem.at("name"), problem.at("gpu"), timing, timing.at("us")});
  }
  const Borrowing borrowing = borrow(timings);
  write_predictor(request.at("destination").get<std::string>(), borrowing.predictor);
  json result{{"trust", borrowing.trust}, {"trusts", kTrusts}};
  for (const auto& [family, problems, random, by_trust] : borrowing.scores)
    result["scores"].push_back(
        {{"family", family}, {"problems", problems}, {"random", random}, {"by_trust", by_trust}});
  return result;
}

}  // namespace

std::string answer(const std::string& request) {
  static const std::map<std::string, json (*)(const json&)> calls{
      {"kernels", kernels}, {"sample", sample},          {"rank", rank},
      {"measure", time},    {"train", train_on_records}, {"borrow", train_on_borrowed}};
  const json parsed = json::parse(request);
  return calls.at(parsed.at("call"))(parsed).dump();
}

}  // namespace sureshot::tuner
