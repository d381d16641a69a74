#include <fmt/format.h>

#include <new>

#include "runtime/core/steps.h"
#include "runtime/engine.h"
#include "runtime/pages.h"
#include "support/arithmetic.h"

namespace sureshot::runtime {
namespace {

/// Prefetchers stop at the end of a page, so threads with pages of their own share no lines.
constexpr int64_t kScratchAlignment = 4096;

[[noreturn]] void refuse_gpu() {
  refuse(
      "this model was compiled for a CPU, so its tensors cannot lie on a GPU; compile it with --target cuda");
}

int64_t scratch_stride(const artifact::Manifest& manifest) {
  return checked_mul(ceil_div(manifest.scratch_bytes_per_thread, kScratchAlignment), kScratchAlignment);
}

int64_t largest_that_may_be_empty(const std::vector<artifact::Tensor>& tensors) {
  int64_t bytes = 0;
  for (const artifact::Tensor& tensor : tensors) {
    if (element_count(tensor.shape).range().min == 0) bytes = std::max(bytes, byte_size(tensor));
  }
  return bytes;
}

size_t count_buffers(const artifact::Manifest& manifest) {
  size_t count = 0;
  for (const artifact::Kernel& kernel : manifest.kernels) count += kernel.buffers.size();
  return count;
}

/// The arena, each thread's scratch, and the launches with their pointers resolved.
class CpuContext : public Context {
 public:
  CpuContext(const artifact::Artifact& artifact, const Pages& code, sureshot_pool* pool, int threads,
             int64_t target)
      : Context(artifact.manifest),
        manifest_(artifact.manifest),
        phases_(segments_of(manifest_)),
        target_(target),
        pool_(pool) {
    const artifact::Manifest& manifest = artifact.manifest;
    const int64_t stride = scratch_stride(manifest);
    const int64_t scratch_bytes = checked_mul(stride, threads);
    memory_ = Pages(checked_add(scratch_bytes, manifest.arena_bytes));

    blank_ = Pages(largest_that_may_be_empty(manifest.inputs));
    pointers_.reserve(count_buffers(manifest));  // launches and patches point into it
    for (const artifact::Kernel& kernel : manifest.kernels) {
      launches_.push_back({.kernel = reinterpret_cast<sureshot_kernel*>(code.data() + kernel.entry),
                           .buffers = pointers_.data() + pointers_.size(),
                           .tasks = kernel.target == target ? kernel.tasks.most() : 0,
                           .step = kernel.step});
      for (const artifact::Buffer& buffer : kernel.buffers) {
        add_buffer(buffer, memory_.data() + scratch_bytes, artifact.weights.data());
      }
    }
    program_ = {.symbols = sizes().symbols().data(),
                .scratch = reinterpret_cast<char*>(memory_.data()),
                .scratch_stride = static_cast<size_t>(stride)};
  }

  int64_t run(int64_t* nanoseconds) override {
    if (has_tensors_on_gpu()) refuse_gpu();
    for (size_t i = 0; i < inputs().size() && blank_.data() != nullptr; ++i) {
      if (sizes().inputs()[i].bytes == 0) inputs()[i].data = blank_.data();
    }
    for (const Patch& patch : patches_) *patch.pointer = static_cast<std::byte*>(*patch.base) + patch.offset;
    for (const std::span<const artifact::Kernel> phase : phases_) {
      const int64_t first = phase.data() - manifest_.kernels.data();
      program_.launches = &launches_[first];
      program_.launch_count = std::ssize(phase);
      for (size_t i = 0; i < phase.size() && !manifest_.symbols.empty(); ++i) {
        if (phase[i].target == target_) program_.launches[i].tasks = phase[i].tasks_at(sizes().symbols());
      }
      const int64_t failed =
          sureshot_run_steps(&program_, pool_, nanoseconds == nullptr ? nullptr : nanoseconds + first);
      if (failed >= 0) return first + failed;
    }
    sizes().settle();
    return -1;
  }

 private:
  /// A kernel's pointer into a buffer of the caller's, which moves from run to run.
  struct Patch {
    void** pointer;
    void* const* base;
    int64_t offset;
  };

  void add_buffer(const artifact::Buffer& buffer, std::byte* arena, const std::byte* weights) {
    using enum artifact::Space;
    void*& pointer = pointers_.emplace_back();
    switch (buffer.space) {
      case Input: patches_.push_back({&pointer, &inputs()[buffer.index].data, buffer.offset}); break;
      case Output: patches_.push_back({&pointer, &outputs()[buffer.index].data, buffer.offset}); break;
      case Weights: pointer = const_cast<std::byte*>(weights) + buffer.offset; break;
      case Symbols: pointer = std::as_writable_bytes(sizes().symbols()).data() + buffer.offset; break;
      default: pointer = arena + buffer.offset;
    }
  }

  const artifact::Manifest& manifest_;
  std::vector<std::span<const artifact::Kernel>> phases_;
  int64_t target_;
  sureshot_pool* pool_;
  Pages memory_;
  Pages blank_;  // stands in for an empty input, of which a failing lookup still reads the first row
  std::vector<void*> pointers_;  // of all launches, end to end
  std::vector<Patch> patches_;
  std::vector<sureshot_launch> launches_;
  sureshot_program program_{};
};

class CpuEngine : public Engine {
 public:
  CpuEngine(const artifact::Artifact& artifact, int threads)
      : artifact_(artifact),
        threads_(threads),
        target_(best_target(artifact.manifest)),
        code_(Pages::executable(artifact.code.span())),
        pool_(sureshot_pool_create(threads), sureshot_pool_destroy) {
    if (!pool_) throw std::bad_alloc();
  }

  std::unique_ptr<Context> make_context() const override {
    return std::make_unique<CpuContext>(artifact_, code_, pool_.get(), threads_, target_);
  }
  const artifact::Manifest& manifest() const override { return artifact_.manifest; }
  TensorPool& gpu_memory() const override { refuse_gpu(); }

 private:
  const artifact::Artifact& artifact_;
  int threads_;
  int64_t target_;
  Pages code_;
  std::unique_ptr<sureshot_pool, decltype(&sureshot_pool_destroy)> pool_;
};

}  // namespace

std::unique_ptr<Engine> cpu_engine(const artifact::Artifact& artifact, int threads) {
  const Target& target = artifact.manifest.target;
  const std::vector<std::string> missing = missing_on_host(target);
  if (!missing.empty() && best_target(artifact.manifest) == 0) {
    refuse("the model was compiled for {}, and this CPU lacks {}; compile it with --target host", target.name,
           fmt::join(missing, ", "));
  }
  return std::make_unique<CpuEngine>(artifact, threads);
}

}  // namespace sureshot::runtime
