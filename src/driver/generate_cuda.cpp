#include <fmt/format.h>

#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/source.h"
#include "driver/generate.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/text.h"

namespace sureshot {
namespace {

namespace backend = codegen::cuda;

struct Built {
  std::string source;
  backend::Binary binary;
};

std::string heading(const Choice& choice) {
  std::string text = "\n// " + choice.name + ", for the nodes\n";
  for (const std::string& node : choice.nodes) text += "//   " + for_comment(node) + "\n";
  return text + "// " + to_string(choice.schedule()) + "\n";
}

bool can_launch(const loop::Function& function, const Gpu& gpu) {
  return function.tasks <= Gpu::kMostBlocks && function.threads <= Gpu::kMostThreads &&
         function.scratch_bytes <= gpu.shared_bytes_per_block;
}

Built build(Choice& choice, const Gpu& gpu) {
  constexpr size_t kMostCompiles = 12;
  std::optional<Built> best;
  size_t best_rank = 0;
  for (size_t rank = 0, compiles = 0; rank < choice.ranked.size() && compiles < kMostCompiles; ++rank) {
    choice.take(rank);
    const loop::Function& function = choice.lowered.function;
    if (!can_launch(function, gpu)) continue;
    Built built{heading(choice) + backend::source_of(function, choice.name)};
    built.binary = backend::compile(built.source, gpu.capability, backend::needs_headers(function));
    ++compiles;
    if (built.binary.spilled_bytes == 0) return built;
    if (best && best->binary.spilled_bytes <= built.binary.spilled_bytes) continue;
    best = std::move(built);
    best_rank = rank;
  }
  if (!best) refuse("no schedule of the kernel {} is within the GPU's launch limits", choice.name);
  choice.take(best_rank);
  return *best;
}

}  // namespace

Code generate_for_cuda(Selection& selection, const Gpu& gpu, const Dump& dump) {
  artifact::CudaCode cuda{.nvrtc_version = backend::nvrtc_version()};
  std::vector<Built> built(selection.choices.size());
  parallel_for(built.size(), [&](size_t i) { built[i] = build(selection.choices[i], gpu); });

  Code code;
  const auto append = [&](std::string_view text) {
    const artifact::Slice slice{std::ssize(code.bytes), std::ssize(text)};
    std::ranges::copy(std::as_bytes(std::span(text)), std::back_inserter(code.bytes));
    return slice;
  };
  std::string sources(backend::prelude());
  std::string ptx;
  cuda.prelude = append(sources);
  for (size_t i = 0; i < built.size(); ++i) {
    const auto& [source, binary] = built[i];
    const loop::Function& function = selection.choices[i].lowered.function;
    code.entries.push_back(static_cast<int64_t>(i));
    cuda.modules.push_back({selection.choices[i].name, function.threads, function.scratch_bytes,
                            binary.registers, binary.spilled_bytes, append(binary.cubin), append(binary.ptx),
                            append(source)});
    sources += source;
    ptx += binary.ptx;
  }
  code.cuda = std::move(cuda);
  dump.write("09-kernels.cu", [&] { return sources; });
  dump.write("10-kernels.ptx", [&] { return ptx; });
  return code;
}

}  // namespace sureshot
