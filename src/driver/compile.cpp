#include "driver/compile.h"

#include "driver/assemble.h"
#include "driver/select.h"
#include "passes/assign_views.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/group_steps.h"
#include "passes/inline_views.h"
#include "passes/lay_out.h"
#include "passes/precision.h"
#include "passes/prune.h"
#include "passes/recompute.h"
#include "passes/share_inputs.h"
#include "passes/share_weights.h"

namespace sureshot {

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

  const bool for_speed = options.goal == Goal::Speed;
  Pipeline pipeline =
      dump.checked("11-views", assign_views(graph, /*pad_rows=*/for_speed && !options.target.gpu));
  pipeline = allow_rounding(std::move(pipeline), options.precision);
  pipeline =
      dump.checked("12-steps", group_steps(std::move(pipeline), /*free_bytes=*/for_speed ? 1 << 20 : 0));
  return {std::move(graph), std::move(pipeline)};
}

void compile(Graph graph, const CompileOptions& options, Picker& picker,
             const std::filesystem::path& destination) {
  const Dump& dump = options.dump;
  const Target& target = options.target;
  const Prepared prepared = prepare(std::move(graph), options);

  Selection selection = select_schedules(prepared.pipeline, target, picker);
  dump.write("13-loops.txt", [&] { return to_string(selection); });

  const Code code = target.gpu ? generate_for_cuda(prepared.pipeline, selection, *target.gpu, dump)
                               : generate_for_cpu(selection, target, dump);

  const Assembly assembly = assemble(prepared, selection, code, options);
  dump.write("16-manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  write_artifact(destination, assembly, prepared.graph, code);
}

}  // namespace sureshot
