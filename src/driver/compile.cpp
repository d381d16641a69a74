#include "driver/compile.h"

#include "driver/assemble.h"
#include "driver/select.h"
#include "driver/share_tables.h"
#include "passes/assign_views.h"
#include "passes/choose_chains.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/group_steps.h"
#include "passes/inline_views.h"
#include "passes/lay_out.h"
#include "passes/order_nodes.h"
#include "passes/overwrite_inputs.h"
#include "passes/precision.h"
#include "passes/prune.h"
#include "passes/recompute.h"
#include "passes/share_inputs.h"
#include "passes/share_weights.h"
#include "passes/slice_weights.h"

namespace sureshot {
namespace {

constexpr StripCosts kCpuStrips{.launch = 2e4, .at_once = 2};
constexpr StripCosts kGpuStrips{.launch = 3e7, .holds_weights = true};

/// Where memory counts, a thread's scratch is a small part of the arena, and weights keep their size.
Limits limits_for(const Pipeline& pipeline, Goal goal) {
  if (goal == Goal::Speed) return {};
  const int64_t arena_bytes = plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches).bytes;
  return {.scratch_bytes = std::max<int64_t>(arena_bytes / 16, 64 << 10), .padding_bytes = 8 << 10};
}

}  // namespace

Prepared prepare(Graph graph, const CompileOptions& options) {
  const Dump& dump = options.dump;
  graph = dump.checked("01-import", prune(std::move(graph)));
  graph = dump.checked("02-inline-views", inline_views(std::move(graph)));
  graph = dump.checked("03-fold-constants", fold_constants(std::move(graph)));
  graph = dump.checked("04-fold-scales", fold_scales(std::move(graph)));
  graph = dump.checked("05-share-inputs", share_inputs(std::move(graph)));
  graph = dump.checked("06-share-weights", share_weights(std::move(graph)));
  graph = dump.checked("07-lay-out", lay_out(std::move(graph)));
  graph = dump.checked("08-fuse", fuse(std::move(graph)));
  graph = dump.checked("09-recompute", recompute(std::move(graph)));
  if (options.precision == te::Precision::Fp16)
    graph = dump.checked("10-halves", store_halves(std::move(graph)));
  graph = dump.checked("11-order", order_nodes(std::move(graph)));

  const bool on_cpu = !options.target.gpu;
  const bool for_speed = options.goal == Goal::Speed;
  const auto window_bytes = on_cpu || for_speed ? std::nullopt : std::optional(slice_bytes_for(graph));
  if (window_bytes) graph = dump.checked("12-slices", slice_weights(std::move(graph), *window_bytes));
  if (!for_speed) {
    const std::vector<Chain> chains = choose_chains(graph, on_cpu ? kCpuStrips : kGpuStrips);
    graph = dump.checked("13-strips", cut_strips(std::move(graph), chains));
  }

  Pipeline pipeline = dump.checked(
      "14-views", assign_views(graph, {.pad_rows = for_speed && on_cpu, .strips_in_scratch = on_cpu}));
  pipeline = allow_rounding(std::move(pipeline), options.precision);
  // Overwriting keeps a kernel out of the step of its input's other readers, so small results wait for the
  // steps.
  const int64_t free_bytes = for_speed ? 1 << 20 : 0;
  pipeline = dump.checked("15-overwrite", overwrite_inputs(std::move(pipeline), free_bytes / 16));
  if (!window_bytes)
    pipeline = dump.checked("16-steps", overwrite_inputs(group_steps(std::move(pipeline), free_bytes)));
  return {std::move(graph), std::move(pipeline), window_bytes};
}

void compile(Graph graph, const CompileOptions& options, Picker& picker,
             const std::filesystem::path& destination) {
  const Dump& dump = options.dump;
  const Target& target = options.target;
  const Prepared prepared = prepare(std::move(graph), options);

  Selection selection =
      select_schedules(prepared.pipeline, target, picker, limits_for(prepared.pipeline, options.goal));
  if (!target.gpu) share_tables(prepared.pipeline, selection);
  dump.write("17-loops.txt", [&] { return to_string(selection); });

  const Code code = target.gpu ? generate_for_cuda(prepared.pipeline, selection, *target.gpu, dump)
                               : generate_for_cpu(prepared.pipeline, selection, target, dump);

  const Assembly assembly = assemble(prepared, selection, code, options);
  dump.write("20-manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  write_artifact(destination, assembly, prepared.graph, code);
}

}  // namespace sureshot
