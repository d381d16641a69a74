#include <fmt/format.h>

#include <new>

#include "runtime/cpu_context.h"
#include "runtime/engine.h"

namespace sureshot::runtime {
namespace {

class CpuEngine : public Engine {
 public:
  CpuEngine(const artifact::Artifact& artifact, int threads)
      : program_{artifact,
                 best_target(artifact.manifest),
                 Pages::executable(artifact.code.span()),
                 threads,
                 {sureshot_pool_create(threads), sureshot_pool_destroy}} {
    if (!program_.pool) throw std::bad_alloc();
  }

  std::unique_ptr<Context> make_context() const override { return cpu_context(program_); }
  const artifact::Manifest& manifest() const override { return program_.artifact.manifest; }
  StateMemorySource state_memory() const override { return host_state_memory; }
  TensorPool& gpu_memory() const override { refuse_gpu(); }

 private:
  CpuProgram program_;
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
