#include "driver/assemble.h"

#include <fmt/format.h>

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
  std::map<size_t, size_t> workspace_of_launch;
};

/// A storage lives from the first step that touches it to the last.
Arena plan_storages(const Pipeline& pipeline, const Selection& selection) {
  Arena arena;
  std::vector<memory::Buffer> buffers;
  for (size_t launch = 0; launch < pipeline.launches.size(); ++launch) {
    const int step = static_cast<int>(pipeline.launches[launch].step);
    std::vector<Location> touched = pipeline.launches[launch].inputs;
    touched.push_back(pipeline.launches[launch].output);
    for (const Location& location : touched) {
      const Storage& storage = pipeline.storages[location.storage];
      if (storage.kind != Storage::Kind::Arena) continue;
      const auto [entry, is_new] = arena.buffer_of_storage.emplace(location.storage, buffers.size());
      if (is_new) buffers.push_back({round_up(storage.bytes, kAlignment), step, step});
      buffers[entry->second].last_step = step;
    }
    for (const loop::Buffer& buffer : selection.choice_of(launch).lowered.function.buffers) {
      if (buffer.place != loop::Buffer::Place::Workspace) continue;
      CHECK(arena.workspace_of_launch.emplace(launch, buffers.size()).second);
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
    tensors.push_back(
        {port.name, port.half.value_or(graph[port.value].type), values_of(graph[port.value].shape)});
  return tensors;
}

double tolerance_of(const Origin& origin, te::Precision precision) {
  if (origin.is_quantized) return artifact::kQuantizedTolerance;
  return origin.has_halves || precision != te::Precision::Fp32 ? artifact::kNarrowTolerance
                                                               : artifact::kTolerance;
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
                .tolerance = tolerance_of(graph_.origin, options.precision),
                .cuda = code.cuda};
    for (const Dispatch& dispatch : code.dispatches) manifest.kernels.push_back(kernel_of(dispatch));
    return std::move(assembly_);
  }

 private:
  artifact::Kernel kernel_of(const Dispatch& dispatch) {
    artifact::Manifest& manifest = assembly_.manifest;
    artifact::Kernel kernel{.name = dispatch.name, .entry = dispatch.entry, .tasks = dispatch.tasks};
    std::vector<std::string> schedules;
    int64_t counters_bytes = 0;
    for (const size_t number : dispatch.launches) {
      const Launch& launch = pipeline_.launches[number];
      const Choice& choice = selection_.choice_of(number);
      std::ranges::copy(launch.sources, std::back_inserter(kernel.nodes));
      schedules.push_back(to_string(choice.schedule()));
      kernel.flops += te::count_flops(launch.kernel.program);
      kernel.predicted_us += choice.pick.predicted_us;
      kernel.step = launch.step;
      add_operands(kernel, launch, choice.lowered.packings);
      if (manifest.cuda) {
        add_device_buffers(kernel, number, counters_bytes);
        manifest.cuda->counters_bytes = std::max(manifest.cuda->counters_bytes, counters_bytes);
      } else {
        manifest.scratch_bytes_per_thread =
            std::max(manifest.scratch_bytes_per_thread, choice.lowered.function.scratch_bytes);
      }
    }
    kernel.schedule = schedules.size() == 1
                          ? schedules.front()
                          : fmt::format(R"({{"parts":[{}],"sketch":"pack"}})", fmt::join(schedules, ","));
    return kernel;
  }

  void add_operands(artifact::Kernel& kernel, const Launch& launch,
                    const std::map<int, te::Packing>& packings) {
    for (int i = 0; i < launch.inputs.size(); ++i) {
      Location location = launch.inputs[i];
      std::optional<te::Packing> packing;
      if (packings.contains(i)) {
        packing = packings.at(i);
        packing->offset += std::exchange(location.offset, 0) / size_of(launch.kernel.inputs[i].type);
      }
      kernel.buffers.push_back(place(location, packing));
    }
    kernel.buffers.push_back(place(launch.output, std::nullopt));
  }

  /// Dispatches run one after another and leave their counters at zero, so all use the same ones.
  void add_device_buffers(artifact::Kernel& kernel, size_t launch, int64_t& counters_bytes) const {
    const loop::Function& function = selection_.choice_of(launch).lowered.function;
    for (const loop::Buffer& buffer : function.buffers) {
      if (buffer.place == loop::Buffer::Place::Workspace) {
        kernel.buffers.push_back(
            {artifact::Space::Arena, 0, arena_.plan.offsets[arena_.workspace_of_launch.at(launch)]});
      } else if (buffer.place == loop::Buffer::Place::Counters) {
        kernel.buffers.push_back({artifact::Space::Counters, 0, counters_bytes});
        counters_bytes += round_up(buffer.elements * size_of(buffer.type), kAlignment);
      }
    }
    if (loop::checks_indices(function))
      kernel.buffers.push_back(
          {artifact::Space::Status, 0, std::ssize(assembly_.manifest.kernels) * artifact::kStatusBytes});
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
