#include "export/project.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "artifact/checksum.h"
#include "artifact/gpu_variants.h"
#include "artifact/state.h"
#include "export/forms.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/namesake.h"
#include "support/text.h"

namespace sureshot::project {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWeightsPrefix = "weights-";

/// A project has only the first of a GPU's variants.
std::span<const std::byte> weights_of(const artifact::Artifact& artifact) {
  return artifact.weights.span().first(artifact.manifest.weights_bytes);
}

Fields common_fields(const artifact::Artifact& artifact, const std::string& name) {
  std::string tensors;
  std::vector<std::string> declarations;
  for (const auto& [variable, is_output, tensor] : parameters_of(artifact.manifest)) {
    tensors += fmt::format(" *   {}: {} {}\n", variable, for_comment(tensor.name),
                           describe_type(name_of(tensor.dtype), values_of(tensor.shape)));
    declarations.push_back(
        fmt::format("{}{}* {}", is_output ? "" : "const ", c_type(tensor.dtype), variable));
  }
  return {{"PREFIX", name.empty() || name.ends_with('_') ? name : name + "_"},
          {"TENSORS", tensors},
          {"SYMBOL_COUNT", std::to_string(artifact.manifest.symbols.size())},
          {"PARAMETERS", fmt::format("{}", fmt::join(declarations, ", "))},
          {"WEIGHTS_FILE",
           fmt::format("{}{:016x}.bin", kWeightsPrefix, artifact::checksum_of(weights_of(artifact)))},
          {"WEIGHTS_BYTES", std::to_string(artifact.manifest.weights_bytes)}};
}

bool is_earlier_export(const fs::path& folder) {
  std::string first_line;
  std::getline(std::ifstream(folder / "model.h"), first_line);
  return first_line == "/* A model that Sureshot has compiled.";
}

constexpr std::string_view kUseLibrary = "load a .sshot through the C API instead";

void require_fixed_inputs(const artifact::Manifest& manifest) {
  std::vector<std::string> flags;
  for (const Symbol& symbol : manifest.symbols) {
    const std::string flag = shell_flag("--dim", fmt::format("{}=N", shared_name(symbol, manifest.symbols)));
    if (!symbol.from_data && std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  }
  if (!flags.empty()) {
    refuse("export takes only fixed sizes; give {}, with one size for each N, or {}", fmt::join(flags, " "),
           kUseLibrary);
  }
}

/// A project allocates once, and its caller gives it outputs of known shapes.
void require_static_plan(const artifact::Manifest& manifest) {
  const std::string advice =
      fmt::format("build in the inputs that decide it with --value, or {}", kUseLibrary);
  for (const artifact::Tensor& output : manifest.outputs) {
    if (!is_fixed(output.shape)) {
      refuse("export takes only fixed sizes, and a run decides the shape of the output {}, {}; {}",
             in_quotes(output.name), printable(to_string(output.shape)), advice);
    }
  }
  for (const Symbol& symbol : manifest.symbols) {
    if (symbol.is_seed)
      refuse("a project draws no random numbers, which {} needs; {}", in_quotes(symbol.name), kUseLibrary);
    if (symbol.is_open() && manifest.open_plan)
      refuse("export takes only sizes with a bound, and {} has none; {}", in_quotes(symbol.name), advice);
  }
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) refuse("{}: cannot make this folder: {}", path.string(), error.message());
}

}  // namespace

void check(const Options& options) {
  const std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (options.name.find_first_not_of(letters) != std::string::npos ||
      options.name.find_first_of("0123456789") == 0)
    refuse("--name {} cannot begin a name in C; use letters, digits and _, and no digit first",
           in_quotes(options.name));

  std::error_code ignored;
  if (!fs::exists(options.folder, ignored) || is_earlier_export(options.folder)) return;
  if (!fs::is_directory(options.folder, ignored) || !fs::is_empty(options.folder, ignored))
    refuse(
        "{}: it is there already, and is neither an empty folder nor an earlier export; name another with -o",
        options.folder.string());
}

void write(const artifact::Artifact& artifact, const Options& options) {
  const artifact::Manifest& manifest = artifact.manifest;
  if (has_state(manifest)) {
    refuse("a project has no states; export without --state and pass those outputs back as inputs, or {}",
           kUseLibrary);
  }
  require_fixed_inputs(manifest);
  require_static_plan(manifest);
  if (!std::ranges::all_of(manifest.alternatives,
                           [&](const auto& other) { return is_spare(other, manifest); }))
    refuse("a project holds the kernels for one GPU; export one for each of {}, and give each its own --name",
           describe_targets(manifest));

  const Fields fields = common_fields(artifact, options.name);
  const std::string& weights = fields.at("WEIGHTS_FILE");
  const fs::path constants = options.folder / "Constant";
  make_folder(constants);
  write_file(constants / weights, weights_of(artifact));
  for (const auto& [name, text] : (manifest.cuda ? cuda_files : cpu_files)(artifact, fields)) {
    make_folder((options.folder / name).parent_path());
    write_file(options.folder / name, std::as_bytes(std::span(text)));
  }

  // Those of an earlier export.
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(constants), {})) {
    const std::string name = path.filename();
    if (name.starts_with(kWeightsPrefix) && name.size() == weights.size() && name != weights)
      fs::remove(path);
  }
}

}  // namespace sureshot::project
