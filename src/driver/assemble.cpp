#include "driver/assemble.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "driver/kernel_types.h"
#include "driver/workspaces.h"
#include "loop/dots.h"
#include "loop/uses.h"
#include "pack/pack.h"
#include "pipeline/plan_open.h"
#include "pipeline/stream_weights.h"
#include "schedule/cpu/chain.h"
#include "support/arithmetic.h"
#include "support/text.h"
#include "te/narrow.h"

namespace sureshot {
namespace {

std::vector<artifact::Tensor> describe(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<artifact::Tensor> tensors;
  for (const Port& port : ports) {
    const Value& value = graph[port.value];
    if (!port.effect)
      tensors.push_back({port.name, port.half.value_or(value.type), port.declared.value_or(value.shape)});
  }
  return tensors;
}

double tolerance_of(const Origin& origin, te::Precision precision) {
  if (origin.is_quantized || precision == te::Precision::Int8) return artifact::kQuantizedTolerance;
  if (precision == te::Precision::Bf16) return artifact::kBfloatTolerance;
  return origin.has_halves || precision != te::Precision::Fp32 ? artifact::kNarrowTolerance
                                                               : artifact::kTolerance;
}

template <typename T>
void add_once(std::vector<T>& all, const T& one) {
  if (std::ranges::count(all, one) == 0) all.push_back(one);
}

void add_open_plan(const OpenStoragePlan& plan, artifact::Manifest& manifest) {
  artifact::OpenPlan& stored = manifest.open_plan.emplace();
  for (size_t i = 0; i < plan.lives.size(); ++i) {
    const auto [first_step, last_step, stage] = plan.lives[i];
    stored.blocks.push_back({plan.sizes[i], first_step, last_step, stage});
  }
  stored.orders = plan.orders;
  for (const std::vector<Room>& rooms : plan.growing) {
    for (const auto& [segment, bytes] : rooms)
      manifest.growths.push_back({segment, artifact::Space::Growing, stored.growing_buffers, bytes});
    ++stored.growing_buffers;
  }
}

/// Those of the caller's whose sizes the run decides. Any other is allocated before it.
void add_growing_outputs(const Pipeline& pipeline, artifact::Manifest& manifest) {
  const auto is_from_data = [&](const Dim& size) {
    return std::ranges::any_of(symbols_in(size), [&](int i) { return manifest.symbols[i].from_data; });
  };
  std::map<int, std::vector<const Launch*>> writers;
  for (const Launch& launch : pipeline.launches) {
    const Storage& result = pipeline.storages[launch.output.storage];
    if (result.kind == Storage::Kind::Output &&
        result.index + pipeline.state.tensors.size() < manifest.outputs.size() &&
        std::ranges::any_of(manifest.outputs[result.index].shape, is_from_data))
      writers[launch.output.storage].push_back(&launch);
  }
  for (const auto& [storage, launches] : writers) {
    const Storage& output = pipeline.storages[storage];
    for (const auto& [segment, bytes] : rooms_of(output, launches))
      manifest.growths.push_back({segment, artifact::Space::Output, output.index, bytes});
  }
}

/// Where the variants of one assembly find their operands.
struct Places {
  Workspaces workspaces;
  std::map<std::pair<ValueId, std::optional<te::Packing>>, int64_t> weights;
  std::optional<OpenStoragePlan> open_plan;
};

/// Adds one variant to an assembly. A CPU's all have the same storages and steps, and so the same plan.
class Assembler {
 public:
  Assembler(const Prepared& prepared, const Variant& variant, Assembly& assembly, Places& places)
      : graph_(prepared.graph),
        pipeline_(variant.pipeline),
        selection_(variant.selection),
        code_(variant.code),
        target_(variant.target),
        window_bytes_(prepared.weights_window_bytes),
        has_narrow_kernels_(std::ranges::any_of(pipeline_.launches, te::is_narrow, &Launch::kernel)),
        assembly_(assembly),
        places_(places) {}

