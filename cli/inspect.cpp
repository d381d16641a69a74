#include <fmt/format.h>

#include <algorithm>

#include "artifact/commands.h"
#include "artifact/device_layout.h"
#include "artifact/gpu_variants.h"
#include "artifact/read.h"
#include "artifact/state.h"
#include "cli/commands.h"
#include "cli/page.h"
#include "cli/script_lines.h"
#include "cli/spare.h"
#include "cli/table.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/text.h"
#include "target/cuda_driver.h"

namespace sureshot::cli {
namespace {

/// What may differ between the variants for GPUs.
void add_plan(std::vector<Row>& rows, const artifact::Manifest& manifest) {
  rows.push_back(
      {"arena", fmt::format("{} (lower bound {}){}", describe_bytes(manifest.arena_bytes),
                            describe_bytes(manifest.arena_lower_bound_bytes),
                            manifest.open_plan ? " at the usual sizes; it follows each run's" : "")});
  if (manifest.cuda) {
    const auto spills = std::ranges::count_if(manifest.cuda->modules,
                                              [](const auto& module) { return module.spilled_bytes > 0; });
    rows.push_back({"device memory", describe_bytes(device_bytes(manifest))});
    rows.push_back({"pinned memory", describe_bytes(pinned_bytes(*manifest.cuda))});
    rows.push_back({"shared memory", describe_bytes(shared_bytes_of(manifest)) + " for a block, at most"});
    rows.push_back({"CUDA", fmt::format("{} kernels from NVRTC {}, of which {} spill registers",
                                        manifest.cuda->modules.size(),
                                        cuda::version_text(manifest.cuda->nvrtc_version), spills)});
  } else {
    rows.push_back({"scratch", describe_bytes(manifest.scratch_bytes_per_thread) + " per thread"});
  }
  rows.push_back({"precision", manifest.precision});
  rows.push_back({"launches", std::to_string(count_launches(manifest))});
}

std::string title_of(const artifact::Manifest& variant, const artifact::Manifest& manifest) {
  return variant.target.name +
         (is_spare(variant, manifest) ? ", for later GPUs with less shared memory" : "");
}

Row row_of(const Symbol& symbol) {
  if (symbol.is_seed) return {"seed", fmt::format("{}, drawn for each run", in_quotes(symbol.name))};
  return {symbol.from_data ? "size" : "dimension",
          fmt::format("{} {}{}", in_quotes(symbol.name), printable(describe_values(symbol)),
                      symbol.usual && !symbol.equals ? fmt::format("; usually {}", *symbol.usual) : "")};
}

std::string describe(const artifact::Tensor& tensor) {
  return fmt::format("{} {} {}", in_quotes(tensor.name), name_of(tensor.dtype),
                     printable(to_string(tensor.shape)));
}

/// What runs do to one of the state's tensors. The arms of a branch may differ.
std::string describe_writes(const StateLayout& state, int tensor) {
  const KeptTensor& kept = state.tensors[tensor];
  std::vector<std::string> ways;
  for (const StateWrite& write : state.writes) {
    if (write.tensor != tensor) continue;
    const std::string way = write.begin == write.end ? "left as it is"
                            : write.in_place
                                ? fmt::format("{} in place along axis {}",
                                              kept.has_length ? "extended" : "updated", kept.row_axis)
                                : "written anew";
    if (std::ranges::count(ways, way) == 0) ways.push_back(way);
  }
  return fmt::format("{}", fmt::join(ways, ", or "));
}

void add_state(std::vector<Row>& rows, const artifact::Manifest& manifest) {
  for (int i = 0; i < manifest.state.tensors.size(); ++i) {
    rows.push_back({"state", fmt::format("{}, from {}: {}", describe(kept_inputs(manifest)[i]),
                                         in_quotes(kept_outputs(manifest)[i].name),
                                         describe_writes(manifest.state, i))});
  }
}

std::vector<Row> summary_of(const artifact::Artifact& artifact) {
  const artifact::Manifest& manifest = artifact.manifest;
  std::vector<Row> rows{{"target", describe_targets(manifest)}};
  for (const Symbol& symbol : manifest.symbols) rows.push_back(row_of(symbol));
  const auto add_tensors = [&](const char* role, std::span<const artifact::Tensor> tensors) {
    for (const artifact::Tensor& tensor : tensors) rows.push_back({role, describe(tensor)});
  };
  add_tensors("input", callers_inputs(manifest));
  for (const auto& [name, literal] : manifest.values)
    rows.push_back({"built in", fmt::format("{} = {}", in_quotes(name), printable(literal))});
  add_tensors("output", callers_outputs(manifest));
  add_state(rows, manifest);
  rows.push_back({"weights", describe_bytes(stored_weights_bytes(manifest))});
  rows.push_back({"code", describe_bytes(static_cast<int64_t>(artifact.code.size()))});
  add_plan(rows, manifest);
  rows.push_back({"predictor", manifest.predictor});
  rows.push_back({"measurements", std::to_string(manifest.measurements)});
  return rows;
}

void print_script(const artifact::Manifest& manifest) {
  if (const std::vector<std::string> lines = lines_of_script(manifest); !lines.empty())
    fmt::print("{}\n\n", fmt::join(lines, "\n"));
}

void print_kernels(const artifact::Manifest& manifest) {
  const bool has_types =
      std::ranges::any_of(manifest.kernels, [](const auto& kernel) { return !kernel.types.empty(); });
  std::vector<Row> rows{{"step", "kernel", "tasks", "MFLOP", "predicted us", "nodes", "types", "schedule"}};
  for (const artifact::Kernel& kernel : manifest.kernels) {
    rows.push_back({std::to_string(kernel.step), label_of(kernel, manifest),
                    std::to_string(kernel.tasks.planned()),
                    fmt::format("{:.2f}", static_cast<double>(kernel.flops.planned()) / 1e6),
                    fmt::format("{:.1f}", kernel.predicted_us), summarize_nodes(kernel),
                    fmt::to_string(fmt::join(kernel.types, "; ")), kernel.schedule});
  }
  if (!has_types) {
    for (Row& row : rows) row.erase(row.end() - 2);
  }
  print_table(has_types ? "><>>><<<" : "><>>><<", rows);
}

}  // namespace

void inspect(const InspectOptions& options) {
  namespace fs = std::filesystem;
  const artifact::Artifact artifact = artifact::read_artifact(options.artifact);
  if (options.as_json) {
    fmt::print("{}\n", to_json_text(artifact.manifest, 2));
    return;
  }
  if (!options.page.empty()) {
    spare(options.artifact, "artifact", options.page);
    const std::string page =
        page_of(fs::path(options.artifact).filename(), summary_of(artifact), artifact.manifest);
    write_file(options.page, std::as_bytes(std::span(page)));
    fmt::print(stderr, "wrote {}\n", printable(options.page));
    return;
  }
  print_table("<<", summary_of(artifact));
  fmt::print("\n");
  print_script(artifact.manifest);
  print_kernels(artifact.manifest);
  for (const artifact::Manifest& other : artifact.manifest.alternatives) {
    std::vector<Row> rows{{"alternative", title_of(other, artifact.manifest)}};
    add_plan(rows, other);
    fmt::print("\n");
    print_table("<<", rows);
    fmt::print("\n");
    print_script(other);
    print_kernels(other);
  }
}

}  // namespace sureshot::cli
