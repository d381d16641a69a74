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

CompileReport compile_in_sight(const std::string& model, const CompileOptions& options,
                               const std::string& output) {
  StatusLine status;
  return toolchain::api::compile({model}, options, output, status.watcher());
}

void compile_with_warnings(const std::string& model, const CompileOptions& options,
                           const std::string& output) {
  for (const std::string& warning : compile_in_sight(model, options, output).warnings) {
    fmt::print(stderr, "warning: {}\n", printable_lines(warning));
  }
}

void report(const std::string& output, const artifact::Manifest& manifest) {
  fmt::print(stderr, "wrote {} for {}: {} launches, {} of weights, an arena of {}{}\n", printable(output),
             printable(describe_targets(manifest)), count_launches(manifest),
             describe_bytes(stored_weights_bytes(manifest)), describe_bytes(manifest.arena_bytes),
             manifest.open_plan ? " at the usual sizes" : "");
}

}  // namespace

void compile(const std::string& model, const CompileOptions& options, std::string output) {
  namespace fs = std::filesystem;
  if (output.empty()) output = fs::path(model).filename().replace_extension(".sshot");
  spare(model, "model", output);

  compile_with_warnings(model, options, output);
  report(output, read_artifact(output, artifact::Checks::AllButWeights).manifest);
}

void export_project(const std::string& model, const CompileOptions& options,
                    const project::Options& project) {
  project::check(project);
  const TemporaryFolder folder;
  compile_with_warnings(model, options, folder / "model.sshot");
  artifact::Artifact artifact = read_artifact(folder / "model.sshot", artifact::Checks::AllButWeights);
  project::write(artifact, project);
  artifact.manifest.alternatives.clear();  // which a project leaves out
  report(project.folder, artifact.manifest);
}

}  // namespace sureshot::cli
