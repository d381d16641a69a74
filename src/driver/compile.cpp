#include "driver/compile.h"

#include "driver/assemble.h"
#include "driver/select.h"
#include "passes/assign_views.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/inline_views.h"
#include "passes/lay_out.h"
#include "passes/precision.h"
#include "passes/prune.h"

namespace sureshot {

Prepared prepare(Graph graph, const CompileOptions& options) {
  const Dump& dump = options.dump;
  graph = dump.checked("01-import", prune(std::move(graph)));
  graph = dump.checked("02-inline-views", inline_views(std::move(graph)));
  graph = dump.checked("03-fold-constants", fold_constants(std::move(graph)));
  graph = dump.checked("04-fold-scales", fold_scales(std::move(graph)));
  graph = dump.checked("05-lay-out", lay_out(std::move(graph)));
  graph = dump.checked("06-fuse", fuse(std::move(graph)));
  if (options.precision == te::Precision::Fp16)
    graph = dump.checked("06-halves", store_halves(std::move(graph)));

  const bool pad_rows = options.goal == Goal::Speed && !options.target.gpu;
  Pipeline pipeline =
      dump.checked("07-views", allow_rounding(assign_views(graph, pad_rows), options.precision));
  return {std::move(graph), std::move(pipeline)};
}

void compile(Graph graph, const CompileOptions& options, Picker& picker,
             const std::filesystem::path& destination) {
  const Dump& dump = options.dump;
  const Target& target = options.target;
  const Prepared prepared = prepare(std::move(graph), options);

  Selection selection = select_schedules(prepared.pipeline, target, picker);
  dump.write("08-loops.txt", [&] { return to_string(selection); });

  const Code code = target.gpu ? generate_for_cuda(selection, *target.gpu, dump)
                               : generate_for_cpu(selection, target, dump);

  const Assembly assembly = assemble(prepared, selection, code, options);
  dump.write("11-manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  write_artifact(destination, assembly, prepared.graph, code);
}

}  // namespace sureshot
