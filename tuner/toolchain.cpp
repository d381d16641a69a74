// The compiler library's entry: checks what the user asked for, and speaks JSON for the scripts.

#include "tuner/api/toolchain.h"

#include <nlohmann/json.hpp>

#include "driver/compile.h"
#include "frontend/onnx/import.h"
#include "schedule/cpu/sketches.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "te/serialize.h"
#include "tuner/measure.h"
#include "tuner/pickers.h"
#include "tuner/train.h"

namespace sureshot::tuner {
namespace {

using nlohmann::json;

CompileOptions options_of(const CompileRequest& request) {
  if (request.optimize != "speed" && request.optimize != "memory")
    refuse("--optimize takes speed or memory, not {:?}", request.optimize);
  if (request.precision == "tf32" || request.precision == "fp16")
    refuse("--precision {} is for GPUs; a CPU target computes in fp32", request.precision);
  if (request.precision != "fp32")
    refuse("--precision takes fp32, tf32 or fp16, not {:?}", request.precision);
  return {find_target(request.target), request.optimize == "speed" ? Goal::Speed : Goal::Memory,
          Dump(request.dump_directory)};
}

Graph import(const CompileRequest& request) {
  onnx::ImportOptions options{request.shapes, {}, request.outputs};
  for (const auto& [name, range] : request.dims) {
    if (range.min != range.max) {
      refuse(
          "--dim {0}={1}..{2}: this version compiles for one size of each dimension; give one, such as --dim "
          "{0}={2}",
          name, range.min, range.max);
    }
    options.dims[name] = range.min;
  }
  return onnx::import_model(request.model_bytes ? *request.model_bytes : map_file(request.model_path),
                            request.model_path, options);
}

std::vector<Predictor> predictors_of(const std::string& path) {
  if (path.empty()) return {shipped_predictor()};
  return {read_predictor(path), shipped_predictor()};
}

class Library : public Toolchain {
 public:
  std::vector<std::string> compile(const CompileRequest& request, const std::string& destination) override {
    const CompileOptions options = options_of(request);
    if (request.picker) {
      ScoringPicker picker(request.picker);
      sureshot::compile(import(request), options, picker, destination);
      return {};
    }
    PredictingPicker picker(predictors_of(request.predictor_path));
    sureshot::compile(import(request), options, picker, destination);
    return picker.warnings();
  }

  std::vector<std::string> kernels(const CompileRequest& request) override {
    std::vector<std::string> kernels;
    for (const Launch& launch : prepare(import(request), options_of(request)).pipeline.launches)
      kernels.push_back(json(launch.kernel).dump());
    return kernels;
  }

  std::vector<std::string> sample(const std::string& kernel, size_t count, uint64_t seed) override {
    const auto space = cpu::space_of(json::parse(kernel), host_target());
    std::mt19937_64 random(seed);
    std::vector<std::string> schedules;
    for (const Point& point : space->sample(count, random))
      schedules.push_back(to_string(space->schedule_at(point)));
    return schedules;
  }

  std::vector<std::string> rank(const std::string& kernel,
                                const std::optional<std::string>& predictor_path) override {
    const te::Kernel parsed = json::parse(kernel);
    const auto space = cpu::space_of(parsed, host_target());
    PredictingPicker picker(predictor_path ? predictors_of(*predictor_path) : std::vector<Predictor>());
    std::vector<std::string> schedules;
    for (const Pick& pick : picker.rank(parsed, *space))
      schedules.push_back(to_string(space->schedule_at(pick.point)));
    return schedules;
  }

  std::vector<std::string> measure(const std::string& kernel, const std::vector<std::string>& schedules,
                                   int rounds) override {
    std::vector<Schedule> parsed;
    for (const std::string& schedule : schedules) parsed.push_back(json::parse(schedule));
    std::vector<std::string> lines;
    for (const Record& record : tuner::measure(json::parse(kernel), parsed, rounds))
      lines.push_back(to_line(record));
    return lines;
  }

  TrainingSummary train(const std::map<std::string, std::vector<std::string>>& files,
                        const std::string& destination) override {
    std::vector<Record> records;
    for (const auto& [file, lines] : files) {
      for (size_t i = 0; i < lines.size(); ++i) {
        try {
          if (lines[i].find_first_not_of(" \t\r\n") != std::string::npos)
            records.push_back(parse_record(lines[i]));
        } catch (const UserError& error) {
          refuse("{}: line {}: {}", file, i + 1, error.what());
        }
      }
    }
    const Training training = tuner::train(records);
    write_predictor(destination, training.predictor);
    return {training.used, training.stale};
  }
};

}  // namespace
}  // namespace sureshot::tuner

sureshot::Toolchain* sureshot_toolchain() {
  static sureshot::tuner::Library library;
  return &library;
}
