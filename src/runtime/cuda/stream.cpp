#include "runtime/cuda/stream.h"

namespace sureshot::cuda {

Stream::Stream(const Device& device) : device_(device) {
  Handle stream = nullptr;
  device.call(&Driver::cuStreamCreate, &stream, kNonBlockingStream);
  stream_ = device.own(stream, &Driver::cuStreamDestroy_v2);
}

void Stream::upload(DevicePointer to, std::span<const std::byte> from) const {
  if (!from.empty()) device_.call(&Driver::cuMemcpyHtoDAsync_v2, to, from.data(), from.size(), stream_.get());
}

void Stream::download(std::span<std::byte> to, DevicePointer from) const {
  if (!to.empty()) device_.call(&Driver::cuMemcpyDtoHAsync_v2, to.data(), from, to.size(), stream_.get());
}

void Stream::copy(DevicePointer to, DevicePointer from, int64_t bytes) const {
  if (bytes > 0) device_.call(&Driver::cuMemcpyDtoDAsync_v2, to, from, bytes, stream_.get());
}

void Stream::fill(DevicePointer to, unsigned char value, int64_t bytes) const {
  if (bytes > 0) device_.call(&Driver::cuMemsetD8Async, to, value, bytes, stream_.get());
}

void Stream::launch(const LoadedKernel& kernel, int64_t blocks, std::vector<DevicePointer> arguments) const {
  std::vector<void*> addresses;
  for (DevicePointer& argument : arguments) addresses.push_back(&argument);
  device_.call(&Driver::cuLaunchKernel, kernel.function, blocks, 1, 1, kernel.threads, 1, 1,
               kernel.shared_bytes, stream_.get(), addresses.data(), nullptr);
}

// In the default mode, a capture would forbid the process's other threads to allocate while it lasts.
Resource Stream::capture(const std::function<void()>& enqueue) const {
  const Device::Current current(device_);
  const Driver& driver = device_.driver_;
  Handle graph = nullptr;
  driver.check(driver.cuStreamBeginCapture_v2(stream_.get(), kThreadLocalCapture));
  try {
    enqueue();
  } catch (...) {
    if (driver.cuStreamEndCapture(stream_.get(), &graph).code == kSuccess)
      driver.cuGraphDestroy(graph).ignore();
    throw;
  }
  driver.check(driver.cuStreamEndCapture(stream_.get(), &graph));
  const Resource owner = device_.own(graph, &Driver::cuGraphDestroy);

  Handle executable = nullptr;
  driver.check(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
  return device_.own(executable, &Driver::cuGraphExecDestroy);
}

void Stream::replay(const Resource& graph) const {
  device_.call(&Driver::cuGraphLaunch, graph.get(), stream_.get());
}

Resource Stream::make_event(unsigned flags) const {
  Handle event = nullptr;
  device_.call(&Driver::cuEventCreate, &event, flags);
  return device_.own(event, &Driver::cuEventDestroy_v2);
}

void Stream::record(const Resource& event) const {
  device_.call(&Driver::cuEventRecord, event.get(), stream_.get());
}

void Stream::hold_until(const Resource& event) const {
  device_.call(&Driver::cuStreamWaitEvent, stream_.get(), event.get(), 0);
}

void Stream::follow_default_stream(const Resource& event) const {
  device_.call(&Driver::cuEventRecord, event.get(), nullptr);
  hold_until(event);
}

double Stream::microseconds(const Resource& from, const Resource& to) const {
  float milliseconds = 0;
  device_.call(&Driver::cuEventElapsedTime, &milliseconds, from.get(), to.get());
  return 1000.0 * milliseconds;
}

void Stream::wait() const { device_.call(&Driver::cuStreamSynchronize, stream_.get()); }

void Stream::wait_for(const Resource& event) const { device_.call(&Driver::cuEventSynchronize, event.get()); }

void Stream::drain() const noexcept {
  try {
    wait();
  } catch (const std::exception&) {
    // The first failure is the one to report.
  }
}

}  // namespace sureshot::cuda
