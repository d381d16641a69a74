#include "emulator/driver.h"

#include <unistd.h>

#include <atomic>
#include <cstring>

#include "emulator/grid.h"
#include "emulator/machine.h"
#include "support/available_memory.h"
#include "support/error.h"

namespace sureshot::emulator {
namespace {

using cuda::DevicePointer;
using cuda::Handle;
using cuda::LaunchConfig;

thread_local std::string last_failure;
std::atomic<int64_t> bank_conflicts = 0;

void* as_address(DevicePointer pointer) {
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr): it is a host's address
}

void* checked_address(DevicePointer pointer, size_t bytes) {
  void* address = as_address(pointer);
  require(current().memory.holds(address, bytes), "the bytes do not lie in one allocation");
  return address;
}

Memory::Region allocation_at(const Memory& memory, void* address) {
  const std::optional<Memory::Region> allocation = memory.find(address, 0);
  require(allocation && allocation->start == address, "it is not an allocation");
  return *allocation;
}

void copy(const char* name, void* to, const void* from, size_t bytes, Handle stream) {
  enqueue(stream, {{name, {{from, bytes, false}, {to, bytes, true}}}, [=] { std::memcpy(to, from, bytes); }});
}

template <typename T>
void destroy(Handle handle) {
  current();
  delete static_cast<T*>(handle);
}

// The driver's functions, which throw their failures.

void cuInit(unsigned flags) { require(flags == 0, "the flags must be 0"); }
void cuDriverGetVersion(int* version) { *version = INT32_MAX; }
void cuGetErrorString(int, const char** text) { *text = last_failure.c_str(); }

void cuDeviceGet(int* device, int ordinal) {
  device_at(ordinal);
  *device = ordinal;
}

void cuDeviceGetName(char* name, int length, int device) {
  std::snprintf(name, length, "emulated sm_%d", static_cast<int>(device_at(device).gpu.capability));
}

void cuDeviceGetAttribute(int* value, int attribute, int device) {
  const Gpu& gpu = device_at(device).gpu;
  const std::map<int, int64_t> values{{cuda::kCapabilityMajor, gpu.capability / 10},
                                      {cuda::kCapabilityMinor, gpu.capability % 10},
                                      {cuda::kMultiprocessors, gpu.multiprocessors},
                                      {cuda::kThreadsPerSm, gpu.threads_per_sm},
                                      {cuda::kBlocksPerSm, gpu.blocks_per_sm},
                                      {cuda::kRegistersPerSm, gpu.registers_per_sm},
                                      {cuda::kSharedBytesPerSm, gpu.shared_bytes_per_sm},
                                      {cuda::kSharedBytesPerBlock, gpu.shared_bytes_per_block},
                                      {cuda::kL2Bytes, gpu.l2_bytes},
                                      {cuda::kClockKilohertz, gpu.clock_mhz * 1000},
                                      {cuda::kMemoryKilohertz, gpu.memory_gb_per_s * 1000},
                                      {cuda::kMemoryBusBits, 4000}};
  require(values.contains(attribute), "the attribute is not emulated");
  *value = static_cast<int>(values.at(attribute));
}

void cuDevicePrimaryCtxRetain(Handle* context, int device) { *context = &device_at(device); }
void cuDevicePrimaryCtxRelease_v2(int device) { device_at(device); }
void cuCtxPushCurrent_v2(Handle context) { caller().contexts.push_back(static_cast<Device*>(context)); }

void cuCtxPopCurrent_v2(Handle* context) {
  *context = &current();
  caller().contexts.pop_back();
}

void cuThreadExchangeStreamCaptureMode(int* mode) { std::swap(*mode, caller().capture_mode); }

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  current();
  *free = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

void cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  require(bytes > 0, "an allocation cannot be empty");
  constexpr size_t kWorthAsking = 16 << 20;  // poisoning more than the host has would get the process killed
  require(bytes < kWorthAsking || bytes < available_memory(), "out of memory", cuda::kOutOfMemory);
  *pointer = reinterpret_cast<DevicePointer>(current_outside_capture().memory.allocate(bytes));
  require(*pointer != 0, "out of memory", cuda::kOutOfMemory);
}

/// It waits for the work that uses this memory. A real driver may wait for more, but no caller can count on
/// that.
void cuMemFree_v2(DevicePointer pointer) {
  Device& device = current_for_freeing();
  device.timeline.finish_users(allocation_at(device.memory, as_address(pointer)));
  device.memory.release(as_address(pointer));
}

void cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  require(bytes > 0 && flags == 0, "only plain pinned memory is emulated, and none that is empty");
  *address = current_outside_capture().pinned.allocate(bytes);
  require(*address != nullptr, "out of memory", cuda::kOutOfMemory);
}

void cuMemFreeHost(void* address) {
  Device& device = current_for_freeing();
  device.timeline.check_unused(allocation_at(device.pinned, address));
  device.pinned.release(address);
}

void cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t bytes, Handle stream) {
  copy("a copy to the device", checked_address(to, bytes), from, bytes, stream);
}

void cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t bytes, Handle stream) {
  copy("a copy to the host", to, checked_address(from, bytes), bytes, stream);
}

void cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes, Handle stream) {
  copy("a copy within the device", checked_address(to, bytes), checked_address(from, bytes), bytes, stream);
}

void cuMemsetD8Async(DevicePointer to, unsigned char value, size_t bytes, Handle stream) {
  void* address = checked_address(to, bytes);
  enqueue(stream, {{"a memset", {{address, bytes, true}}}, [=] { std::memset(address, value, bytes); }});
}

void cuModuleLoadData(Handle* module, const void* source) {
  current_outside_capture();
  *module = new Module{static_cast<const char*>(source)};
}

void cuModuleUnload(Handle module) {
  current_for_freeing();
  cancel_build(*static_cast<Module*>(module));
  destroy<Module>(module);
}

void cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  current();
  order_build(*static_cast<Module*>(module), name);
  *function = module;
}

void cuFuncSetAttribute(Handle function, int attribute, int value) {
  require(attribute == cuda::kMostDynamicSharedBytes, "the attribute is not emulated");
  require(value <= current().gpu.shared_bytes_per_block,
          "launch limit: the device has less shared memory for a block");
  static_cast<Module*>(function)->most_shared_bytes = value;
}

void cuLaunchKernelEx(const LaunchConfig* config, Handle function, void** arguments, void** extra) {
  const Module& module = *static_cast<Module*>(function);
  const auto& [blocks, threads, shared_bytes, stream, attributes, attribute_count] = *config;
  Grid grid{blocks[0], threads[0], shared_bytes};
  for (const cuda::LaunchAttribute& attribute : std::span(attributes, attribute_count)) {
    require(attribute.id == cuda::kMayStartEarly, "only one attribute of launches is emulated");
    if (attribute.value[0] != 0) grid.overlapped = stream_at(stream).last_launch;
  }
  require(blocks[1] == 1 && blocks[2] == 1 && threads[1] == 1 && threads[2] == 1 && extra == nullptr,
          "only launches along one axis are emulated");
  require(grid.is_within_limits(module.most_shared_bytes),
          "launch limit: a launch has 1 to 2^31 - 1 blocks of 1 to 1024 threads, and must ask for more than "
          "48 KiB of "
          "shared memory");
  build_kernels();

  std::vector<DevicePointer> values;
  Operation operation{"the kernel " + module.name};
  for (const auto& [bytes, is_written] : module.kernel.value().operands()) {
    values.push_back(*static_cast<DevicePointer*>(*arguments++));
    operation.accesses.push_back({as_address(values.back()), bytes, is_written});
  }
  auto run = [&module, grid, values, &memory = current().memory]() mutable {
    std::vector<void*> addresses;
    for (DevicePointer& value : values) addresses.push_back(&value);
    try {
      bank_conflicts +=
          run_grid(grid, memory, [&](Block& block) { module.kernel.value().run(block, addresses.data()); });
    } catch (const Fault& fault) {
      throw Fault(module.name + ", " + fault.what());
    }
  };
  stream_at(stream).last_launch = operation;
  enqueue(stream, {std::move(operation), std::move(run)});
}

void cuLaunchKernel(Handle function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                    unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Handle stream,
                    void** arguments, void** extra) {
  const LaunchConfig config{
      {blocks, blocks_y, blocks_z}, {threads, threads_y, threads_z}, shared_bytes, stream};
  cuLaunchKernelEx(&config, function, arguments, extra);
}

void cuStreamCreate(Handle* stream, unsigned flags) {
  current();
  *stream = new Stream{.is_blocking = (flags & cuda::kNonBlockingStream) == 0};
}

