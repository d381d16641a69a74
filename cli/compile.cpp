#include <filesystem>

#include "artifact/read.h"
#include "cli/commands.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::cli {

void compile(const CompileRequest& request, std::string output) {
  namespace fs = std::filesystem;
  if (output.empty()) output = fs::path(request.model_path).filename().replace_extension(".sshot");
  if (std::error_code ignored; fs::equivalent(request.model_path, output, ignored)) {
    refuse("{}: the result would replace the model; name another file with -o", output);
  }

  for (const std::string& warning : toolchain().compile(request, output)) {
    fmt::print(stderr, "warning: {}\n", printable_lines(warning));
  }

  const artifact::Manifest manifest = read_artifact(output, artifact::Checks::AllButWeights).manifest;
  fmt::print(stderr, "wrote {} for {}: {} launches, {} of weights, an arena of {}\n", printable(output),
             printable(manifest.target.name), manifest.kernels.size(), describe_bytes(manifest.weights_bytes),
             describe_bytes(manifest.arena_bytes));
}

}  // namespace sureshot::cli
