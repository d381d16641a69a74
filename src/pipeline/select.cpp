#include "pipeline/select.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "loop/redirect.h"
#include "pipeline/plan_storages.h"
#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/progress.h"
#include "support/text.h"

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

}  // namespace

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  return target.gpu ? cuda::space_of(kernel, *target.gpu) : cpu::space_of(kernel, target);
}

void Choice::take(size_t rank) {
  pick = ranked.at(rank);
  lowered = space->lower(pick.point);
  if (overwrites) loop::load_from_output(lowered.function, *overwrites);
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
                           Layouts layouts) {
  begin_stage("picking schedules");
  Selection selection{.layouts = std::move(layouts)};
  std::map<std::tuple<std::string, Limits, std::optional<int>>, size_t> seen;
  std::vector<const te::Kernel*> kernels;
  for (const Launch& launch : pipeline.launches) {
    limits.one_thread = launch.strip.has_value();
    const auto [entry, is_new] =
        seen.emplace(std::tuple(to_string(launch.kernel), limits, launch.overwrites), seen.size());
    selection.choice_of_launch.push_back(entry->second);
    if (!is_new) continue;
    kernels.push_back(&launch.kernel);
    std::unique_ptr<Space> space = space_of(launch.kernel, target);
    space->restrict_to(limits);
    selection.choices.push_back({fmt::format("{}_{}", space->sketch(), entry->second), launch.sources,
                                 std::move(space), launch.overwrites});
  }

  const auto pick = [&](size_t i) {
    Choice& choice = selection.choices[i];
    choice.ranked = picker.rank(*kernels[i], *choice.space);
    if (choice.ranked.empty())
      refuse("the node {} is too large for {}", in_quotes(choice.nodes.at(0)), target.name);
  };
  if (picker.is_thread_safe()) {
    parallel_for(kernels.size(), pick);
  } else {
    for (size_t i = 0; i < kernels.size(); ++i) {
      report_progress(i, kernels.size());
      pick(i);
    }
  }
  begin_stage("writing loops");
  parallel_for(kernels.size(), [&](size_t i) { selection.choices[i].take(0); });
  share_layouts(pipeline, picker, selection);
  selection.picked_by = picker.description();
  selection.measurements = picker.measurements();
  return selection;
}

std::vector<double> predict_times(const Target& target, Picker& picker, std::span<const te::Kernel> kernels) {
  std::vector<double> times(kernels.size(), INFINITY);
  parallel_for(kernels.size(), [&](size_t i) {
    const std::vector<Pick> ranked = picker.rank(kernels[i], *space_of(kernels[i], target));
    if (!ranked.empty()) times[i] = ranked.front().predicted_us;
  });
  return times;
}

}  // namespace sureshot
