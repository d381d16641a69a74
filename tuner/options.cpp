#include "tuner/options.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "frontend/expressions/import.h"
#include "frontend/format.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/outline.h"
#include "frontend/tensorflow/import.h"
#include "frontend/walk.h"
#include "support/error.h"

namespace sureshot::tuner {
namespace {

std::pair<Bytes, frontend::Format> open_model(const CompileRequest& request) {
  const Bytes model = request.model_bytes ? *request.model_bytes : frontend::map_model(request.model_path);
  return {model, frontend::within(request.model_path, [&] { return frontend::format_of(model); })};
}

}  // namespace

CompileOptions options_of(const CompileRequest& request, const Target& target) {
  if (request.optimize != "speed" && request.optimize != "memory")
    refuse("--optimize takes speed or memory, not {:?}", request.optimize);
  const std::optional<te::Precision> precision = te::precision_named(request.precision);
  if (!precision) refuse("--precision takes fp32, tf32 or fp16, not {:?}", request.precision);

  if (precision != te::Precision::Fp32 && !target.gpu)
    refuse("--precision {} is for GPUs; a CPU target computes in fp32", request.precision);
  if (precision == te::Precision::Tf32 && target.gpu.value().capability < 80)
    refuse("--precision tf32 needs sm_80 or newer, and the target is {}; use fp32 or fp16", target.name);
  return {target, request.optimize == "speed" ? Goal::Speed : Goal::Memory, *precision,
          Dump(request.dump_directory)};
}

std::vector<Target> targets_named(const std::string& list) {
  std::error_code ignored;
  if (list.find(',') == std::string::npos || std::filesystem::exists(list, ignored))
    return {find_target(list)};
  std::vector<Target> targets;
  for (const auto name : std::views::split(list, ','))
    targets.push_back(find_target(std::string(name.begin(), name.end())));
  std::ranges::stable_sort(targets, {}, [](const Target& target) { return target.features.size(); });
  for (size_t i = 1; i < targets.size(); ++i) {
    const Target& lesser = targets[i - 1];
    const auto has = [&](const std::string& feature) {
      return std::ranges::count(targets[i].features, feature) > 0;
    };
    if (lesser.gpu || targets[i].gpu || lesser.architecture != targets[i].architecture ||
        lesser.features.size() == targets[i].features.size() || !std::ranges::all_of(lesser.features, has))
      refuse("--target {}: of several targets, each must be a CPU with all that another has and more", list);
  }
  return targets;
}

Optimizer optimizer_named(const std::string& name) {
  if (name.empty()) return Optimizer::Climbing;
  if (name != "sa" && name != "ga") refuse("the optimizer is sa or ga, not {:?}", name);
  return name == "sa" ? Optimizer::Annealing : Optimizer::Genetic;
}

Graph import(const CompileRequest& request) {
  frontend::ImportOptions options{
      {}, {request.dims.begin(), request.dims.end()}, request.outputs, request.values, request.has_file};
  for (const auto& [name, shape] : request.shapes) options.shapes[name] = {shape.begin(), shape.end()};
  const auto [model, format] = open_model(request);
  switch (format) {
    case frontend::Format::Onnx: return onnx::import_model(model, request.model_path, options);
    case frontend::Format::GraphDef: return tensorflow::import_model(model, request.model_path, options);
    default: return expressions::import_model(model, options);
  }
}

std::string outline_of(const CompileRequest& request) {
  const std::pair<Bytes, frontend::Format> model = open_model(request);
  return frontend::within(request.model_path, [&] {
    if (model.second != frontend::Format::Onnx)
      refuse("this is not an ONNX model; sureshot.compile takes it");
    return onnx::outline_of(model.first);
  });
}

std::vector<Predictor> predictors_of(const std::string& path, const Target& target) {
  const Predictor& shipped = shipped_predictor(target.gpu ? Machine::Gpu : Machine::Cpu);
  if (path.empty()) return {shipped};
  Predictor own = read_predictor(path);
  if (std::ranges::none_of(own.models,
                           [&](const auto& entry) { return shipped.models.contains(entry.first); }))
    refuse("{}: the predictor is for another kind of target than {}", path, target.name);
  return {std::move(own), shipped};
}

}  // namespace sureshot::tuner