  void run(int64_t target) && {
    constexpr int64_t kPage = 4096;
    variant_ = target;
    const int64_t start = round_up(std::ssize(assembly_.code), kPage);
    assembly_.code.resize(start);
    assembly_.code.insert(assembly_.code.end(), code_.bytes.begin(), code_.bytes.end());
    if (target == 0) plan_arena();
    for (const Dispatch& dispatch : code_.dispatches) {
      artifact::Kernel kernel = summary_of(dispatch);
      kernel.entry += start;
      kernel.target = target;
      add_buffers(kernel, dispatch);
      assembly_.manifest.kernels.push_back(std::move(kernel));
    }
  }

 private:
  /// Beside the storages, the arena holds the kernels' workspaces, and on a GPU perhaps the weights as they
  /// pass.
  void plan_arena() {
    if (window_bytes_) stream_ = stream_weights(weights_by_launch(), *window_bytes_);
    std::vector<memory::Buffer> others;
    for (const WeightStream::Stay& stay : stream_.stays) others.push_back(stay.life);
    std::ranges::copy(places_.workspaces.buffers(), std::back_inserter(others));

    if (needs_open_plan(pipeline_)) {
      add_open_plan(places_.open_plan.emplace(plan_open(pipeline_, graph_.symbols, others)),
                    assembly_.manifest);
    }
    add_growing_outputs(pipeline_, assembly_.manifest);
    const StoragePlan& arena = assembly_.arena =
        places_.open_plan ? places_.open_plan->usual
                          : plan_storages(pipeline_.storages, Storage::Kind::Arena, pipeline_.launches,
                                          others, pipeline_.script);
    assembly_.manifest.arena_bytes = arena.bytes;
    assembly_.manifest.arena_lower_bound_bytes = arena.lower_bound_bytes;
    map_arena(others);
    for (size_t i = 0; i < stream_.stays.size(); ++i) {
      const auto& [from, life, first_reader] = stream_.stays[i];
      assembly_.manifest.cuda.value().uploads.push_back(
          {from, arena.others[i], life.size, life.first_step - 1, first_reader});
    }
  }

  void map_arena(std::span<const memory::Buffer> others) {
    const StoragePlan& arena = assembly_.arena;
    const auto add = [&](const std::string& name, int64_t offset, const memory::Buffer& life) {
      assembly_.manifest.arena_map.push_back({name, offset, life.size, life.first_step, life.last_step});
    };
    std::map<int, memory::Buffer> unnamed = arena.lives;
    for (const Launch& launch : pipeline_.launches) {
      if (const auto life = unnamed.extract(launch.output.storage))
        add(launch.sources.empty() ? "" : launch.sources.back(), arena.storages.at(life.key()),
            life.mapped());
    }
    for (size_t i = 0; i < others.size(); ++i)
      add(i < stream_.stays.size() ? "(weights)" : "(workspace)", arena.others[i], others[i]);
  }

  std::vector<std::vector<WeightRange>> weights_by_launch() {
    std::vector<std::vector<WeightRange>> ranges;
    for (const Launch& launch : pipeline_.launches) {
      CHECK_EQ(launch.step, ranges.size());
      ranges.emplace_back();
      for (const Argument& argument : selection_.arguments_of(pipeline_, launch.step)) {
        if (is_streamed(argument)) ranges.back().push_back({place(argument).offset, argument.bytes});
      }
    }
    return ranges;
  }

  bool is_streamed(const Argument& argument) const {
    return window_bytes_ && pipeline_.storages[argument.location.storage].kind == Storage::Kind::Constant;
  }

