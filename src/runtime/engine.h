#pragma once

#include <memory>

#include "artifact/read.h"
#include "runtime/context.h"
#include "target/cuda_driver.h"

namespace sureshot::runtime {

class TensorPool;

/// An artifact's code and weights, ready to run on one kind of machine. It outlives its contexts, and the
/// artifact outlives it.
class Engine {
 public:
  virtual ~Engine() = default;
  /// The artifact's, led by the variant that runs here.
  virtual const artifact::Manifest& manifest() const = 0;
  virtual std::unique_ptr<Context> make_context() const = 0;
  /// For the work on states between runs. It may outlive the engine.
  virtual StateMemorySource state_memory() const = 0;
  /// For the caller's tensors. Refuses if the model is for a CPU.
  virtual TensorPool& gpu_memory() const = 0;
};

/// Each refuses if the machine cannot run the code.
std::unique_ptr<Engine> cpu_engine(const artifact::Artifact& artifact, int threads);
std::unique_ptr<Engine> cuda_engine(const artifact::Artifact& artifact, const cuda::Driver& driver);

}  // namespace sureshot::runtime
