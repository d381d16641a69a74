#include "toolchain/resolve.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "driver/precision.h"
#include "support/error.h"

namespace sureshot::toolchain {

using tuner::Optimizer;
using tuner::Predictor;

namespace {

Repertoire repertoire_for(const CompileOptions& options, const Target& target) {
  if (!target.gpu) return {};
  const bool measures = options.trials > 0;
  return {.timed = timed_sketches(predictors_of(options.predictor, target)),
          .untimed = options.untimed || measures,
          .measures = measures};
}

}  // namespace

std::vector<Target> targets_named(const std::string& list) {
  std::error_code ignored;
  if (list.find(',') == std::string::npos || std::filesystem::exists(list, ignored))
    return {find_target(list)};
  std::vector<Target> targets;
  for (const auto name : std::views::split(list, ','))
    targets.push_back(find_target(std::string(name.begin(), name.end())));
  const auto is_unlike = [&first = targets.front()](const Target& target) {
    return target.gpu ? !first.gpu : first.gpu || target.architecture != first.architecture;
  };
  if (std::ranges::any_of(targets, is_unlike))
    refuse("--target {}: of several targets, each must be a CPU of one architecture, or each a GPU", list);
  const auto rank = [](const Target& target) {
    return target.gpu ? target.gpu->capability : std::ssize(target.features);
  };
  std::ranges::stable_sort(targets, {}, rank);
  // A GPU chooses by its generation, so the first of each serves.
  if (targets.front().gpu) targets.erase(std::ranges::unique(targets, {}, rank).begin(), targets.end());
  return targets;
}

CompileJob job_for(const CompileOptions& options, std::vector<Target> targets) {
  for (Target& each : targets) each = with_cores(each, options.cores);
  const Target& target = targets.front();
  const Repertoire repertoire = repertoire_for(options, target);
  return {.target = target,
          .precision = precision_on(target, te::precision_named(options.precision).value(), repertoire),
          .options = options,
          .dump = Dump(options.dump),
          .binaries = BinaryCache(options.target == "cuda"),
          .repertoire = repertoire,
          .better_targets = {targets.begin() + 1, targets.end()}};
}

Optimizer optimizer_named(const std::string& name) {
  if (name.empty()) return Optimizer::Climbing;
  if (name != "sa" && name != "ga") refuse("the optimizer is sa or ga, not {:?}", name);
  return name == "sa" ? Optimizer::Annealing : Optimizer::Genetic;
}

std::vector<Predictor> predictors_of(const std::string& path, const Target& target) {
  const Predictor& shipped = shipped_predictor(target.gpu ? tuner::Machine::Gpu : tuner::Machine::Cpu);
  if (path.empty()) return {as_trusted_on(shipped, target)};
  Predictor own = tuner::read_predictor(path);
  if (std::ranges::none_of(own.models,
                           [&](const auto& entry) { return shipped.models.contains(entry.first); }))
    refuse("{}: the predictor is for another kind of target than {}", path, target.name);
  return {as_trusted_on(std::move(own), target), as_trusted_on(shipped, target)};
}

}  // namespace sureshot::toolchain
