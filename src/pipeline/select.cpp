#include "pipeline/select.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "loop/redirect.h"
#include "pipeline/plan_storages.h"
#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "schedule/footprint.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/progress.h"
#include "support/text.h"
#include "target/imbalance.h"
#include "te/rebase.h"

namespace sureshot {
namespace {

/// Where kernels would pack the same weights differently, the one with the most predicted time keeps its
/// pick. The others are picked again with its layout, so that the weights are stored, and cached, once.
void share_layouts(const Pipeline& pipeline, Picker& picker, Selection& selection) {
  std::vector<double> total_us(selection.choices.size());
  for (const size_t choice : selection.choice_of_launch)
    total_us[choice] += selection.choices[choice].pick.predicted_us;
  std::vector<size_t> launches(pipeline.launches.size());
  std::iota(launches.begin(), launches.end(), 0);
  std::ranges::stable_sort(launches, std::greater(),
                           [&](size_t launch) { return total_us[selection.choice_of_launch[launch]]; });

  std::vector<bool> is_settled(selection.choices.size());
  for (const size_t number : launches) {
    const Launch& launch = pipeline.launches[number];
    Choice& choice = selection.choices[selection.choice_of_launch[number]];
    const std::optional<std::string_view> knob = choice.space->layout_knob();
    if (!knob || choice.lowered.packings.empty()) continue;
    const auto [input, packing] = *std::ranges::max_element(  // any others are its scales, and follow it
        choice.lowered.packings, {}, [](const auto& entry) { return entry.second.elements(); });
    const std::pair place(launch.inputs[input].storage, launch.inputs[input].offset);
    const te::Packing& wanted = selection.layouts.try_emplace(place, packing).first->second;
    const int64_t unit = packing.width / choice.space->value_at(choice.pick.point, *knob);

    te::Packing widened = packing;
    widened.width = wanted.width;
    const bool may_change = !is_settled[selection.choice_of_launch[number]];
    is_settled[selection.choice_of_launch[number]] = true;
    if (!may_change || packing == wanted || widened != wanted || wanted.width % unit != 0 ||
        !choice.space->hold(*knob, wanted.width / unit))
      continue;
    if (std::vector<Pick> ranked = picker.rank(launch.kernel, *choice.space); !ranked.empty()) {
      choice.ranked = std::move(ranked);
      choice.take(0);
    }
  }
}

/// The space with the best pick, and its picks. There are none if no space has any.
Choice best_among(std::vector<std::unique_ptr<Space>> spaces, const te::Kernel& kernel, Picker& picker) {
  Choice best;
  for (std::unique_ptr<Space>& space : spaces) {
    std::vector<Pick> ranked = picker.rank(kernel, *space);
    if (ranked.empty()) continue;
    if (best.ranked.empty() || ranked.front().predicted_us < best.ranked.front().predicted_us)
      best = {.space = std::move(space), .ranked = std::move(ranked)};
  }
  return best;
}

/// Its share of the memory's bandwidth, while all read weights. Larger CPUs have more channels.
double bytes_per_us_of_a_core(int64_t cores) {
  constexpr double kOfASocket = 100e3;
  constexpr double kLeast = 4e3;
  return std::max(kOfASocket / static_cast<double>(cores), kLeast);
}

}  // namespace

std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Target& target) {
  return target.gpu ? cuda::spaces_of(kernel, *target.gpu) : cpu::spaces_of(kernel, target);
}

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target, std::string_view sketch) {
  std::vector<std::unique_ptr<Space>> spaces = spaces_of(kernel, target);
  const auto named = std::ranges::find(spaces, sketch, &Space::sketch);
  return std::move(named != spaces.end() ? *named : spaces.front());
}

void Choice::take(size_t rank) {
  pick = ranked.at(rank);
  lowered = space->lower(pick.point);
  if (overwrites) loop::load_from_output(lowered.function, *overwrites);
}

int Selection::symbol_offset_of(const Pipeline& pipeline, size_t launch) const {
  return te::rebase(pipeline.launches[launch].kernel).first_symbol - choice_of(launch).first_symbol;
}

