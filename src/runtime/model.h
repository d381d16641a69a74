#pragma once

#include <sureshot/runtime.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "artifact/read.h"
#include "runtime/context_pool.h"

namespace sureshot::runtime {

/// A loaded artifact. Any number of threads may run it at once; each borrows a context for the while.
class Model {
 public:
  Model(const std::filesystem::path& path, const sureshot_options& options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() { delete spare_sizes_.load(); }

  const artifact::Artifact& artifact() const { return artifact_; }
  /// Led by the variant that runs here, if any does.
  const artifact::Manifest& manifest() const { return engine_ ? engine_->manifest() : artifact_.manifest; }
  std::span<const sureshot_tensor> inputs() const { return largest_.inputs(); }
  std::span<const sureshot_tensor> outputs() const { return largest_.outputs(); }
  const std::string& info() const;
  int threads() const { return threads_; }
  /// Refuses if this machine cannot run the code.
  const Engine& engine() const;

  /// Refuses if the model has no states.
  std::shared_ptr<const StateKind> state_kind() const;

  bool data_decides_outputs() const { return largest_.data_decides_outputs(); }
  /// Refuses if nobody can allocate them before the run, or if that needs a state.
  void require_bounded_outputs() const;
  /// Of all outputs, end to end.
  size_t output_dim_count() const { return largest_.output_dims().size(); }
  void find_output_dims(std::span<const sureshot_tensor> given, int64_t* dims) const;

  /// `nanoseconds` is null, or has room for each kernel's time; `dims` likewise for the outputs' dimensions.
  /// Returns what the arena came to.
  memory::Height run(std::span<const sureshot_tensor> inputs, std::span<const sureshot_tensor> outputs,
                     int64_t* nanoseconds, int64_t* dims = nullptr) const;
  /// The outputs come clear, as `free_result` leaves them, and stay so if it fails. The state may be null.
  memory::Height run_allocating(State* state, std::span<const sureshot_tensor> inputs,
                                std::span<sureshot_tensor> outputs, int64_t* nanoseconds) const;

 private:
  void require_runnable() const;
  void require_own(const State* state) const;
  ContextPool::Lease context_for(std::span<const sureshot_tensor> given, State* state) const;
  void run(Context& context, int64_t* nanoseconds) const;

  int threads_;
  artifact::Artifact artifact_;
  std::string obstacle_;  // why this machine cannot run the code; empty if it can
  Sizes largest_;
  mutable std::atomic<Sizes*> spare_sizes_ =
      nullptr;                // for `find_output_dims`, which may come before each run
  mutable std::string info_;  // it has room from the start, but few programs need it filled
  mutable std::once_flag info_filled_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<ContextPool> contexts_;
  std::shared_ptr<const StateKind> state_kind_;
};

}  // namespace sureshot::runtime
