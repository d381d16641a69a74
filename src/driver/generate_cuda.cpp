#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/source.h"
#include "driver/generate.h"
#include "driver/pack_launches.h"
#include "loop/overlap.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/text.h"

namespace sureshot {
namespace {

namespace backend = codegen::cuda;

struct Built {
  std::string name;
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  std::string source;
  backend::Binary binary;
};

std::string heading(const Choice& choice) {
  std::string text = "\n// " + choice.name + ", for the nodes\n";
  for (const std::string& node : choice.nodes) text += "//   " + for_comment(node) + "\n";
  return text + "// " + to_string(choice.schedule()) + "\n";
}

/// An open number of blocks is for the run to check.
bool can_launch(const loop::Function& function, const Gpu& gpu) {
  return (function.tasks.is_open() || function.tasks.most() <= Gpu::kMostBlocks) &&
         function.threads <= Gpu::kMostThreads && function.scratch_bytes <= gpu.shared_bytes_per_block;
}

/// It then counts as spilling, which takes no compile to learn.
bool has_local_memory(const loop::Function& function) {
  return std::ranges::count(function.buffers, loop::Buffer::Place::Local, &loop::Buffer::place) > 0;
}

Built build(Choice& choice, const Gpu& gpu, const BinaryCache& binaries, bool overlaps) {
  constexpr size_t kMostCompiles = 12;
  constexpr size_t kMostPicks = 2 * kMostCompiles;  // they may come in pairs, with skewed tiles and without
  const auto take = [&](size_t rank) {
    choice.take(rank);
    if (overlaps) loop::overlap_with_previous(choice.lowered.function, gpu.l2_bytes);
  };
  std::optional<Built> best;
  size_t best_rank = 0;
  for (size_t rank = 0, compiles = 0; rank < choice.ranked.size() && compiles < kMostCompiles; ++rank) {
    take(rank);
    const loop::Function& function = choice.lowered.function;
    if (best && rank >= kMostPicks) break;
    if (!can_launch(function, gpu) || (best && has_local_memory(function))) continue;
    Built built{choice.name, function.threads, function.scratch_bytes,
                heading(choice) + backend::source_of(function, choice.name)};
    built.binary = binaries.compile(built.source, gpu.capability, backend::needs_headers(function));
    ++compiles;
    if (built.binary.spilled_bytes == 0) return built;
    if (best && best->binary.spilled_bytes <= built.binary.spilled_bytes) continue;
    best = std::move(built);
    best_rank = rank;
  }
  if (!best) refuse("no schedule of the kernel {} is within the GPU's launch limits", choice.name);
  take(best_rank);
  return *best;
}

Built build(const LaunchGroup& group, const std::string& name, const Selection& selection, const Gpu& gpu,
            const BinaryCache& binaries) {
  std::string source = "\n// " + name + ", which starts these at once:";
  for (const size_t launch : group.launches) source += "\n//   " + selection.choice_of(launch).name;
  source += "\n" + source_of(group.pack, name);
  const bool with_headers = std::ranges::any_of(
      group.pack.parts, [](const loop::Function* part) { return backend::needs_headers(*part); });
  return {name, group.pack.threads, group.pack.shared_bytes(), source,
          binaries.compile(source, gpu.capability, with_headers)};
}

/// The modules that are launched, in order of first use.
class Modules {
 public:
  Modules(Code& code, int64_t nvrtc_version) : code_(code), cuda_(code.cuda.emplace()) {
    cuda_.nvrtc_version = nvrtc_version;
    cuda_.prelude = append(sources);
  }

  void dispatch(const Built& built, const Dim& blocks, std::vector<size_t> launches) {
    const auto [entry, is_new] = numbers_.emplace(&built, numbers_.size());
    code_.dispatches.push_back({built.name, entry->second, blocks, std::move(launches)});
    if (!is_new) return;
    const backend::Binary& binary = built.binary;
    cuda_.modules.push_back({built.name, built.threads, built.shared_bytes, binary.registers,
                             binary.spilled_bytes, append(binary.cubin), append(binary.ptx),
                             append(built.source)});
    sources += built.source;
    ptx += binary.ptx;
  }

  std::string sources{backend::prelude()};
  std::string ptx;

 private:
  artifact::Slice append(std::string_view text) {
    const artifact::Slice slice{std::ssize(code_.bytes), std::ssize(text)};
    std::ranges::copy(std::as_bytes(std::span(text)), std::back_inserter(code_.bytes));
    return slice;
  }

  Code& code_;
  artifact::CudaCode& cuda_;
  std::map<const Built*, int64_t> numbers_;
};

}  // namespace

Code generate_for_cuda(const Pipeline& pipeline, Selection& selection, const Gpu& gpu, const Dump& dump,
                       const BinaryCache& binaries, bool overlaps) {
  Code code;
  Modules modules(code, binaries.nvrtc_for(gpu.capability).version());
  code.cuda->overlaps = overlaps;
  std::vector<Built> kernels(selection.choices.size());
  parallel_for(kernels.size(),
               [&](size_t i) { kernels[i] = build(selection.choices[i], gpu, binaries, overlaps); });

  dump.write("loops.txt", [&] {
    std::string text;
    for (const Choice& choice : selection.choices)
      text += listing(choice.name, to_string(choice.schedule()), to_string(choice.lowered.function));
    return text;
  });

  const std::vector<LaunchGroup> groups = pack_launches(pipeline, selection, gpu);
  std::map<std::vector<const loop::Function*>, size_t> numbers;
  std::vector<const LaunchGroup*> distinct;
  for (const LaunchGroup& group : groups) {
    if (group.launches.size() > 1 && numbers.emplace(group.pack.parts, numbers.size()).second)
      distinct.push_back(&group);
  }
  std::vector<Built> packs(distinct.size());
  parallel_for(packs.size(), [&](size_t i) {
    packs[i] = build(*distinct[i], fmt::format("pack_{}", i), selection, gpu, binaries);
  });

  for (const LaunchGroup& group : groups) {
    const Built* pack = group.launches.size() > 1 ? &packs[numbers.at(group.pack.parts)] : nullptr;
    if (pack != nullptr && pack->binary.spilled_bytes == 0) {
      modules.dispatch(*pack, group.pack.blocks(), group.launches);
      continue;
    }
    for (const size_t launch : group.launches)
      modules.dispatch(kernels[selection.choice_of_launch[launch]],
                       selection.choice_of(launch).lowered.function.tasks, {launch});
  }
  dump.write("kernels.cu", [&] { return modules.sources; });
  dump.write("kernels.ptx", [&] { return modules.ptx; });
  return code;
}

}  // namespace sureshot
