#include "driver/compile.h"

#include <algorithm>

#include "driver/allowances.h"
#include "driver/assemble.h"
#include "driver/compile_for_gpus.h"
#include "driver/peak.h"
#include "driver/precision.h"
#include "driver/variants.h"
#include "driver/write_artifact.h"
#include "passes/choose_algorithms.h"
#include "passes/choose_chains.h"
#include "passes/choose_layouts.h"
#include "passes/dequantize_late.h"
#include "passes/fold_constants.h"
#include "passes/fold_requantizing.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/inline_masks.h"
#include "passes/inline_views.h"
#include "passes/keep_state.h"
#include "passes/last_row.h"
#include "passes/lay_out.h"
#include "passes/merge_constants.h"
#include "passes/narrow_weights.h"
#include "passes/order_nodes.h"
#include "passes/pool_early.h"
#include "passes/prune.h"
#include "passes/quantize_early.h"
#include "passes/recompute.h"
#include "passes/share_inputs.h"
#include "passes/share_weights.h"
#include "passes/slice_weights.h"
#include "passes/store_caches.h"
#include "passes/store_halves.h"
#include "passes/tabulate.h"
#include "passes/tie_tables.h"
#include "passes/trim_work.h"
#include "pipeline/allow_rounding.h"
#include "pipeline/assign_views.h"
#include "pipeline/group_steps.h"
#include "pipeline/overwrite_inputs.h"
#include "pipeline/select.h"
#include "pipeline/share_tables.h"
#include "pipeline/split_ranges.h"
#include "support/progress.h"
#include "target/extensions.h"

namespace sureshot {
namespace {

/// Runs passes. What each gives is dumped and verified.
class Stages {
 public:
  Stages(Graph imported, const CompileJob& job) : graph(std::move(imported)), job_(job) {}

  void on_graph(const char* name, auto pass, const auto&... arguments) {
    begin_stage("simplifying the graph");
    graph = job_.dump.checked(name, pass(std::move(graph), arguments...));
    if (job_.after_pass) job_.after_pass(name, graph, nullptr);
  }

  void on_pipeline(const char* name, auto pass, const auto&... arguments) {
    set_pipeline(name, pass(std::move(pipeline), arguments...));
  }

  void set_pipeline(const char* name, Pipeline result) {
    pipeline = job_.dump.checked(name, std::move(result));
    if (job_.after_pass) job_.after_pass(name, graph, &pipeline);
  }

  Graph graph;
  Pipeline pipeline;

