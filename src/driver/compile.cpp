#include "driver/compile.h"

#include "codegen/llvm/codegen.h"
#include "driver/assemble.h"
#include "driver/select.h"
#include "passes/assign_views.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/fuse.h"
#include "passes/inline_views.h"
#include "passes/lay_out.h"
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
  Pipeline pipeline = dump.checked("07-views", assign_views(graph, /*pad_rows=*/options.goal == Goal::Speed));
  return {std::move(graph), std::move(pipeline)};
}

void compile(Graph graph, const CompileOptions& options, Picker& picker,
             const std::filesystem::path& destination) {
  const Dump& dump = options.dump;
  const Prepared prepared = prepare(std::move(graph), options);

  const Selection selection = select_schedules(prepared.pipeline, options.target, picker);
  dump.write("08-loops.txt", [&] { return to_string(selection); });

  const codegen::Image image = codegen::compile(selection.functions, options.target);
  dump.write("09-llvm.ll", [&] { return list_functions(selection, options.target, codegen::llvm_ir_of); });
  dump.write("10-assembly.s",
             [&] { return list_functions(selection, options.target, codegen::assembly_of); });

  const Assembly assembly = assemble(prepared.graph, prepared.pipeline, selection, image, options.target);
  dump.write("11-manifest.json", [&] { return artifact::to_json_text(assembly.manifest, 2); });

  write_artifact(destination, assembly, prepared.graph, image);
}

}  // namespace sureshot
