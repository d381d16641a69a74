#include <algorithm>

#include "artifact/gpu_variants.h"
#include "artifact/state.h"
#include "runtime/choose_variant.h"
#include "runtime/cuda/stream.h"
#include "runtime/cuda_context.h"
#include "runtime/device_memory.h"
#include "runtime/engine.h"
#include "runtime/tensor_pool.h"

namespace sureshot::runtime {
namespace {

std::vector<cuda::LoadedKernel> load_kernels(const cuda::Device& device, const artifact::Artifact& artifact) {
  const artifact::CudaCode& code = artifact.manifest.cuda.value();
  const bool as_cubins = takes_cubins(device.gpu(), artifact.manifest);
  const auto text = [&](const artifact::Slice& slice) { return std::string(artifact.text_of(slice)); };
  std::vector<cuda::LoadedKernel> kernels;
  for (const artifact::Module& module : code.modules) {
    const std::string image = device.is_emulated() ? text(code.prelude) + text(module.source)
                                                   : text(as_cubins ? module.cubin : module.ptx);
    kernels.push_back(device.load(image, module.name, module.threads, module.shared_bytes));
  }
  return kernels;
}

cuda::Allocation load_weights(const cuda::Device& device, const artifact::Artifact& artifact) {
  const int64_t bytes = artifact.manifest.weights_bytes;
  cuda::Allocation weights = device.allocate(bytes, "the weights");
  const cuda::Stream stream(device);
  cuda::DevicePointer end = weights.address;
  for (const std::span<const std::byte> part : artifact.weights_at(0, bytes)) {
    stream.upload(end, part);
    end += part.size();
  }
  stream.wait();
  return weights;
}

CudaProgram load_program(const cuda::Device& device, const artifact::Artifact& artifact) {
  CudaProgram program{device, artifact};
  artifact::Manifest& manifest = program.artifact.manifest;
  manifest = led_by(choose_variant(manifest, device.gpu(), device.driver_version()), manifest);
  program.kernels = load_kernels(device, program.artifact);
  if (manifest.cuda.value().uploads.empty()) program.weights = load_weights(device, program.artifact);
  constexpr int64_t kFirstWithOverlapInGraphs = 12030;
  program.overlaps = manifest.cuda.value().overlaps && device.driver_version() >= kFirstWithOverlapInGraphs;
  return program;
}

std::vector<int64_t> result_bytes(const artifact::Manifest& manifest) {
  std::vector<int64_t> sizes(callers_outputs(manifest).size());
  std::ranges::transform(callers_outputs(manifest), sizes.begin(), artifact::byte_size);
  return sizes;
}

class CudaEngine : public Engine {
 public:
  CudaEngine(const artifact::Artifact& artifact, const cuda::Driver& driver)
      : device_(std::make_shared<const cuda::Device>(driver, artifact.manifest.target.gpu.value())),
        program_(load_program(*device_, artifact)),
        tensors_(new TensorPool(*device_, result_bytes(artifact.manifest))) {}
  CudaEngine(const CudaEngine&) = delete;
  CudaEngine& operator=(const CudaEngine&) = delete;
  ~CudaEngine() override {
    if (!tensors_->is_inherited()) delete tensors_;
  }

  const artifact::Manifest& manifest() const override { return program_.artifact.manifest; }
  std::unique_ptr<Context> make_context() const override { return cuda_context(program_, *tensors_); }
  StateMemorySource state_memory() const override {
    return [device = device_] {
      return device_state_memory(*device, std::make_shared<const cuda::Stream>(*device));
    };
  }
  TensorPool& gpu_memory() const override { return *tensors_; }

 private:
  std::shared_ptr<const cuda::Device> device_;  // states share it
  CudaProgram program_;
  TensorPool* tensors_;
};

}  // namespace

std::unique_ptr<Engine> cuda_engine(const artifact::Artifact& artifact, const cuda::Driver& driver) {
  return std::make_unique<CudaEngine>(artifact, driver);
}

}  // namespace sureshot::runtime