 private:
  const CompileJob& job_;
};

}  // namespace

Graph fuse_layers(Graph graph, const CompileJob& job) {
  const bool may_reshape = !job.options.as_written;
  Stages stages(std::move(graph), job);

  stages.on_graph("import", prune, std::span<const ValueId>());
  stages.on_graph("inline-views", inline_views);
  stages.on_graph("inline-masks", inline_masks);
  if (!job.options.last_row.empty()) stages.on_graph("last-row", keep_last_row, job.options.last_row);
  if (!job.options.state.empty()) {
    stages.on_graph("keep-state", keep_state, job.options.state, job.options.last_row);
    stages.on_graph("store-caches", store_caches, cache_type_for(job.options));
  }
  stages.on_graph("quantize-early", quantize_early);
  stages.on_graph("dequantize-late", dequantize_late);
  stages.on_graph("fold-constants", fold_constants);
  stages.on_graph("tie-tables", tie_tables);
  stages.on_graph("fold-scales", fold_scales);
  stages.on_graph("merge-constants", merge_constants);
  if (may_reshape) stages.on_graph("trim-work", trim_work);
  stages.on_graph("share-inputs", share_inputs);
  stages.on_graph("share-weights", share_weights);
  stages.on_graph("lay-out", lay_out);
  stages.on_graph("fuse", fuse);
  if (may_reshape) stages.on_graph("pool-early", pool_early);
  stages.on_graph("recompute", recompute);
  stages.on_graph("tabulate", tabulate);
  stages.on_graph("fold-requantizing", fold_requantizing);
  return std::move(stages.graph);
}

Prepared prepare_fused(Graph graph, const CompileJob& job) {
  const Target& target = job.target;
  const bool on_cpu = !target.gpu;
  const bool for_speed = job.options.optimize == Goal::Speed;
  const bool may_reshape = !job.options.as_written;
  Stages stages(std::move(graph), job);

  if (!on_cpu && job.precision == te::Precision::Fp16) {
    stages.on_graph("halves", store_halves);
  } else {
    stages.on_graph("narrow-weights", narrow_weights, narrowing_for(job));
  }
  if (may_reshape && job.judge != nullptr) {
    // Narrow products are chosen for the target that has the instructions for them.
    const Algorithms allowed = algorithms_for(job);
    const bool is_narrow = allowed.to_bytes || allowed.to_bf16 || stages.graph.origin.is_quantized;
    const Judge judge = [&](std::span<const te::Kernel> kernels) {
      std::vector<te::Kernel> rounded;
      for (const te::Kernel& kernel : kernels) rounded.push_back(with_rounding(kernel, rounding_of(job)));
      return predict_times(is_narrow ? best_target(job) : target, *job.judge, rounded, job.repertoire);
    };
    stages.on_graph("algorithms", choose_algorithms, allowed, judge);
    stages.on_graph("layouts", choose_layouts, on_cpu && for_speed, judge);
  }
  stages.on_graph("order", order_nodes);

  // Weights pass through the arena in an order, and to places, that are fixed when compiling.
  const bool streams = !on_cpu && !for_speed && !has_control_flow(stages.graph.script) &&
                       std::ranges::none_of(stages.graph.symbols, &Symbol::is_open);
  const auto window_bytes = streams ? std::optional(slice_bytes_for(stages.graph)) : std::nullopt;
  if (window_bytes) stages.on_graph("slices", slice_weights, *window_bytes);
  if (may_reshape)
    stages.on_graph("strips", cut_strips,
                    (for_speed ? fastest_chains : leanest_chains)(stages.graph, target));

  stages.set_pipeline(
      "views", assign_views(stages.graph, {.pad_rows = for_speed && on_cpu, .strips_in_scratch = on_cpu}));
  stages.on_pipeline("rounding", allow_rounding, rounding_of(job));
  stages.on_pipeline("overwrite-large", overwrite_inputs, for_speed ? kSmallResultBytes : 0);
  if (!window_bytes) {
    stages.on_pipeline("steps", group_steps, for_speed ? kFreeStepBytes : 0);
    stages.on_pipeline("overwrite", overwrite_inputs, 0);
    stages.on_pipeline("ranges", split_ranges, stages.graph.symbols);
  }
  return {std::move(stages.graph), std::move(stages.pipeline), window_bytes};
}

Prepared prepare(Graph graph, const CompileJob& job) {
  return prepare_fused(fuse_layers(std::move(graph), job), job);
}

Variant build_variant(const Prepared& prepared, const Target& target, const CompileJob& job, Picker& picker,
                      const Layouts& layouts) {
  Pipeline pipeline = prepared.pipeline;
  Limits limits = job.options.optimize == Goal::Speed ? Limits() : lean_limits(pipeline);
  if (!job.better_targets.empty()) limits.panel_granule = best_target(job).vector_bytes;

  Target planned = target;
  if (!job.better_targets.empty()) planned.imitates = best_target(job).features;
  Selection selection = select_schedules(pipeline, planned, picker, limits, layouts, job.repertoire);
  join_ranges(pipeline, selection);
  if (!target.gpu) share_tables(pipeline, selection);

  begin_stage("generating code");
  const Target needed = narrowed(target, extensions_used(selection, target));
  Code code = target.gpu ? generate_for_cuda(pipeline, selection, *target.gpu, job.dump, job.binaries,
                                             may_overlap(job, prepared))
                         : generate_for_cpu(pipeline, selection, needed, job.dump);
  return {needed, std::move(pipeline), std::move(selection), std::move(code)};
}

void compile(Graph graph, const CompileJob& job, Picker& picker, const std::filesystem::path& destination) {
  if (job.target.gpu) return compile_for_gpus(fuse_layers(std::move(graph), job), job, picker, destination);
  const Prepared prepared = prepare(std::move(graph), job);

  std::vector<Variant> variants;
  variants.push_back(build_variant(prepared, job.target, job, picker, {}));
  for (const Target& target : job.better_targets)
    variants.push_back(build_variant(prepared, target, job, picker, variants.back().selection.layouts));
  drop_shadowed(variants);

  begin_stage("planning memory");
  Assembly assembly = assemble(prepared, variants, job);
  assembly.manifest.peak_gflops = peak_gflops(job);
  job.dump.write("manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  begin_stage("packing weights");
  write_artifact(destination, assembly);
}

}  // namespace sureshot