  artifact::Kernel summary_of(const Dispatch& dispatch) const {
    const int offset = selection_.symbol_offset_of(pipeline_, dispatch.launches.front());
    const auto own_symbol = [&](int index) { return dim_of(graph_.symbols, index + offset); };
    artifact::Kernel kernel{.name = dispatch.name,
                            .entry = dispatch.entry,
                            .tasks = substitute(dispatch.tasks, own_symbol),
                            .symbol_offset = code_.cuda ? 0 : offset};
    std::vector<std::string> schedules;
    for (const size_t number : dispatch.launches) {
      const Launch& launch = pipeline_.launches[number];
      const Choice& choice = selection_.choice_of(number);
      for (const std::string& source : launch.sources) add_once(kernel.nodes, source);
      if (!launch.strip || launch.strip->number == dispatch.tasks.value() / 2) {
        schedules.push_back(to_string(choice.schedule()));
        if (has_narrow_kernels_)
          add_once(kernel.types,
                   describe_types(launch.kernel, loop::dots_in(choice.lowered.function, target_)));
      }
      kernel.flops = kernel.flops + te::count_flops(launch.kernel.program);
      kernel.when = launch.when;
      kernel.predicted_us += choice.pick.predicted_us;
      kernel.step = launch.step;
      kernel.segment = launch.segment;
      kernel.sets_symbol |= pipeline_.storages[launch.output.storage].kind == Storage::Kind::Symbol;
    }
    const std::string parts = fmt::format(R"("parts":[{}])", fmt::join(schedules, ","));
    if (dispatch.chain) {
      kernel.schedule =
          fmt::format(R"({{"knobs":{{"strips":{}}},{},"sketch":"{}","version":{}}})", dispatch.tasks.value(),
                      parts, cpu::chain::kSketch.name, cpu::chain::kSketch.version);
    } else {
      kernel.schedule =
          schedules.size() == 1 ? schedules.front() : fmt::format(R"({{{},"sketch":"pack"}})", parts);
    }
    return kernel;
  }

  void add_buffers(artifact::Kernel& kernel, const Dispatch& dispatch) {
    artifact::Manifest& manifest = assembly_.manifest;
    if (!manifest.cuda) {
      const size_t launch = dispatch.launches.front();
      for (const Argument& argument :
           dispatch.chain ? dispatch.chain->arguments : selection_.arguments_of(pipeline_, launch))
        kernel.buffers.push_back(place(argument));
      if (!dispatch.chain) shift_result(kernel, launch);
      add_workspace(kernel, launch);
      const loop::Function& function =
          dispatch.chain ? dispatch.chain->function : selection_.choice_of(launch).lowered.function;
      manifest.scratch_bytes_per_thread = std::max(manifest.scratch_bytes_per_thread, function.scratch_bytes);
      return;
    }
    int64_t counters_bytes = 0;
    for (const size_t launch : dispatch.launches) add_device_buffers(kernel, launch, counters_bytes);
    manifest.cuda->counters_bytes = std::max(manifest.cuda->counters_bytes, counters_bytes);
  }

  /// Dispatches run one after another and leave their counters at zero, so all use the same ones.
  void add_device_buffers(artifact::Kernel& kernel, size_t launch, int64_t& counters_bytes) {
    const std::vector<int64_t>& offsets = assembly_.arena.others;
    size_t streamed = 0;
    for (const Argument& argument : selection_.arguments_of(pipeline_, launch)) {
      artifact::Buffer& buffer = kernel.buffers.emplace_back(place(argument));
      if (!is_streamed(argument)) continue;
      const size_t stay = stream_.stay_of[launch][streamed++];
      buffer = {artifact::Space::Arena, 0, offsets[stay] + buffer.offset - stream_.stays[stay].from};
    }
    shift_result(kernel, launch);

    const loop::Function& function = selection_.choice_of(launch).lowered.function;
    for (const loop::Buffer& buffer : function.buffers) {
      if (buffer.place == loop::Buffer::Place::Workspace) {
        add_workspace(kernel, launch);
      } else if (buffer.place == loop::Buffer::Place::Counters) {
        kernel.buffers.push_back({artifact::Space::Counters, 0, counters_bytes});
        counters_bytes += round_up(buffer.elements * size_of(buffer.type), kAlignment);
      }
    }
    if (!loop::symbols_in(function).empty()) {
      kernel.buffers.push_back({artifact::Space::Symbols, 0,
                                selection_.symbol_offset_of(pipeline_, launch) * artifact::kSymbolBytes});
    }
    if (loop::checks_indices(function))
      kernel.buffers.push_back(
          {artifact::Space::Status, 0, std::ssize(assembly_.manifest.kernels) * artifact::kStatusBytes});
  }

  /// Its arguments have just been added, and the result is the last of them.
  void shift_result(artifact::Kernel& kernel, size_t launch) const {
    kernel.buffers.back().shift = pipeline_.launches[launch].shift;
  }

