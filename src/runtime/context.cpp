#include "runtime/context.h"

#include "support/arithmetic.h"

namespace sureshot::runtime {
namespace {

/// Prefetchers stop at the end of a page, so threads with pages of their own share no lines.
constexpr int64_t kScratchAlignment = 4096;

int64_t scratch_stride(const artifact::Manifest& manifest) {
  return checked_mul(ceil_div(manifest.scratch_bytes_per_thread, kScratchAlignment), kScratchAlignment);
}

size_t count_buffers(const artifact::Manifest& manifest) {
  size_t count = 0;
  for (const artifact::Kernel& kernel : manifest.kernels) count += kernel.buffers.size();
  return count;
}

}  // namespace

Context::Context(const artifact::Artifact& artifact, const Pages& code, int threads)
    : inputs_(artifact.manifest.inputs.size()), outputs_(artifact.manifest.outputs.size()) {
  const artifact::Manifest& manifest = artifact.manifest;
  const int64_t stride = scratch_stride(manifest);
  const int64_t scratch_bytes = checked_mul(stride, threads);
  memory_ = Pages(checked_add(scratch_bytes, manifest.arena_bytes));

  pointers_.reserve(count_buffers(manifest));  // launches and patches point into it
  for (const artifact::Kernel& kernel : manifest.kernels) {
    launches_.push_back({.kernel = reinterpret_cast<sureshot_kernel*>(code.data() + kernel.entry),
                         .buffers = pointers_.data() + pointers_.size(),
                         .tasks = kernel.tasks,
                         .step = kernel.step});
    for (const artifact::Buffer& buffer : kernel.buffers) {
      add_buffer(buffer, memory_.data() + scratch_bytes, artifact.weights.data());
    }
  }
  program_ = {.launches = launches_.data(),
              .launch_count = std::ssize(launches_),
              .scratch = reinterpret_cast<char*>(memory_.data()),
              .scratch_stride = static_cast<size_t>(stride)};
}

void Context::add_buffer(const artifact::Buffer& buffer, std::byte* arena, const std::byte* weights) {
  using enum artifact::Space;
  void*& pointer = pointers_.emplace_back();
  switch (buffer.space) {
    case Input: patches_.push_back({&pointer, &inputs_[buffer.index], buffer.offset}); break;
    case Output: patches_.push_back({&pointer, &outputs_[buffer.index], buffer.offset}); break;
    case Arena: pointer = arena + buffer.offset; break;
    case Weights: pointer = const_cast<std::byte*>(weights) + buffer.offset; break;
  }
}

int64_t Context::run(sureshot_pool* pool, int64_t* nanoseconds) {
  for (const Patch& patch : patches_) *patch.pointer = static_cast<std::byte*>(*patch.base) + patch.offset;
  return sureshot_run_steps(&program_, pool, nanoseconds);
}

IdleContexts::~IdleContexts() {
  for (std::atomic<Context*>& slot : slots_) delete slot.load();
}

// Both search from the front, so a lone caller keeps meeting the context that is warm in its cache.
std::unique_ptr<Context> IdleContexts::take() {
  for (std::atomic<Context*>& slot : slots_) {
    if (Context* context = slot.exchange(nullptr)) return std::unique_ptr<Context>(context);
  }
  return nullptr;
}

void IdleContexts::put(std::unique_ptr<Context> context) {
  for (std::atomic<Context*>& slot : slots_) {
    context.reset(slot.exchange(context.release()));  // whatever was there moves down one
    if (!context) return;
  }
}

}  // namespace sureshot::runtime
