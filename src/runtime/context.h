#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "artifact/read.h"
#include "runtime/core/steps.h"
#include "runtime/pages.h"

namespace sureshot::runtime {

/// All that a run writes to, apart from its results: the arena, each thread's scratch, and the launches with
/// their pointers resolved. It serves one run at a time.
class Context {
 public:
  Context(const artifact::Artifact& artifact, const Pages& code, int threads);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The caller's buffers, in the model's order: to be filled in before each run.
  std::span<void*> inputs() { return inputs_; }
  std::span<void*> outputs() { return outputs_; }

  /// As `sureshot_run_steps`.
  int64_t run(sureshot_pool* pool, int64_t* nanoseconds);

 private:
  /// A kernel's pointer into a buffer of the caller's, which moves from run to run.
  struct Patch {
    void** pointer;
    void* const* base;
    int64_t offset;
  };

  void add_buffer(const artifact::Buffer& buffer, std::byte* arena, const std::byte* weights);

  Pages memory_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<void*> pointers_;  // of all launches, end to end
  std::vector<Patch> patches_;
  std::vector<sureshot_launch> launches_;
  sureshot_program program_{};
};

/// Contexts between runs. There is no lock, as a fork could leave one held for ever.
class IdleContexts {
 public:
  ~IdleContexts();

  /// Null if there is none.
  std::unique_ptr<Context> take();
  /// Frees the context if there are plenty.
  void put(std::unique_ptr<Context> context);

 private:
  std::array<std::atomic<Context*>, 64> slots_{};
};

}  // namespace sureshot::runtime
