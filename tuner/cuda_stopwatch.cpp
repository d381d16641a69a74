#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/source.h"
#include "loop/uses.h"
#include "runtime/cuda/stream.h"
#include "support/error.h"
#include "support/parallel.h"
#include "tuner/stopwatch.h"

namespace sureshot::tuner {
namespace {

using cuda::Allocation;

/// Making a context takes longer than timing a kernel's candidates, so one stays for the life of the process.
const cuda::Device& real_device(const Gpu& gpu) {
  static const auto* const device = new cuda::Device(cuda::installed_driver(), gpu);
  if (device->gpu() != gpu) refuse("timings are taken on this machine's GPU; give --target cuda");
  return *device;
}

class CudaStopwatch : public Stopwatch {
 public:
  CudaStopwatch(Trial& trial, std::span<const Lowered> candidates, const Gpu& gpu, bool emulate)
      : trial_(trial),
        candidates_(candidates),
        emulated_(emulate ? std::make_unique<cuda::Device>(cuda::emulated_driver(), gpu) : nullptr),
        device_(emulate ? *emulated_ : real_device(gpu)),
        stream_(device_),
        flush_bytes_(emulate ? 0 : 2 * gpu.l2_bytes),
        flush_(device_.allocate(flush_bytes_, "a buffer to flush L2")),
        output_(device_.allocate(std::ssize(trial.output()), "the result")) {
    const std::string name = "candidate";
    std::vector<std::string> images(candidates.size());
    parallel_for(images.size(), [&](size_t i) {
      namespace backend = codegen::cuda;
      const std::string source = backend::source_of(candidates[i].function, name);
      images[i] =
          emulate ? std::string(backend::prelude()) + source
                  : backend::compile(source, gpu.capability, backend::needs_headers(candidates[i].function))
                        .cubin;
    });
    for (size_t i = 0; i < images.size(); ++i)
      kernels_.push_back(device_.load(images[i], name, candidates[i].function.threads,
                                      candidates[i].function.scratch_bytes));
  }

  double run(size_t candidate, bool keep_result) override {
    const loop::Function& function = candidates_[candidate].function;
    if (keep_result) stream_.upload(output_.address, trial_.output());
    std::vector<Allocation> others;
    const auto zeros = [&](int64_t bytes) {
      stream_.fill(others.emplace_back(device_.allocate(bytes, "a workspace")).address, 0, bytes);
      return others.back().address;
    };
    std::vector<const Operand*> inputs;
    std::vector<cuda::DevicePointer> arguments;
    for (int i = 0; i < function.output; ++i)
      arguments.push_back(inputs.emplace_back(&operand(candidate, i))->live.address);
    arguments.push_back(output_.address);
    for (const loop::Buffer& buffer : std::span(function.buffers).subspan(function.output + 1)) {
      if (loop::is_parameter(buffer)) arguments.push_back(zeros(buffer.elements * size_of(buffer.type)));
    }
    if (loop::checks_indices(function)) arguments.push_back(zeros(sizeof(uint32_t)));

    // As in a network, the weights are cold and the activations have just been written. This work also keeps
    // the GPU busy while the launch is queued, so that the host's share of it is not timed.
    constexpr int kFlushes = 4;
    for (int i = 0; i < kFlushes; ++i) stream_.fill(flush_.address, 0, flush_bytes_);
    for (const Operand* input : inputs) {
      if (input->master.address != 0) stream_.copy(input->live.address, input->master.address, input->bytes);
    }
    stream_.record(start_);
    stream_.launch(kernels_[candidate], function.tasks, std::move(arguments));
    stream_.record(end_);
    if (keep_result) stream_.download(trial_.output(), output_.address);
    stream_.wait();
    return std::max(stream_.microseconds(start_, end_), 0.001);
  }

 private:
  struct Operand {
    int64_t bytes = 0;
    Allocation live;
    Allocation master;  // of an activation
  };

  const Operand& operand(size_t candidate, int input) {
    const std::span<std::byte> bytes = trial_.operand(candidates_[candidate], input);
    const auto [entry, is_new] = operands_.try_emplace(bytes.data());
    Operand& operand = entry->second;
    if (!is_new) return operand;

    const bool is_constant = trial_.kernel().inputs[input].constant;
    operand = {std::ssize(bytes), device_.allocate(std::ssize(bytes), "an operand")};
    if (!is_constant) operand.master = device_.allocate(operand.bytes, "an operand");
    stream_.upload((is_constant ? operand.live : operand.master).address, bytes);
    return operand;
  }

  Trial& trial_;
  std::span<const Lowered> candidates_;
  std::unique_ptr<cuda::Device> emulated_;
  const cuda::Device& device_;
  cuda::Stream stream_;
  cuda::Resource start_ = stream_.make_event();
  cuda::Resource end_ = stream_.make_event();
  int64_t flush_bytes_;
  Allocation flush_;
  Allocation output_;
  std::vector<cuda::LoadedKernel> kernels_;
  std::map<const std::byte*, Operand> operands_;
};

}  // namespace

std::unique_ptr<Stopwatch> cuda_stopwatch(Trial& trial, std::span<const Lowered> candidates, const Gpu& gpu,
                                          bool emulate) {
  return std::make_unique<CudaStopwatch>(trial, candidates, gpu, emulate);
}

}  // namespace sureshot::tuner
