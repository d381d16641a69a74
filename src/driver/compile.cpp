#include "driver/compile.h"

#include "driver/assemble.h"
#include "driver/peak.h"
#include "driver/select.h"
#include "driver/share_tables.h"
#include "driver/split_ranges.h"
#include "driver/write_artifact.h"
#include "passes/assign_views.h"
#include "passes/choose_algorithms.h"
#include "passes/choose_chains.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/group_steps.h"
#include "passes/inline_views.h"
#include "passes/lay_out.h"
#include "passes/order_nodes.h"
#include "passes/overwrite_inputs.h"
#include "passes/pool_early.h"
#include "passes/precision.h"
#include "passes/prune.h"
#include "passes/recompute.h"
#include "passes/share_inputs.h"
#include "passes/share_weights.h"
#include "passes/slice_weights.h"
#include "passes/trim_work.h"
#include "support/progress.h"

namespace sureshot {
namespace {

/// Attention in one kernel would give up the tensor cores.
Algorithms algorithms_for(const CompileOptions& options) {
  const bool on_cpu = !options.target.gpu;
  return {.winograd = on_cpu && options.goal == Goal::Speed,
          .online_softmax = options.precision == te::Precision::Fp32,
          .on_cpu = on_cpu};
}

std::vector<Chain> chains_for(const Graph& graph, const CompileOptions& options) {
  const bool for_speed = options.goal == Goal::Speed;
  if (options.target.gpu)
    return for_speed ? std::vector<Chain>() : leanest_chains(graph, {.launch = 3e7, .holds_weights = true});
  // For speed, a launch counts for more than its call: it also takes time to compile.
  return for_speed ? fastest_chains(graph, {.launch = 2e5, .cpu = options.target})
                   : leanest_chains(graph, {.launch = 2e4, .at_once = 2});
}

/// Where memory counts, a thread's scratch is a small part of the arena, and weights keep their size.
Limits limits_for(const Pipeline& pipeline, Goal goal) {
  if (goal == Goal::Speed) return {};
  const int64_t arena_bytes = plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches).bytes;
  return {.scratch_bytes = std::max<int64_t>(arena_bytes / 16, 64 << 10), .padding_bytes = 8 << 10};
}

}  // namespace

Prepared prepare(Graph graph, const CompileOptions& options) {
  const Dump& dump = options.dump;
  const bool on_cpu = !options.target.gpu;
  const bool for_speed = options.goal == Goal::Speed;
  const auto pass = [&](const char* name, auto function, const auto&... arguments) {
    begin_stage("simplifying the graph");
    graph = dump.checked(name, function(std::move(graph), arguments...));
  };

  pass("01-import", prune, std::span<const ValueId>());
  pass("02-inline-views", inline_views);
  pass("03-fold-constants", fold_constants);
  pass("04-fold-scales", fold_scales);
  if (!options.as_written) pass("05-trim-work", trim_work);
  pass("06-share-inputs", share_inputs);
  pass("07-share-weights", share_weights);
  pass("08-lay-out", lay_out);
  pass("09-fuse", fuse);
  if (!options.as_written) pass("10-pool-early", pool_early);
  pass("11-recompute", recompute);
  if (options.precision == te::Precision::Fp16) pass("12-halves", store_halves);
  if (options.judge != nullptr && !options.as_written)
    pass("13-algorithms", choose_algorithms, algorithms_for(options),
         std::bind_front(predict_times, std::cref(options.target), std::ref(*options.judge)));
  pass("14-order", order_nodes);

  const auto window_bytes = on_cpu || for_speed ? std::nullopt : std::optional(slice_bytes_for(graph));
  if (window_bytes) pass("15-slices", slice_weights, *window_bytes);
  if (!options.as_written) pass("16-strips", cut_strips, chains_for(graph, options));

  Pipeline pipeline = dump.checked(
      "17-views", assign_views(graph, {.pad_rows = for_speed && on_cpu, .strips_in_scratch = on_cpu}));
  pipeline = dump.checked("18-rounding", allow_rounding(std::move(pipeline), options.precision));
  // Overwriting keeps a kernel out of the step of its input's other readers, so small results wait for the
  // steps.
  const int64_t free_bytes = for_speed ? 1 << 20 : 0;
  pipeline = dump.checked("19-overwrite", overwrite_inputs(std::move(pipeline), free_bytes / 16));
  if (!window_bytes) {
    pipeline = dump.checked("20-steps", overwrite_inputs(group_steps(std::move(pipeline), free_bytes)));
    pipeline = dump.checked("21-ranges", split_ranges(std::move(pipeline), graph.symbols));
  }
  return {std::move(graph), std::move(pipeline), window_bytes};
}

Variant build_variant(const Prepared& prepared, const Target& target, const CompileOptions& options,
                      Picker& picker, const Layouts& layouts) {
  Pipeline pipeline = prepared.pipeline;
  Limits limits = limits_for(pipeline, options.goal);
  if (!options.better_targets.empty()) limits.panel_granule = options.better_targets.back().vector_bytes;

  Selection selection = select_schedules(pipeline, target, picker, limits, layouts);
  join_ranges(pipeline, selection);
  if (!target.gpu) share_tables(pipeline, selection);
  options.dump.write("22-loops.txt", [&] { return to_string(selection); });

  begin_stage("generating code");
  Code code = target.gpu ? generate_for_cuda(pipeline, selection, *target.gpu, options.dump)
                         : generate_for_cpu(pipeline, selection, target, options.dump);
  return {std::move(pipeline), std::move(selection), std::move(code)};
}

void compile(Graph graph, const CompileOptions& options, Picker& picker,
             const std::filesystem::path& destination) {
  const Prepared prepared = prepare(std::move(graph), options);

  std::vector<Variant> variants;
  variants.push_back(build_variant(prepared, options.target, options, picker, {}));
  for (const Target& target : options.better_targets)
    variants.push_back(build_variant(prepared, target, options, picker, variants.back().selection.layouts));

  begin_stage("planning memory");
  Assembly assembly = assemble(prepared, variants, options);
  assembly.manifest.peak_gflops = peak_gflops(options);
  options.dump.write("25-manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  begin_stage("packing weights");
  write_artifact(destination, assembly, prepared.graph);
}

}  // namespace sureshot
