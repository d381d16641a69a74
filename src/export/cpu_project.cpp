// A project that depends on libc and pthreads alone. Its forms are in cpu/.

#include <fmt/format.h>

#include <algorithm>

#include "artifact/pace.h"
#include "export/forms.h"
#include "export/object_file.h"
#include "export/script_in_c.h"
#include "support/arithmetic.h"
#include "support/embedded.h"
#include "support/text.h"
#include "target/extensions.h"

SURESHOT_EMBEDDED(cpu_cmake)
SURESHOT_EMBEDDED(cpu_model_h)
SURESHOT_EMBEDDED(cpu_model_c)
SURESHOT_EMBEDDED(cpu_extensions_h)
SURESHOT_EMBEDDED(cpu_main_test)
SURESHOT_EMBEDDED(core_cpu_count_c)
SURESHOT_EMBEDDED(core_cpu_count_h)
SURESHOT_EMBEDDED(core_linkage_h)
SURESHOT_EMBEDDED(core_machine_h)
SURESHOT_EMBEDDED(core_pool_c)
SURESHOT_EMBEDDED(core_pool_h)
SURESHOT_EMBEDDED(core_steps_c)
SURESHOT_EMBEDDED(core_steps_h)

namespace sureshot::project {
namespace {

using artifact::Manifest;
using artifact::Space;

Fields tensor_fields(const Manifest& manifest) {
  Fields fields{{"ARRAYS", ""}, {"PRINTS", ""}};
  std::vector<std::string> variables;
  for (const Parameter& parameter : parameters_of(manifest)) {
    const auto& [variable, is_output, tensor] = parameter;
    const DType type = tensor.dtype;
    variables.push_back(variable);
    fields["ARRAYS"] +=
        fmt::format("  ARRAY({}, {}, {}, {});\n", c_type(type), variable, parameter.elements(),
                    type == DType::F16 ? "0x3c00"
                    : is_half(type)    ? "0x3f80"
                                       : "1");
    if (!is_output) continue;
    const char* reader = type == DType::F16 ? "from_float16" : is_half(type) ? "from_bfloat16" : "(double)";
    fields["PRINTS"] += fmt::format("  PRINT({}, {}, {}, {});\n", c_string(tensor.name), variable,
                                    parameter.elements(), reader);
  }
  fields["ARGUMENTS"] = fmt::format("{}", fmt::join(variables, ", "));
  fields["BASES"] = fmt::format("(char*){}", fmt::join(variables, ", (char*)"));
  return fields;
}

std::string base_of(const artifact::Buffer& buffer, const Manifest& manifest) {
  if (buffer.space == Space::Weights) return "WEIGHTS";
  if (buffer.space == Space::Arena) return "ARENA";
  if (buffer.space == Space::Symbols) return "SYMBOLS";
  return fmt::format("TENSORS + {}",
                     buffer.index + (buffer.space == Space::Output ? manifest.inputs.size() : 0));
}

/// The tables hold all that is the same in every run, and these lines set the rest.
Lines run_segment(const Manifest& manifest, int segment) {
  Lines lines;
  size_t pointer = 0;
  for (size_t i = 0; i < manifest.kernels.size(); pointer += manifest.kernels[i++].buffers.size()) {
    const artifact::Kernel& kernel = manifest.kernels[i];
    if (kernel.segment != segment) continue;
    if (kernel.when || !kernel.tasks.is_constant())
      lines.push_back(fmt::format("set_tasks({}, {});", i, tasks_in_c(kernel)));
    for (size_t j = 0; j < kernel.buffers.size(); ++j) {
      if (const Dim& shift = kernel.buffers[j].shift; shift != 0)
        lines.push_back(fmt::format("point({}, bases, {});", pointer + j, formula_in_c(shift)));
    }
  }
  const auto kernels = std::ranges::equal_range(manifest.kernels, segment, {}, &artifact::Kernel::segment);
  if (!kernels.empty()) {
    lines.push_back(fmt::format("if (!run_launches({}, {})) return ERANGE;",
                                kernels.begin() - manifest.kernels.begin(), kernels.size()));
  }
  return lines;
}

Fields launch_fields(const Manifest& manifest) {
  constexpr int64_t kPage = 4096;
  std::string launches;
  std::string pointers;
  size_t first = 0;
  for (const artifact::Kernel& kernel : manifest.kernels) {
    const auto [amount, pace] = artifact::work_of(kernel);
    launches += fmt::format("    {{{}, {}, {}, {}, {}, {}, {}}},  // {}\n", kernel.target, kernel.entry,
                            first, kernel.tasks.most(), kernel.step, kernel.symbol_offset,
                            pace.nanoseconds_for(amount.most()), kernel.name);
    pointers += "   ";
    for (const artifact::Buffer& buffer : kernel.buffers)
      pointers += fmt::format(" {{{}, {}}},", base_of(buffer, manifest), buffer.offset);
    pointers += "\n";
    first += kernel.buffers.size();
  }
  return {
      {"LAUNCHES", launches},
      {"POINTERS", pointers},
      {"RUN", script_in_c(manifest, "ERANGE", [&](int segment) { return run_segment(manifest, segment); })},
      {"ARENA_BYTES", std::to_string(manifest.arena_bytes)},
      {"SCRATCH_BYTES", std::to_string(round_up(manifest.scratch_bytes_per_thread, kPage))}};
}

/// Of a level, it asks for the features that both GCC and Clang can; no CPU has these without the rest.
std::string test_for(const Target& target) {
  std::vector<std::string> tests;
  for (const char* feature :
       {"sse4.2", "popcnt", "avx2", "fma", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl"}) {
    if (has_feature(target, feature)) tests.push_back(fmt::format("__builtin_cpu_supports(\"{}\")", feature));
  }
  for (const std::string& feature : target.features) {
    if (is_extension(feature)) tests.push_back(fmt::format("has_{}()", feature));
  }
  return tests.empty() ? "true" : fmt::format("{}", fmt::join(tests, " &&\n      "));
}

Fields target_fields(const Manifest& manifest) {
  std::string choices;
  for (size_t i = manifest.better_targets.size() + 1; i-- > 0;) {
    const Target& target = i == 0 ? manifest.target : manifest.better_targets[i - 1];
    choices +=
        fmt::format("  if ({})\n    return {};  /* {} */\n", test_for(target), i, for_comment(target.name));
  }
  const bool is_x86 = manifest.target.architecture == Architecture::X86_64;
  return {{"TARGETS", for_comment(describe_targets(manifest))},
          {"ARCHITECTURE", is_x86 ? "__x86_64__" : "__aarch64__"},
          {"TARGET_CHOICES", choices}};
}

}  // namespace

Files cpu_files(const artifact::Artifact& artifact, Fields fields) {
  const Manifest& manifest = artifact.manifest;
  fields.merge(tensor_fields(manifest));
  fields.merge(launch_fields(manifest));
  fields.merge(target_fields(manifest));
  return {{"kernels.o",
           object_file(artifact.code.span(), manifest.target.architecture, fields["PREFIX"] + "model_code")},
          {"CMakeLists.txt", fill_in(embedded_cpu_cmake(), fields)},
          {"model.h", fill_in(embedded_cpu_model_h(), fields)},
          {"model.c", fill_in(embedded_cpu_model_c(), fields)},
          {"main_test.c", fill_in(embedded_cpu_main_test(), fields)},
          {"core/cpu_count.c", std::string(embedded_core_cpu_count_c())},
          {"core/cpu_count.h", std::string(embedded_core_cpu_count_h())},
          {"core/extensions.h", std::string(embedded_cpu_extensions_h())},
          {"core/linkage.h", std::string(embedded_core_linkage_h())},
          {"core/machine.h", std::string(embedded_core_machine_h())},
          {"core/pool.c", std::string(embedded_core_pool_c())},
          {"core/pool.h", std::string(embedded_core_pool_h())},
          {"core/steps.c", std::string(embedded_core_steps_c())},
          {"core/steps.h", std::string(embedded_core_steps_h())}};
}

}  // namespace sureshot::project