  void add_workspace(artifact::Kernel& kernel, size_t launch) const {
    if (const std::optional<size_t> number = places_.workspaces.of(variant_, launch))
      kernel.buffers.push_back(place_other(stream_.stays.size() + *number));
  }

  artifact::Buffer place_other(size_t number) const {
    if (places_.open_plan) return {artifact::Space::Block, static_cast<int64_t>(number)};
    return {artifact::Space::Arena, 0, assembly_.arena.others[number]};
  }

  artifact::Buffer place_in_arena(const Location& location) const {
    const auto [storage, offset] = location;
    const std::optional<OpenStoragePlan>& plan = places_.open_plan;
    if (!plan) return {artifact::Space::Arena, 0, assembly_.arena.storages.at(storage) + offset};
    if (plan->block_of.contains(storage)) return {artifact::Space::Block, plan->block_of.at(storage), offset};
    return {artifact::Space::Growing, plan->growing_of.at(storage), offset};
  }

  artifact::Buffer place(const Argument& argument) {
    const auto [number, offset] = argument.location;
    const Storage& storage = pipeline_.storages[number];
    switch (storage.kind) {
      case Storage::Kind::Input:
      case Storage::Kind::State: return {artifact::Space::Input, storage.index, offset};
      case Storage::Kind::Output: return {artifact::Space::Output, storage.index, offset};
      case Storage::Kind::Symbol:
        return {artifact::Space::Symbols, 0, storage.index * artifact::kSymbolBytes};
      case Storage::Kind::Constant:
        return {artifact::Space::Weights, 0, place_weight(storage.index, argument.packing) + offset};
      default: return place_in_arena(argument.location);
    }
  }

  int64_t place_weight(ValueId value, const std::optional<te::Packing>& packing) {
    int64_t& end = assembly_.manifest.weights_bytes;
    const auto [entry, is_new] =
        places_.weights.emplace(std::pair(value, packing), round_up(end, kAlignment));
    if (is_new) {
      assembly_.weights.push_back({&graph_[value], packing, entry->second});
      end = entry->second + packed_bytes(graph_[value], packing);
    }
    return entry->second;
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  const Selection& selection_;
  const Code& code_;
  const Target& target_;
  std::optional<int64_t> window_bytes_;
  bool has_narrow_kernels_;
  WeightStream stream_;
  size_t variant_ = 0;
  Assembly& assembly_;
  Places& places_;
};

void require_countable_tasks(const std::vector<artifact::Kernel>& kernels) {
  std::map<int64_t, int64_t> tasks_of_step;
  for (const artifact::Kernel& kernel : kernels) {
    if (kernel.tasks.is_open()) continue;  // a run counts those
    if ((tasks_of_step[kernel.step] += kernel.tasks.most()) > artifact::kMostTasksInStep) {
      refuse("the node {} is too large: its step comes to more than {} tasks; give smaller sizes or ranges",
             in_quotes(kernel.nodes.empty() ? kernel.name : kernel.nodes.front()),
             artifact::kMostTasksInStep);
    }
  }
}

}  // namespace

Assembly assemble(const Prepared& prepared, std::span<const Variant> variants, const CompileJob& job) {
  const Graph& graph = prepared.graph;
  Assembly assembly{{.target = variants.front().target,
                     .inputs = describe(graph, graph.inputs),
                     .outputs = describe(graph, graph.outputs),
                     .measurements = variants.back().selection.measurements,
                     .predictor = variants.back().selection.picked_by,
                     .precision = std::string(name_of(job.precision)),
                     .tolerance = tolerance_of(graph.origin, job.precision),
                     .cuda = variants.front().code.cuda,
                     .symbols = graph.symbols,
                     .script = prepared.pipeline.script,
                     .values = job.options.values,
                     .state = prepared.pipeline.state}};
  for (const Variant& better : variants.subspan(1)) assembly.manifest.better_targets.push_back(better.target);
  Places places{Workspaces(variants)};
  for (int target = 0; target < variants.size(); ++target)
    Assembler(prepared, variants[target], assembly, places).run(target);
  std::ranges::stable_sort(assembly.manifest.kernels, {}, &artifact::Kernel::step);
  require_countable_tasks(assembly.manifest.kernels);
  return assembly;
}

}  // namespace sureshot
