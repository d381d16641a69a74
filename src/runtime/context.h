#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "artifact/manifest.h"
#include "runtime/sizes.h"
#include "runtime/tensors.h"

namespace sureshot::runtime {

/// All that a run writes to, apart from its results. It serves one run at a time.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  Sizes& sizes() { return sizes_; }
  /// The caller's buffers, in the model's order: to be filled in before each run.
  std::span<Binding> inputs() { return inputs_; }
  std::span<Binding> outputs() { return outputs_; }

  bool has_tensors_on_gpu() const {
    return std::ranges::any_of(inputs_, &Binding::on_gpu) || std::ranges::any_of(outputs_, &Binding::on_gpu);
  }

  /// `nanoseconds`, unless null, receives each launch's time. Returns -1, or the launch that met an index out
  /// of range.
  virtual int64_t run(int64_t* nanoseconds) = 0;

 protected:
  explicit Context(const artifact::Manifest& manifest)
      : sizes_(manifest), inputs_(manifest.inputs.size()), outputs_(manifest.outputs.size()) {}

 private:
  Sizes sizes_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
};

}  // namespace sureshot::runtime
