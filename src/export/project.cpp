#include "export/project.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "artifact/checksum.h"
#include "artifact/commands.h"
#include "artifact/device_layout.h"
#include "support/atomic_file.h"
#include "support/embedded.h"
#include "support/error.h"
#include "support/overloaded.h"
#include "support/text.h"

SURESHOT_EMBEDDED(project_cmake)
SURESHOT_EMBEDDED(project_model_h)
SURESHOT_EMBEDDED(project_model_cu)
SURESHOT_EMBEDDED(project_resident_weights)
SURESHOT_EMBEDDED(project_uploaded_weights)
SURESHOT_EMBEDDED(project_main_test)
SURESHOT_EMBEDDED(project_runtime_h)
SURESHOT_EMBEDDED(project_block_h)
SURESHOT_EMBEDDED(project_device_cuh)
SURESHOT_EMBEDDED(project_grid_h)
SURESHOT_EMBEDDED(project_grid_cpp)
SURESHOT_EMBEDDED(project_memory_h)
SURESHOT_EMBEDDED(project_memory_cpp)
SURESHOT_EMBEDDED(project_races_h)
SURESHOT_EMBEDDED(project_timeline_h)
SURESHOT_EMBEDDED(project_timeline_cpp)

namespace sureshot::project {
namespace {

namespace fs = std::filesystem;
using artifact::Lane;
using artifact::Manifest;
using artifact::Space;
using Fields = std::map<std::string, std::string, std::less<>>;

constexpr std::string_view kWeightsPrefix = "weights-";

/// Replaces each `@KEY@`. What is put in is not read again, so a name in it stays text.
std::string fill_in(std::string_view form, const Fields& fields) {
  std::string text;
  for (size_t open = 0; (open = form.find('@')) != std::string_view::npos;) {
    const size_t close = form.find('@', open + 1);
    text += form.substr(0, open);
    text += fields.at(std::string(form.substr(open + 1, close - open - 1)));
    form.remove_prefix(close + 1);
  }
  return text += form;
}

std::string c_type(DType type) {
  if (type == DType::Bool) return "bool";
  if (is_half(type)) return "uint16_t";
  if (is_float(type)) return type == DType::F32 ? "float" : "double";
  return fmt::format("{}_t", name_of(type));
}

/// A C string that prints as the name does in a message.
std::string c_string(const std::string& name) {
  std::string text;
  for (const unsigned char byte : printable(name)) {
    const bool is_plain = byte < 0x7f && byte != '"' && byte != '\\' && byte != '?';
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return '"' + text + '"';
}

/// What the forms say about the inputs and outputs.
Fields tensor_fields(const Manifest& manifest) {
  Fields fields{{"TENSORS", ""}, {"PARAMETERS", ""}, {"POINTERS", ""},
                {"ARRAYS", ""},  {"ARGUMENTS", ""},  {"PRINTS", ""}};
  const auto add = [&](std::string_view role, const std::vector<artifact::Tensor>& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const auto& [name, dtype, shape] = tensors[i];
      const std::string variable = fmt::format("{}{}", role, i);
      fields["TENSORS"] += fmt::format(" *   {}: {} {}\n", variable, for_comment(name),
                                       describe_type(name_of(dtype), values_of(shape)));
      fields["PARAMETERS"] +=
          fmt::format("{}{}* {}, ", role == "input" ? "const " : "", c_type(dtype), variable);
      if (byte_size(tensors[i]) > 0) fields["POINTERS"] += fmt::format("{}, ", variable);
      fields["ARRAYS"] += fmt::format("  const Array<{}> {}({}{});\n", c_type(dtype), variable,
                                      byte_size(tensors[i]) / size_of(dtype),
                                      !is_half(dtype)       ? ""
                                      : dtype == DType::F16 ? ", 10"
                                                            : ", 7");
      fields["ARGUMENTS"] += variable + ".data(), ";
      if (role == "output") fields["PRINTS"] += fmt::format("  {}.print({});\n", variable, c_string(name));
    }
  };
  add("input", manifest.inputs);
  add("output", manifest.outputs);
  return fields;
}

std::string pointer_to(const artifact::Buffer& buffer, const artifact::DeviceLayout& layout) {
  switch (buffer.space) {
    case Space::Input: return fmt::format("at(input{}, {})", buffer.index, buffer.offset);
    case Space::Output: return fmt::format("at(output{}, {})", buffer.index, buffer.offset);
    case Space::Weights: return fmt::format("at(weights, {})", buffer.offset);
    default: return fmt::format("at(arena, {})", layout.offset_of(buffer));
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
        return fmt::format("launch({}, {}, {}, {}, stream, {})", module.name, kernel.tasks.value(),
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

/// What the forms say about a run, and about the way of its weights to the device.
Fields run_fields(const Manifest& manifest) {
  const artifact::CudaCode& code = manifest.cuda.value();
  const artifact::DeviceLayout layout(manifest);
  const artifact::Commands commands = commands_of(manifest);
  std::string calls;
  for (const artifact::Command& command : commands.list)
    calls += fmt::format("  TRY({});\n", call_for(command, manifest, layout));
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
  Fields fields{{"CAPABILITY", std::to_string(manifest.target.gpu.value().capability)},
                {"WEIGHTS_FILE", fmt::format("{}{:016x}.bin", kWeightsPrefix,
                                             artifact::checksum_of(artifact.weights.span()))},
                {"WEIGHTS_BYTES", std::to_string(manifest.weights_bytes)},
                {"ARENA_BYTES", std::to_string(layout.arena_end)},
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

bool is_earlier_export(const fs::path& folder) {
  std::string first_line;
  std::getline(std::ifstream(folder / "model.h"), first_line);
  return !first_line.empty() && embedded_project_model_h().starts_with(first_line + "\n");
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
  Fields fields = tensor_fields(artifact.manifest);
  fields.merge(code_fields(artifact));
  fields.merge(run_fields(artifact.manifest));
  fields["PREFIX"] = options.name.empty() || options.name.ends_with('_') ? options.name : options.name + "_";

  const fs::path constants = options.folder / "Constant";
  make_folder(constants);
  make_folder(options.folder / "emulator");
  write_file(constants / fields["WEIGHTS_FILE"], artifact.weights.span());

  const std::map<std::string, std::string> files{
      {"CMakeLists.txt", fill_in(embedded_project_cmake(), fields)},
      {"model.h", fill_in(embedded_project_model_h(), fields)},
      {"model.cu", fill_in(embedded_project_model_cu(), fields)},
      {"main_test.cpp", fill_in(embedded_project_main_test(), fields)},
      {"emulator/cuda_runtime_api.h", std::string(embedded_project_runtime_h())},
      {"emulator/block.h", std::string(embedded_project_block_h())},
      {"emulator/device.cuh", std::string(embedded_project_device_cuh())},
      {"emulator/grid.h", std::string(embedded_project_grid_h())},
      {"emulator/grid.cpp", std::string(embedded_project_grid_cpp())},
      {"emulator/memory.h", std::string(embedded_project_memory_h())},
      {"emulator/memory.cpp", std::string(embedded_project_memory_cpp())},
      {"emulator/races.h", std::string(embedded_project_races_h())},
      {"emulator/timeline.h", std::string(embedded_project_timeline_h())},
      {"emulator/timeline.cpp", std::string(embedded_project_timeline_cpp())}};
  for (const auto& [name, text] : files) write_file(options.folder / name, std::as_bytes(std::span(text)));

  // Those of an earlier export.
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(constants), {})) {
    const std::string name = path.filename();
    if (name.starts_with(kWeightsPrefix) && name.size() == fields["WEIGHTS_FILE"].size() &&
        name != fields["WEIGHTS_FILE"])
      fs::remove(path);
  }
}

}  // namespace sureshot::project
