#pragma once

#include "codegen/cuda/source.h"
#include "emulator/driver.h"
#include "loop/uses.h"
#include "runtime/cuda/stream.h"
#include "tests/common/guarded_run.h"

namespace sureshot::test {

/// One launch of a kernel that has been lowered for a GPU.
struct EmulatedLaunch {
  te::Kernel kernel;
  Lowered lowered;
  std::vector<Bytes> inputs;
  std::vector<int64_t> symbols;  ///< at which `kernel` is fixed, if the function has any
};

inline int64_t elements_in(const EmulatedLaunch& launch, int buffer) {
  const loop::Function& function = launch.lowered.function;
  if (launch.symbols.empty() || buffer > function.output || launch.lowered.packings.contains(buffer))
    return function.buffers[buffer].elements;
  return (buffer == function.output ? launch.kernel.output : launch.kernel.inputs[buffer]).span();
}

/// Returns each launch's result. The kernels are built together, which takes half the time. Each runs twice,
/// so that counters which it does not leave at zero show. A fault is thrown.
inline std::vector<std::vector<std::byte>> run_emulated(std::span<const EmulatedLaunch> launches,
                                                        const Gpu& gpu) {
  const cuda::Device device(*sureshot_emulated_driver(), gpu);
  const cuda::Stream stream(device);
  std::vector<cuda::LoadedKernel> kernels;
  for (const EmulatedLaunch& launch : launches) {
    const loop::Function& function = launch.lowered.function;
    const std::string name = "launch_" + std::to_string(kernels.size());
    kernels.push_back(
        device.load(std::string(codegen::cuda::prelude()) + codegen::cuda::source_of(function, name), name,
                    function.threads, function.scratch_bytes));
  }

  std::vector<std::vector<std::byte>> results;
  for (const EmulatedLaunch& launch : launches) {
    const auto& [kernel, lowered, inputs, symbols] = launch;
    const loop::Function& function = lowered.function;
    std::vector<cuda::Allocation> memory;
    std::vector<cuda::DevicePointer> arguments;
    for (int i = 0; i < function.buffers.size(); ++i) {
      const loop::Buffer& buffer = function.buffers[i];
      if (!loop::is_parameter(buffer)) continue;
      const int64_t size = size_of(buffer.type);
      const int64_t skew = buffer.aligned ? 0 : size;
      arguments.push_back(
          memory.emplace_back(device.allocate(skew + elements_in(launch, i) * size, "a test")).address +
          skew);
      if (i < function.output) stream.upload(arguments.back(), packed_input(kernel, lowered, inputs, i));
      if (buffer.place == loop::Buffer::Place::Counters)
        stream.fill(arguments.back(), 0, buffer.elements * size);
    }
    if (!loop::symbols_in(function).empty()) {
      const auto bytes = std::as_bytes(std::span(symbols));
      arguments.push_back(memory.emplace_back(device.allocate(std::ssize(bytes), "a test")).address);
      stream.upload(arguments.back(), bytes);
    }
    if (loop::checks_indices(function))
      arguments.push_back(memory.emplace_back(device.allocate(4, "a test")).address);

    const cuda::LoadedKernel& loaded = kernels[results.size()];
    std::vector<std::byte>& result = results.emplace_back(poisoned(kernel.output));
    for (int run = 0; run < 2; ++run) {
      stream.upload(arguments[function.output], result);
      stream.launch(loaded, function.tasks.evaluate(symbols), arguments);
    }
    stream.download(result, arguments[function.output]);
    stream.wait();
  }
  return results;
}

}  // namespace sureshot::test
