#pragma once

#include <sureshot/runtime.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "artifact/read.h"
#include "runtime/engine.h"

namespace sureshot::runtime {

/// A loaded artifact. Any number of threads may run it at once; each borrows a context for the while.
class Model {
 public:
  Model(const std::filesystem::path& path, const sureshot_options& options);

  const artifact::Artifact& artifact() const { return artifact_; }
  std::span<const sureshot_tensor> inputs() const { return inputs_; }
  std::span<const sureshot_tensor> outputs() const { return outputs_; }
  const std::string& info() const { return info_; }
  int threads() const { return threads_; }

  /// `nanoseconds` is null, or has room for each kernel's time.
  void run(std::span<const sureshot_tensor> inputs, std::span<const sureshot_tensor> outputs,
           int64_t* nanoseconds) const;

 private:
  int threads_;
  artifact::Artifact artifact_;
  std::string obstacle_;  // why this machine cannot run the code; empty if it can
  std::vector<sureshot_tensor> inputs_;
  std::vector<sureshot_tensor> outputs_;
  std::string info_;
  std::unique_ptr<Engine> engine_;
  mutable IdleContexts idle_;
};

}  // namespace sureshot::runtime
