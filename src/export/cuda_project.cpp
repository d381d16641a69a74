// A project that depends on the CUDA runtime alone. Its forms are in cuda/.

#include <fmt/format.h>

#include <algorithm>

#include "artifact/commands.h"
#include "artifact/device_layout.h"
#include "export/forms.h"
#include "export/script_in_c.h"
#include "support/embedded.h"
#include "support/overloaded.h"

SURESHOT_EMBEDDED(project_cmake)
SURESHOT_EMBEDDED(project_model_h)
SURESHOT_EMBEDDED(project_model_cu)
SURESHOT_EMBEDDED(project_resident_weights)
SURESHOT_EMBEDDED(project_uploaded_weights)
SURESHOT_EMBEDDED(project_main_test)
SURESHOT_EMBEDDED(project_runtime_h)
SURESHOT_EMBEDDED(project_banks_h)
SURESHOT_EMBEDDED(project_block_h)
SURESHOT_EMBEDDED(project_device_cuh)
SURESHOT_EMBEDDED(project_grid_h)
SURESHOT_EMBEDDED(project_grid_cpp)
SURESHOT_EMBEDDED(project_instructions_cuh)
SURESHOT_EMBEDDED(project_memory_h)
SURESHOT_EMBEDDED(project_memory_cpp)
SURESHOT_EMBEDDED(project_races_h)
SURESHOT_EMBEDDED(project_timeline_h)
SURESHOT_EMBEDDED(project_timeline_cpp)