std::vector<Argument> Selection::arguments_of(const Pipeline& pipeline, size_t launch) const {
  const Lowered& lowered = choice_of(launch).lowered;
  std::vector<Location> locations = pipeline.launches[launch].inputs;
  locations.push_back(pipeline.launches[launch].output);
  std::vector<Argument> arguments;
  for (int i = 0; i < locations.size(); ++i) {
    const loop::Buffer& buffer = lowered.function.buffers[i];
    Argument& argument =
        arguments.emplace_back(Argument{locations[i], std::nullopt, buffer.elements * size_of(buffer.type)});
    if (!lowered.packings.contains(i)) continue;
    argument.packing.emplace(lowered.packings.at(i)).offset +=
        std::exchange(argument.location.offset, 0) / size_of(buffer.type);
  }
  return arguments;
}

Limits lean_limits(const Pipeline& pipeline) {
  constexpr int64_t kScratchesInArena = 16;    // so that a few threads add little to it
  constexpr int64_t kLeastScratch = 64 << 10;  // with less, products lose much speed and save next to nothing
  constexpr int64_t kMostPadding = 8 << 10;    // two pages for each layer
  const int64_t arena_bytes = plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches).bytes;
  return {.scratch_bytes = std::max(arena_bytes / kScratchesInArena, kLeastScratch),
          .padding_bytes = kMostPadding};
}

Selection select_schedules(const Pipeline& pipeline, const Target& target, Picker& picker, Limits limits,
                           Layouts layouts, const Repertoire& repertoire) {
  begin_stage("picking schedules");
  Selection selection{.layouts = std::move(layouts)};
  std::map<std::tuple<std::string, Limits, std::optional<int>>, size_t> seen;
  struct Distinct {
    const Launch* launch;
    Limits limits;
    int first_symbol;
  };
  std::vector<Distinct> distinct;
  for (const Launch& launch : pipeline.launches) {
    limits.cores = launch.strip ? 1 : target.cores;
    const auto [kernel, first_symbol] = te::rebase(launch.kernel);
    size_t& choice =
        seen.emplace(std::tuple(to_string(kernel), limits, launch.overwrites), distinct.size()).first->second;
    if (choice == distinct.size() || first_symbol < distinct[choice].first_symbol) {  // no offset is negative
      choice = distinct.size();
      distinct.push_back({&launch, limits, first_symbol});
    }
    selection.choice_of_launch.push_back(choice);
  }

  selection.choices.resize(distinct.size());
  const auto pick = [&](size_t i) {
    const auto& [launch, own_limits, first_symbol] = distinct[i];
    auto spaces = repertoire.contenders(spaces_of(launch->kernel, target));
    for (const std::unique_ptr<Space>& space : spaces) space->restrict_to(own_limits);
    Choice& choice = selection.choices[i] = best_among(std::move(spaces), launch->kernel, picker);
    if (choice.ranked.empty())
      refuse("the node {} is too large for {}", in_quotes(launch->sources.at(0)), target.name);
    choice.name = fmt::format("{}_{}", choice.space->sketch(), i);
    choice.nodes = launch->sources;
    choice.overwrites = launch->overwrites;
    choice.first_symbol = first_symbol;
  };
  if (picker.is_thread_safe()) {
    parallel_for(distinct.size(), pick);
  } else {
    for (size_t i = 0; i < distinct.size(); ++i) {
      report_progress(i, distinct.size());
      pick(i);
    }
  }
  begin_stage("writing loops");
  parallel_for(distinct.size(), [&](size_t i) { selection.choices[i].take(0); });
  share_layouts(pipeline, picker, selection);
  selection.picked_by = picker.description();
  selection.measurements = picker.measurements();
  return selection;
}

std::vector<double> predict_times(const Target& target, Picker& picker, std::span<const te::Kernel> kernels,
                                  const Repertoire& repertoire) {
  std::vector<double> times(kernels.size(), INFINITY);
  parallel_for(kernels.size(), [&](size_t i) {
    auto spaces = repertoire.contenders(spaces_of(kernels[i], target));
    for (const std::unique_ptr<Space>& space : spaces) space->restrict_to({.cores = target.cores});
    const Choice best = best_among(std::move(spaces), kernels[i], picker);
    if (best.ranked.empty()) return;
    const Pick& pick = best.ranked.front();
    times[i] = pick.predicted_us;
    if (target.cores == 0) return;
    times[i] *= imbalance_of(best.space->analyze(pick.point).tasks.value(), target.cores);
    times[i] = std::max(times[i], footprint_of(kernels[i]).constants / bytes_per_us_of_a_core(target.cores));
  });
  return times;
}

}  // namespace sureshot
