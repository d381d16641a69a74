#include <filesystem>

#include "artifact/read.h"
#include "cli/commands.h"
#include "cli/spare.h"
#include "cli/status_line.h"
#include "support/error.h"
#include "support/temporary_folder.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

CompileReport compile_in_sight(CompileRequest request, const std::string& output) {
  StatusLine status;
  request.watcher = status.watcher();
  return toolchain().compile(request, output);
}

void compile_with_warnings(const CompileRequest& request, const std::string& output) {
  for (const std::string& warning : compile_in_sight(request, output).warnings) {
    fmt::print(stderr, "warning: {}\n", printable_lines(warning));
  }
}

void report(const std::string& output, const artifact::Manifest& manifest) {
  fmt::print(stderr, "wrote {} for {}: {} launches, {} of weights, an arena of {}\n", printable(output),
             printable(describe_targets(manifest)), count_launches(manifest),
             describe_bytes(manifest.weights_bytes), describe_bytes(manifest.arena_bytes));
}

}  // namespace

void compile(const CompileRequest& request, std::string output) {
  namespace fs = std::filesystem;
  if (output.empty()) output = fs::path(request.model_path).filename().replace_extension(".sshot");
  spare(request.model_path, "model", output);

  compile_with_warnings(request, output);
  report(output, read_artifact(output, artifact::Checks::AllButWeights).manifest);
}

void export_project(const CompileRequest& request, const project::Options& options) {
  project::check(options);
  const TemporaryFolder folder;
  compile_with_warnings(request, folder / "model.sshot");
  const artifact::Artifact artifact = read_artifact(folder / "model.sshot", artifact::Checks::AllButWeights);
  project::write(artifact, options);
  report(options.folder, artifact.manifest);
}

}  // namespace sureshot::cli
