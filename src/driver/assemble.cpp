#include "driver/assemble.h"

#include <array>

#include "artifact/write.h"
#include "loop/uses.h"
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
  std::map<int64_t, size_t> workspace_of_step;
};

/// Each launch is a step of its own, and a storage lives from the first step that touches it to the last.
Arena plan_storages(const Pipeline& pipeline, const Selection& selection) {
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
    for (const loop::Buffer& buffer : selection.choice_of(step).lowered.function.buffers) {
      if (buffer.place != loop::Buffer::Place::Workspace) continue;
      CHECK(arena.workspace_of_step.emplace(step, buffers.size()).second);
      buffers.push_back({round_up(buffer.elements * size_of(buffer.type), kAlignment), step, step});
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
  Assembler(const Prepared& prepared, const Selection& selection)
      : graph_(prepared.graph),
        pipeline_(prepared.pipeline),
        selection_(selection),
        arena_(plan_storages(pipeline_, selection)) {}

  Assembly run(const Code& code, const CompileOptions& options) && {
    artifact::Manifest& manifest = assembly_.manifest;
    manifest = {.target = options.target,
                .inputs = describe(graph_, graph_.inputs),
                .outputs = describe(graph_, graph_.outputs),
                .arena_bytes = arena_.plan.arena_bytes,
                .arena_lower_bound_bytes = arena_.plan.lower_bound_bytes,
                .measurements = selection_.measurements,
                .predictor = selection_.picked_by,
                .precision = std::string(name_of(options.precision)),
                .cuda = code.cuda};
    for (int64_t step = 0; step < pipeline_.launches.size(); ++step) {
      const Launch& launch = pipeline_.launches[step];
      const Choice& choice = selection_.choice_of(step);
      const loop::Function& function = choice.lowered.function;
      artifact::Kernel& kernel = manifest.kernels.emplace_back(
          artifact::Kernel{.name = choice.name,
                           .nodes = launch.sources,
                           .schedule = to_string(choice.schedule()),
                           .flops = te::count_flops(launch.kernel.program),
                           .predicted_us = choice.pick.predicted_us,
                           .entry = code.entries[selection_.choice_of_launch[step]],
                           .tasks = function.tasks,
                           .step = step,
                           .buffers = place_operands(launch, choice.lowered.packings)});
      if (manifest.cuda) {
        add_device_buffers(kernel, function, *manifest.cuda);
      } else {
        manifest.scratch_bytes_per_thread =
            std::max(manifest.scratch_bytes_per_thread, function.scratch_bytes);
      }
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

  /// Launches run one after another and leave their counters at zero, so all use the same ones.
  void add_device_buffers(artifact::Kernel& kernel, const loop::Function& function,
                          artifact::CudaCode& code) const {
    for (const loop::Buffer& buffer : function.buffers) {
      if (buffer.place == loop::Buffer::Place::Workspace) {
        kernel.buffers.push_back(
            {artifact::Space::Arena, 0, arena_.plan.offsets[arena_.workspace_of_step.at(kernel.step)]});
      } else if (buffer.place == loop::Buffer::Place::Counters) {
        kernel.buffers.push_back({artifact::Space::Counters});
        code.counters_bytes = std::max(code.counters_bytes, buffer.elements * size_of(buffer.type));
      }
    }
    if (loop::checks_indices(function))
      kernel.buffers.push_back({artifact::Space::Status, 0, kernel.step * artifact::kStatusBytes});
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
  const Selection& selection_;
  Arena arena_;
  Assembly assembly_;
  std::map<std::pair<ValueId, std::optional<te::Packing>>, int64_t> offsets_;
};

}  // namespace

Assembly assemble(const Prepared& prepared, const Selection& selection, const Code& code,
                  const CompileOptions& options) {
  return Assembler(prepared, selection).run(code, options);
}

void write_artifact(const std::filesystem::path& destination, const Assembly& assembly, const Graph& graph,
                    const Code& code) {
  artifact::write_artifact(destination, assembly.manifest, code.bytes,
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