void cuStreamQuery(Handle stream) {
  require(current_outside_capture().timeline.is_finished(queue_outside_capture(stream).now()),
          "the stream has work that nobody has waited for", cuda::kNotReady);
}

void cuCtxSynchronize() { current_for_synchronizing().timeline.finish_all(); }

void cuStreamSynchronize(Handle stream) {
  current_outside_capture().timeline.finish(queue_outside_capture(stream).now());
}

void cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  require(flags == 0, "the flags must be 0");
  queue_outside_capture(stream).hold_until(static_cast<Event*>(event)->point);
}

void cuStreamBeginCapture_v2(Handle handle, int mode) {
  require(handle != nullptr, "the default stream cannot be captured", cuda::kUnsupportedInCapture);
  Stream& stream = stream_at(handle);
  require(stream.capture == nullptr, "the stream is being captured already", cuda::kIllegalState);
  stream.capture = &current().captures.begin(mode, stream.is_blocking);
}

void cuStreamEndCapture(Handle handle, Handle* graph) {
  Stream& stream = stream_at(handle);
  require(stream.capture != nullptr && stream.capture->is_own(), "the thread is not capturing this stream",
          cuda::kIllegalState);
  std::optional<Graph> captured = current().captures.end(*std::exchange(stream.capture, nullptr));
  require(captured.has_value(), "the capture has been spoiled", cuda::kCaptureSpoiled);
  *graph = new Graph(*std::move(captured));
}

void cuStreamIsCapturing(Handle stream, int* status) {
  require(stream == nullptr, "only the default stream's status is emulated");
  require(!current().captures.any(&Capture::is_of_blocking_stream),
          "a blocking stream is being captured, so the default one cannot be used",
          cuda::kDefaultStreamInCapture);
  *status = 0;
}

void cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
  current();
  *executable = new Graph(*static_cast<Graph*>(graph));
}

void cuGraphLaunch(Handle executable, Handle stream) {
  queue_outside_capture(stream);
  for (const Work& work : *static_cast<Graph*>(executable)) enqueue(stream, work);
}

void cuEventCreate(Handle* event, unsigned flags) {
  current();
  *event = new Event{.is_timed = (flags & cuda::kUntimedEvent) == 0};
}

void cuEventRecord(Handle handle, Handle stream) {
  Event& event = *static_cast<Event*>(handle);
  event.point = queue_outside_capture(stream).now();
  if (event.is_timed) event.time = std::chrono::steady_clock::now();
}

void cuEventSynchronize(Handle event) {
  current_outside_capture().timeline.finish(static_cast<Event*>(event)->point);
}

void cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  const auto& from = static_cast<Event*>(start)->time;
  const auto& to = static_cast<Event*>(end)->time;
  require(from && to, "an event is untimed, or was never recorded", cuda::kInvalidHandle);
  *milliseconds = std::chrono::duration<float, std::milli>(*to - *from).count();
}

constexpr auto cuStreamDestroy_v2 = destroy<Stream>;
constexpr auto cuGraphDestroy = destroy<Graph>;
constexpr auto cuGraphExecDestroy = destroy<Graph>;
constexpr auto cuEventDestroy_v2 = destroy<Event>;

template <auto kFunction, typename... Parameters>
int with_code(Parameters... arguments) {
  try {
    kFunction(arguments...);
    return cuda::kSuccess;
  } catch (const Failure& failure) {
    last_failure = failure.text;
    return failure.code;
  } catch (const Fault& fault) {
    last_failure = fault.what();
    return cuda::kLaunchFailed;
  } catch (const UserError& error) {
    last_failure = error.what();
    return cuda::kCompilerNotFound;
  }
}

cuda::Driver make_driver() {
  cuda::Driver driver{.emulate = add_device};
#define SURESHOT_BIND(name, ...) driver.name.address = with_code<name __VA_OPT__(, ) __VA_ARGS__>;
  SURESHOT_CUDA_FUNCTIONS(SURESHOT_BIND)
#undef SURESHOT_BIND
  return driver;
}

}  // namespace
}  // namespace sureshot::emulator

const sureshot::cuda::Driver* sureshot_emulated_driver() {
  static const sureshot::cuda::Driver driver = sureshot::emulator::make_driver();
  return &driver;
}

int64_t sureshot_emulated_bank_conflicts() { return sureshot::emulator::bank_conflicts; }