namespace sureshot::project {
namespace {

using artifact::Lane;
using artifact::Manifest;
using artifact::Space;

Fields tensor_fields(const Manifest& manifest) {
  Fields fields{{"POINTERS", ""}, {"ARRAYS", ""}, {"ARGUMENTS", ""}, {"VARIABLES", ""}, {"PRINTS", ""}};
  for (const Parameter& parameter : parameters_of(manifest)) {
    const auto& [variable, is_output, tensor] = parameter;
    if (parameter.elements() > 0) fields["POINTERS"] += variable + ", ";
    const char* fraction = !is_half(tensor.dtype) ? "" : tensor.dtype == DType::F16 ? ", 10" : ", 7";
    fields["ARRAYS"] += fmt::format("  const Array<{}> {}({}{});\n", c_type(tensor.dtype), variable,
                                    parameter.elements(), fraction);
    fields["VARIABLES"] += variable + ", ";
    fields["ARGUMENTS"] += variable + ".data(), ";
    if (is_output) fields["PRINTS"] += fmt::format("  {}.print({});\n", variable, c_string(tensor.name));
  }
  return fields;
}

std::string pointer_to(const artifact::Buffer& buffer, const artifact::DeviceLayout& layout) {
  const auto at = [&](const std::string& base, int64_t offset) {
    return fmt::format("at({}, {})", base, formula_in_c(buffer.shift + offset));
  };
  switch (buffer.space) {
    case Space::Input: return at(fmt::format("input{}", buffer.index), buffer.offset);
    case Space::Output: return at(fmt::format("output{}", buffer.index), buffer.offset);
    case Space::Weights: return at("weights", buffer.offset);
    default: return at("arena", layout.offset_of(buffer));
  }
}

/// A command as a call that returns a `cudaError_t`.
std::string call_for(const artifact::Command& command, const Manifest& manifest,
                     const artifact::DeviceLayout& layout) {
  const auto stream = [](Lane lane) { return lane == Lane::Launches ? "stream" : "copies"; };
  const Overloaded spell{
      [&](const artifact::Launch& launch) {
        const artifact::Kernel& kernel = manifest.kernels[launch.kernel];
        const artifact::Module& module = manifest.cuda.value().modules[kernel.entry];
        std::vector<std::string> pointers;
        for (const artifact::Buffer& buffer : kernel.buffers) pointers.push_back(pointer_to(buffer, layout));
        return fmt::format("launch({}, {}, {}, {}, stream, {})", module.name, tasks_in_c(kernel),
                           module.threads, module.shared_bytes, fmt::join(pointers, ", "));
      },
      [](const artifact::Copy& copy) {
        return fmt::format("upload({}, {}, {}, {})", copy.from, copy.through, copy.to, copy.bytes);
      },
      [&](const artifact::Record& record) {
        return fmt::format("cudaEventRecord(events[{}], {})", record.event, stream(record.lane));
      },
      [&](const artifact::Await& await) {
        if (await.lane == Lane::Host) return fmt::format("cudaEventSynchronize(events[{}])", await.event);
        return fmt::format("cudaStreamWaitEvent({}, events[{}], 0)", stream(await.lane), await.event);
      }};
  return std::visit(spell, command);
}

/// The statements of each segment. A command that is no launch goes with the launch before it.
std::vector<Lines> segment_lines(const Manifest& manifest, const artifact::Commands& commands) {
  const artifact::DeviceLayout layout(manifest);
  const auto segments = segments_of(manifest);
  std::vector<Lines> lines(segments.size());
  int segment = 0;
  for (const artifact::Command& command : commands.list) {
    if (const auto* launch = std::get_if<artifact::Launch>(&command))
      segment = manifest.kernels[launch->kernel].segment;
    lines[segment].push_back(fmt::format("TRY({});", call_for(command, manifest, layout)));
  }
  for (size_t i = 0; i < segments.size() && !manifest.symbols.empty(); ++i) {
    if (!segments[i].empty()) lines[i].insert(lines[i].begin(), "TRY(send_symbols(stream));");
    if (std::ranges::any_of(segments[i], &artifact::Kernel::sets_symbol))
      lines[i].emplace_back("if (const int failure = fetch_symbols(stream)) return failure;");
  }
  return lines;
}

/// What the forms say about a run, and about the way of its weights to the device.
Fields run_fields(const Manifest& manifest) {
  const artifact::CudaCode& code = manifest.cuda.value();
  const artifact::Commands commands = commands_of(manifest);
  const std::vector<Lines> segments = segment_lines(manifest, commands);
  const std::string calls = script_in_c(manifest, "-1", [&](int segment) { return segments[segment]; });
  if (code.uploads.empty())
    return {{"RUN", calls}, {"WEIGHTS", std::string(embedded_project_resident_weights())}, {"REMARK", ""}};

  const Fields sizes{{"PINNED_BYTES", std::to_string(pinned_bytes(code))},
                     {"EVENTS", std::to_string(commands.events)}};
  return {{"RUN", "  TRY(begin_run(stream));\n" + calls},
          {"WEIGHTS", fill_in(embedded_project_uploaded_weights(), sizes)},
          {"REMARK",
           "\n *\n * This thread feeds the run its weights, so the call lasts for most of it, and cannot be "
           "captured into a graph."}};
}

Fields code_fields(const artifact::Artifact& artifact) {
  const Manifest& manifest = artifact.manifest;
  const artifact::CudaCode& code = manifest.cuda.value();
  const artifact::DeviceLayout layout(manifest);
  Fields fields{
      {"CAPABILITY", std::to_string(manifest.target.gpu.value().capability)},
      {"ARENA_BYTES", std::to_string(layout.symbols + artifact::kSymbolBytes * std::ssize(manifest.symbols))},
      {"SYMBOLS_OFFSET", std::to_string(layout.symbols)},
      {"STATUS_OFFSET", std::to_string(layout.status)},
      {"STATUS_BYTES", std::to_string(layout.status_bytes)},
      {"KERNELS", std::string(artifact.text_of(code.prelude))},
      {"OPT_INS", ""}};
  for (const artifact::Module& module : code.modules) {
    fields["KERNELS"] += artifact.text_of(module.source);
    if (module.shared_bytes <= Gpu::kPlainSharedBytes) continue;
    fields["OPT_INS"] +=
        fmt::format("  TRY(cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {}));\n",
                    module.name, module.shared_bytes);
  }
  return fields;
}

}  // namespace

Files cuda_files(const artifact::Artifact& artifact, Fields fields) {
  fields.merge(tensor_fields(artifact.manifest));
  fields.merge(code_fields(artifact));
  fields.merge(run_fields(artifact.manifest));
  return {{"CMakeLists.txt", fill_in(embedded_project_cmake(), fields)},
          {"model.h", fill_in(embedded_project_model_h(), fields)},
          {"model.cu", fill_in(embedded_project_model_cu(), fields)},
          {"main_test.cpp", fill_in(embedded_project_main_test(), fields)},
          {"emulator/cuda_runtime_api.h", std::string(embedded_project_runtime_h())},
          {"emulator/banks.h", std::string(embedded_project_banks_h())},
          {"emulator/block.h", std::string(embedded_project_block_h())},
          {"emulator/device.cuh", std::string(embedded_project_device_cuh())},
          {"emulator/grid.h", std::string(embedded_project_grid_h())},
          {"emulator/grid.cpp", std::string(embedded_project_grid_cpp())},
          {"emulator/instructions.cuh", std::string(embedded_project_instructions_cuh())},
          {"emulator/memory.h", std::string(embedded_project_memory_h())},
          {"emulator/memory.cpp", std::string(embedded_project_memory_cpp())},
          {"emulator/races.h", std::string(embedded_project_races_h())},
          {"emulator/timeline.h", std::string(embedded_project_timeline_h())},
          {"emulator/timeline.cpp", std::string(embedded_project_timeline_cpp())}};
}

}  // namespace sureshot::project
