#include "driver/assemble.h"

#include <array>

#include "artifact/write.h"
#include "memory/planner.h"
#include "memory/verify.h"
#include "pack/pack.h"
#include "support/arithmetic.h"

namespace sureshot {
namespace {

constexpr int64_t kAlignment = 64;

struct Arena {
  memory::Plan plan;
  std::map<int, size_t> buffer_of_storage;
};

/// Each launch is a step of its own, and a storage lives from the first step that touches it to the last.
Arena plan_storages(const Pipeline& pipeline) {
  Arena arena;
  std::vector<memory::Buffer> buffers;
  for (int step = 0; step < pipeline.launches.size(); ++step) {
    std::vector<Location> touched = pipeline.launches[step].inputs;
    touched.push_back(pipeline.launches[step].output);
    for (const Location& location : touched) {
      const Storage& storage = pipeline.storages[location.storage];
      if (storage.kind != Storage::Kind::Arena) continue;
      const auto [entry, is_new] = arena.buffer_of_storage.emplace(location.storage, buffers.size());
      if (is_new) buffers.push_back({round_up(storage.bytes, kAlignment), step, step});
      buffers[entry->second].last_step = step;
    }
  }
  arena.plan = memory::plan_arena(buffers, kAlignment);
  memory::verify(buffers, arena.plan);
  return arena;
}

std::vector<artifact::Tensor> describe(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<artifact::Tensor> tensors;
  for (const Port& port : ports)
    tensors.push_back({port.name, graph[port.value].type, values_of(graph[port.value].shape)});
  return tensors;
}

class Assembler {
 public:
  Assembler(const Graph& graph, const Pipeline& pipeline)
      : graph_(graph), pipeline_(pipeline), arena_(plan_storages(pipeline)) {}

  Assembly run(const Selection& selection, const codegen::Image& image, const Target& target) && {
    artifact::Manifest& manifest = assembly_.manifest;
    manifest = {.target = target,
                .inputs = describe(graph_, graph_.inputs),
                .outputs = describe(graph_, graph_.outputs),
                .arena_bytes = arena_.plan.arena_bytes,
                .arena_lower_bound_bytes = arena_.plan.lower_bound_bytes,
                .predictor = selection.picked_by};
    for (int64_t step = 0; step < pipeline_.launches.size(); ++step) {
      const Launch& launch = pipeline_.launches[step];
      const size_t chosen = selection.choice_of_launch[step];
      const Selection::Choice& choice = selection.choices[chosen];
      const loop::Function& function = selection.functions[chosen];
      manifest.kernels.push_back({.name = choice.name,
                                  .nodes = launch.sources,
                                  .schedule = to_string(choice.schedule),
                                  .flops = te::count_flops(launch.kernel.program),
                                  .predicted_us = choice.predicted_us,
                                  .entry = image.entries[chosen],
                                  .tasks = function.tasks,
                                  .step = step,
                                  .buffers = place_operands(launch, choice.packings)});
      manifest.scratch_bytes_per_thread = std::max(manifest.scratch_bytes_per_thread, function.scratch_bytes);
    }
    return std::move(assembly_);
  }

 private:
  std::vector<artifact::Buffer> place_operands(const Launch& launch,
                                               const std::map<int, te::Packing>& packings) {
    std::vector<artifact::Buffer> buffers;
    for (int i = 0; i < launch.inputs.size(); ++i) {
      buffers.push_back(
          place(launch.inputs[i], packings.contains(i) ? std::optional(packings.at(i)) : std::nullopt));
    }
    buffers.push_back(place(launch.output, std::nullopt));
    return buffers;
  }

  artifact::Buffer place(const Location& location, const std::optional<te::Packing>& packing) {
    const Storage& storage = pipeline_.storages[location.storage];
    switch (storage.kind) {
      case Storage::Kind::Input: return {artifact::Space::Input, storage.index, location.offset};
      case Storage::Kind::Output: return {artifact::Space::Output, storage.index, location.offset};
      case Storage::Kind::Constant:
        return {artifact::Space::Weights, 0, place_weight(storage.index, packing) + location.offset};
      default:
        return {artifact::Space::Arena, 0,
                arena_.plan.offsets[arena_.buffer_of_storage.at(location.storage)] + location.offset};
    }
  }

  int64_t place_weight(ValueId value, const std::optional<te::Packing>& packing) {
    int64_t& end = assembly_.manifest.weights_bytes;
    const auto [entry, is_new] = offsets_.emplace(std::pair(value, packing), round_up(end, kAlignment));
    if (is_new) {
      assembly_.weights.push_back({value, packing, entry->second});
      end = entry->second + packed_bytes(graph_[value], packing);
    }
    return entry->second;
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  Arena arena_;
  Assembly assembly_;
  std::map<std::pair<ValueId, std::optional<te::Packing>>, int64_t> offsets_;
};

}  // namespace

Assembly assemble(const Graph& graph, const Pipeline& pipeline, const Selection& selection,
                  const codegen::Image& image, const Target& target) {
  return Assembler(graph, pipeline).run(selection, image, target);
}

void write_artifact(const std::filesystem::path& destination, const Assembly& assembly, const Graph& graph,
                    const codegen::Image& image) {
  artifact::write_artifact(destination, assembly.manifest, image.code,
                           [&](const artifact::WeightSink& append) {
                             constexpr std::array<std::byte, kAlignment> kZeros{};
                             int64_t end = 0;
                             for (const auto& [value, packing, offset] : assembly.weights) {
                               append(std::span(kZeros).first(offset - end));
                               pack(graph[value], packing, append);
                               end = offset + packed_bytes(graph[value], packing);
                             }
                           });
}

}  // namespace sureshot
