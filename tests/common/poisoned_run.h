#pragma once

#include <gtest/gtest.h>

#include <ranges>

#include "artifact/read.h"
#include "driver/write_artifact.h"
#include "support/runs.h"
#include "support/temporary_folder.h"
#include "tests/common/guarded_run.h"
#include "tests/common/pickers.h"

namespace sureshot::test {

/// All but the storages that earlier steps have written and that this one or a later one uses.
inline void poison_the_dead(std::span<std::byte> arena, const Pipeline& pipeline, const StoragePlan& plan,
                            int64_t step) {
  std::set<int> written;
  std::set<int> needed;
  for (const Launch& launch : pipeline.launches) {
    (launch.step < step ? written : needed).insert(launch.output.storage);
    for (const Location& input : launch.inputs) {
      if (launch.step >= step) needed.insert(input.storage);
    }
  }
  std::vector<std::byte> kept(arena.size(), kPoison);
  for (const auto& [storage, offset] : plan.storages) {
    if (written.contains(storage) && needed.contains(storage))
      std::copy_n(arena.begin() + offset, pipeline.storages[storage].bytes.value(), kept.begin() + offset);
  }
  std::ranges::copy(kept, arena.begin());
}

/// The kernels of a step and the tasks of a kernel run backwards, as threads may have it.
inline std::vector<Bytes> run_poisoned(const Prepared& prepared, const std::vector<Bytes>& inputs,
                                       Random& random, const CompileJob& job = {host_target()}) {
  RandomPicker picker(random);
  const Variant variant = build_variant(prepared, job.target, job, picker);
  const Assembly assembly = assemble(prepared, std::span(&variant, 1), job);
  const TemporaryFolder folder;
  write_artifact(folder / "model.sshot", assembly);
  const artifact::Artifact artifact = artifact::read_artifact(folder / "model.sshot");
  const artifact::Manifest& manifest = artifact.manifest;

  const runtime::Pages executable = runtime::Pages::executable(artifact.code.span());
  const GuardedBuffer arena(std::vector(manifest.arena_bytes, kPoison), true);
  const GuardedBuffer scratch(std::vector(manifest.scratch_bytes_per_thread, kPoison), true);
  std::vector<std::vector<std::byte>> outputs;
  for (const artifact::Tensor& tensor : manifest.outputs) outputs.emplace_back(byte_size(tensor), kPoison);
  const auto address = [&](const artifact::Buffer& buffer) {
    const std::byte* base = buffer.space == artifact::Space::Input    ? inputs[buffer.index].data()
                            : buffer.space == artifact::Space::Output ? outputs[buffer.index].data()
                            : buffer.space == artifact::Space::Arena  ? arena.bytes().data()
                                                                      : artifact.weights.data();
    return const_cast<std::byte*>(base + buffer.offset);
  };

  int32_t status = 0;
  for (const auto step : runs_of(std::span(manifest.kernels), &artifact::Kernel::step)) {
    poison_the_dead(arena.bytes(), prepared.pipeline, assembly.arena, step.front().step);
    for (const artifact::Kernel& kernel : std::views::reverse(step)) {
      std::vector<void*> pointers;
      std::ranges::transform(kernel.buffers, std::back_inserter(pointers), address);
      for (int64_t task = kernel.tasks.value() - 1; task >= 0; --task) {
        std::ranges::fill(scratch.bytes(), kPoison);
        reinterpret_cast<sureshot_kernel*>(executable.data() + kernel.entry)(
            pointers.data(), nullptr, task, task + 1, scratch.bytes().data(), &status);
      }
    }
  }
  EXPECT_TRUE(status == 0 && arena.is_intact() && scratch.is_intact());
  return {outputs.begin(), outputs.end()};
}

}  // namespace sureshot::test
