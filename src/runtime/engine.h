#pragma once

#include <memory>

#include "artifact/read.h"
#include "runtime/context.h"
#include "target/cuda_driver.h"

namespace sureshot::runtime {

/// An artifact's code and weights, ready to run on one kind of machine. It outlives its contexts, and the
/// artifact outlives it.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual std::unique_ptr<Context> make_context() const = 0;
  virtual void* allocate_on_gpu(size_t bytes) const = 0;
  virtual void free_on_gpu(void* data) const = 0;
};

/// Each refuses if the machine cannot run the code.
std::unique_ptr<Engine> cpu_engine(const artifact::Artifact& artifact, int threads);
std::unique_ptr<Engine> cuda_engine(const artifact::Artifact& artifact, const cuda::Driver& driver);

}  // namespace sureshot::runtime
