// What `sureshot.tuner` asks of the compiler; python/sureshot/tuner is the other side. Kernels and targets
// travel as JSON text, so that they can be compared and kept without being parsed.

#include "toolchain/service.h"

#include "codegen/cuda/source.h"
#include "driver/kernel_target.h"
#include "pipeline/select.h"
#include "support/error.h"
#include "support/json.h"
#include "target/cuda_driver.h"
#include "te/flatten.h"
#include "te/resize.h"
#include "te/serialize.h"
#include "te/symbols.h"
#include "toolchain/import.h"
#include "toolchain/resolve.h"
#include "tuner/bench.h"
#include "tuner/borrow.h"
#include "tuner/layer.h"
#include "tuner/perturb.h"
#include "tuner/pickers.h"
#include "tuner/train.h"

namespace sureshot::toolchain {
namespace {

using nlohmann::json;
using namespace tuner;

/// They may come from a user's file.
template <typename T>
T parsed(const json& request, const char* key) {
  try {
    return parse_json(std::as_bytes(std::span(request.at(key).get_ref<const std::string&>())));
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    refuse("not a {}: {}", key, error.what());
  }
}

te::Kernel kernel_in(const json& request) { return parsed<te::Kernel>(request, "kernel"); }
Target target_in(const json& request) { return parsed<Target>(request, "target"); }
CompileOptions options_in(const json& request) {
  return parse_options(request.at("options").get<std::string>());
}
std::vector<std::unique_ptr<Space>> spaces_in(const json& request) {
  const te::Kernel kernel = kernel_in(request);
  const Target target = target_in(request);
  try {
    return spaces_of(kernel, target);
  } catch (const dmlc::Error&) {  // a record may hold one that no compile would make
    refuse("no sketch takes this kernel:\n{}", to_string(kernel));
  }
}
/// A stale record may name a sketch that is gone. It then gets another's space, which lacks its schedule.
std::unique_ptr<Space> space_in(const json& request) {
  std::vector<std::unique_ptr<Space>> spaces = spaces_in(request);
  const auto named = std::ranges::find(spaces, request.at("sketch").get<std::string>(), &Space::sketch);
  return std::move(named != spaces.end() ? *named : spaces.front());
}
std::vector<Schedule> schedules_in(const json& request) {
  try {
    return request.at("schedules");
  } catch (const json::type_error& error) {
    refuse("not a schedule: {}", error.what());
  }
}
std::mt19937_64 random_in(const json& request) { return std::mt19937_64(request.at("seed").get<uint64_t>()); }

std::vector<Timing> timings_in(const json& request) {
  std::vector<Timing> timings;
  for (const json& pair : request.at("timings")) timings.push_back({pair.at(0), pair.at(1)});
  return timings;
}

std::vector<Analysis> analyses_in(const json& request, const Space& space) {
  std::vector<Analysis> analyses;
  for (const Schedule& schedule : schedules_in(request))
    analyses.push_back(space.analyze(space.point_at(schedule)));
  return analyses;
}

/// The last ones are kept, since reading a file takes longer than most calls. Null stands for the estimate.
const std::vector<Predictor>& predictors_in(const json& request) {
  static json key;
  static std::vector<Predictor> predictors;
  const json& predictor = request.at("predictor");
  if (const json wanted{predictor, request.at("target")}; wanted != key) {
    predictors = predictor.is_null() ? std::vector<Predictor>()
                                     : predictors_of(predictor.at("path"), target_in(request));
    key = wanted;
  }
  return predictors;
}

/// The last one is kept, with its operands and its compiled candidates.
Bench& bench_in(const json& request) {
  static auto& [key, bench] = *new std::pair<json, std::optional<Bench>>;  // see `Gauge::of`
  if (const json wanted{request.at("kernel"), request.at("target"), request.at("emulate")};
      wanted != key || !bench) {
    bench.emplace(kernel_in(request), target_in(request), request.at("emulate"));
    key = wanted;
  }
  return *bench;
}

json sketches_of(const std::vector<std::unique_ptr<Space>>& spaces) {
  json names = json::array();
  for (const std::unique_ptr<Space>& space : spaces) names.push_back(space->sketch());
  return names;
}

json target(const json& request) { return json(find_target(request.at("name"))).dump(); }
json kernel_target(const json& request) {
  return json(target_for(kernel_in(request), target_in(request))).dump();
}
json gpu_name(const json&) { return cuda::installed_driver().name_of(0); }

json sketches(const json& request) { return sketches_of(spaces_in(request)); }
json default_sketches(const json& request) {
  return sketches_of(job_for({}, {target_in(request)}).repertoire.contenders(spaces_in(request)));
}

json kernels(const json& request) {
  const CompileOptions options = options_in(request);
  CompileJob job = job_for(options, {target_in(request)});
  PredictingPicker judge(predictors_of(options.predictor, job.target));
  job.judge = &judge;
  json result = json::array();
  for (const Launch& launch :
       prepare(import({request.at("model")}, options, job.target), job).pipeline.launches) {
    if (!te::is_fixed(launch.kernel)) continue;
    const json contenders = sketches_of(job.repertoire.contenders(spaces_of(launch.kernel, job.target)));
    result.push_back(json::array({json(launch.kernel).dump(), launch.sources, contenders}));
  }
  return result;
}

json layers(const json& request) {
  const CompileOptions options = options_in(request);
  json result = json::array();
  for (const auto& [layer, sources] :
       layers_of(import({request.at("model")}, options, Target()), {.options = options}))
    result.push_back({json(layer).dump(), sources});
  return result;
}

json survey(const json& request) {
  const te::Kernel kernel = parsed<Layer>(request, "layer").kernel;
  try {
    return {spaces_of(te::flatten(kernel), target_in(request)).back()->sketch(), work_of(kernel)};
  } catch (const dmlc::Error&) {  // a file may hold one that no compile would make
    refuse("no sketch takes this layer:\n{}", to_string(kernel));
  }
}

json resize(const json& request) {
  auto layer = parsed<Layer>(request, "layer");
  std::mt19937_64 random = random_in(request);
  if (request.at("sizes") == "nearby") layer.kernel = with_nearby_sizes(layer.kernel, random);
  if (request.at("sizes") == "uniform") layer.kernel = with_uniform_sizes(layer.kernel, random);
  const std::optional<te::Kernel> kernel = affordable(te::batched(layer.kernel, request.at("batch")));
  return kernel ? json(json(Layer{*kernel, layer.given}).dump()) : json();
}

json layer_kernels(const json& request) {
  CompileJob job = job_for(options_in(request), {target_in(request)});
  PredictingPicker judge(predictors_of(job.options.predictor, job.target));
  job.judge = &judge;
  json result = json::array();
  for (const te::Kernel& kernel :
       kernels_of(parsed<Layer>(request, "layer"), job, request.at("channels_last")))
    result.push_back(json(kernel).dump());
  return result;
}

json space(const json& request) {
  const auto space = space_in(request);
  json result{{"sketch", space->sketch()},
              {"version", space->version()},
              {"knobs", json::array()},
              {"features", json::array()}};
  for (const Knob& knob : space->knobs()) result["knobs"].push_back(json::array({knob.name, knob.values}));
  std::mt19937_64 random(0);
  for (const Point& any : space->sample(1, random)) result["features"] = feature_names(space->analyze(any));
  return result;
}

json size(const json& request) { return space_in(request)->size(); }

json contains(const json& request) {
  const auto space = space_in(request);
  json result = json::array();
  for (const Schedule& schedule : schedules_in(request))
    result.push_back(space->point_of(schedule).has_value());
  return result;
}

json sample(const json& request) {
  const auto space = space_in(request);
  std::mt19937_64 random = random_in(request);
  json result = json::array();
  for (const Point& point : space->sample(request.at("count"), random))
    result.push_back(space->schedule_at(point));
  return result;
}

json mutate(const json& request) {
  const auto space = space_in(request);
  std::mt19937_64 random = random_in(request);
  json result = json::array();
  for (const Schedule& schedule : schedules_in(request))
    result.push_back(space->schedule_at(space->mutate(space->point_at(schedule), random)));
  return result;
}

json features(const json& request) {
  Table table;
  for (const Analysis& analysis : analyses_in(request, *space_in(request)))
    append_row(table, analysis.features);
  return table.cells;
}

json predict_times(const json& request) {
  const auto space = space_in(request);
  PredictingPicker picker(predictors_in(request));
  return {{"us", predict(picker.model_for(*space), analyses_in(request, *space))},
          {"warnings", picker.warnings()}};
}

json rank(const json& request) {
  const auto space = space_in(request);
  const Optimizer optimizer = optimizer_named(request.at("optimizer"));
  PredictingPicker picker(predictors_in(request), optimizer);
  std::vector<Pick> picks;
  if (const std::vector<Timing> timings = timings_in(request); timings.empty()) {
    picks = picker.rank(kernel_in(request), *space);
  } else {
    const CostFunction cost = refit(*space, picker.model_for(*space), timings);
    for (const Candidate& found : search(*space, cost, optimizer, request.at("seed")))
      picks.push_back({found.point, found.cost});
  }
  picks.resize(std::min(picks.size(), request.at("count").get<size_t>()));
  json result{{"schedules", json::array()}, {"us", json::array()}, {"warnings", picker.warnings()}};
  for (const auto& [point, predicted_us] : picks) {
    result["schedules"].push_back(space->schedule_at(point));
    result["us"].push_back(predicted_us);
  }
  return result;
}

json listing(const json& request) {
  const Target target = target_in(request);
  const auto space = space_in(request);
  const loop::Function function = space->lower(space->point_at(schedules_in(request).at(0))).function;
  const std::string form = request.at("form");
  if (form == "loops") return to_string(function);
  if (form != (target.gpu ? "cuda" : "assembly"))
    refuse(R"(a kernel for {} has the forms "loops" and "{}", not {:?})", target.name,
           target.gpu ? "cuda" : "assembly", form);
  return target.gpu ? codegen::cuda::source_of(function, std::string(space->sketch()))
                    : assembly_of(function, target);
}

json load(const json& request) {
  bench_in(request).load(schedules_in(request));
  return nullptr;
}

json time(const json& request) {
  json result = json::array();
  for (const Timing& timing : bench_in(request).time(schedules_in(request), request.at("rounds")))
    result.push_back({timing.microseconds, timing.drift});
  return result;
}

json train_on_timings(const json& request) {
  std::vector<KernelTimings> data;
  for (const json& entry : request.at("kernels"))
    data.push_back({kernel_in(entry), target_in(entry), timings_in(entry)});
  Predictor predictor = train(data);
  predictor.description = request.at("description");
  write_predictor(request.at("destination").get<std::string>(), predictor);
  return nullptr;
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
  static const std::map<std::string, json (*)(const json&)> calls{{"target", target},
                                                                  {"kernel_target", kernel_target},
                                                                  {"gpu_name", gpu_name},
                                                                  {"sketches", sketches},
                                                                  {"default_sketches", default_sketches},
                                                                  {"kernels", kernels},
                                                                  {"layers", layers},
                                                                  {"survey", survey},
                                                                  {"resize", resize},
                                                                  {"layer_kernels", layer_kernels},
                                                                  {"space", space},
                                                                  {"size", size},
                                                                  {"contains", contains},
                                                                  {"sample", sample},
                                                                  {"mutate", mutate},
                                                                  {"features", features},
                                                                  {"predict", predict_times},
                                                                  {"rank", rank},
                                                                  {"listing", listing},
                                                                  {"load", load},
                                                                  {"time", time},
                                                                  {"train", train_on_timings},
                                                                  {"borrow", train_on_borrowed}};
  const json call = json::parse(request);
  return calls.at(call.at("call"))(call).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace sureshot::toolchain
