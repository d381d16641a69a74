#include "emulator/driver.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "emulator/build.h"
#include "emulator/grid.h"
#include "support/error.h"
#include "support/parallel.h"

namespace sureshot::emulator {
namespace {

using cuda::DevicePointer;
using cuda::Handle;

/// A call's failure, on its way to becoming a code.
struct Failure {
  int code;
  std::string text;
};

void require(bool condition, const char* otherwise, int code = cuda::kInvalidValue) {
  if (!condition) throw Failure{code, otherwise};
}

/// It is its own primary context.
struct Device {
  Gpu gpu;
  Memory memory;
};

/// A module holds one kernel, and is that function's handle too.
struct Module {
  std::string source;
  std::string name;
  std::optional<HostKernel> kernel;
  unsigned most_shared_bytes = Gpu::kPlainSharedBytes;
};

using Graph = std::vector<std::function<void()>>;

struct Stream {
  std::unique_ptr<Graph> capture;
};

using Event = std::chrono::steady_clock::time_point;

struct Machine {
  std::mutex mutex;
  std::deque<Device> devices;
  std::set<Module*> unbuilt;
};

Machine& machine() {
  static auto* const one = new Machine;  // never freed, as models may outlive it
  return *one;
}

thread_local std::vector<Device*> contexts;
thread_local Stream* capturing = nullptr;
thread_local std::string last_failure;

Device& device_at(int ordinal) {
  const std::scoped_lock lock(machine().mutex);
  require(ordinal >= 0 && ordinal < machine().devices.size(), "there is no such device");
  return machine().devices[ordinal];
}

Device& current() {
  require(!contexts.empty(), "the thread has no current context", cuda::kInvalidContext);
  return *contexts.back();
}

/// For calls that would spoil a capture.
Device& current_outside_capture() {
  require(capturing == nullptr, "the thread is capturing a stream", cuda::kUnsupportedInCapture);
  return current();
}

void* checked_address(DevicePointer pointer, size_t bytes) {
  void* address =
      reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr): it is a host's address
  require(current().memory.holds(address, bytes), "the bytes do not lie in one allocation");
  return address;
}

void enqueue(Handle stream, std::function<void()> work) {
  current();
  require(stream != nullptr, "the default stream is not emulated");
  const std::unique_ptr<Graph>& capture = static_cast<Stream*>(stream)->capture;
  capture ? capture->push_back(std::move(work)) : work();
}

/// As with the driver's lazy loading, the first launch waits. It builds all the kernels that are known by
/// then.
void build_kernels() {
  const std::scoped_lock lock(machine().mutex);
  const std::vector modules(machine().unbuilt.begin(), machine().unbuilt.end());
  parallel_for(modules.size(),
               [&](size_t i) { modules[i]->kernel.emplace(modules[i]->source, modules[i]->name); });
  machine().unbuilt.clear();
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
void cuCtxPushCurrent_v2(Handle context) { contexts.push_back(static_cast<Device*>(context)); }

void cuCtxPopCurrent_v2(Handle* context) {
  *context = &current();
  contexts.pop_back();
}

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  current();
  *free = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

void cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  require(bytes > 0, "an allocation cannot be empty");
  *pointer = reinterpret_cast<DevicePointer>(current_outside_capture().memory.allocate(bytes));
  require(*pointer != 0, "out of memory", cuda::kOutOfMemory);
}

void cuMemFree_v2(DevicePointer pointer) {
  require(current_outside_capture().memory.release(checked_address(pointer, 0)), "it is not an allocation");
}

void cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t bytes, Handle stream) {
  enqueue(stream, [=, address = checked_address(to, bytes)] { std::memcpy(address, from, bytes); });
}

void cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t bytes, Handle stream) {
  enqueue(stream, [=, address = checked_address(from, bytes)] { std::memcpy(to, address, bytes); });
}

void cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes, Handle stream) {
  cuMemcpyHtoDAsync_v2(to, checked_address(from, bytes), bytes, stream);
}

void cuMemsetD8Async(DevicePointer to, unsigned char value, size_t bytes, Handle stream) {
  enqueue(stream, [=, address = checked_address(to, bytes)] { std::memset(address, value, bytes); });
}

void cuModuleLoadData(Handle* module, const void* source) {
  current_outside_capture();
  *module = new Module{static_cast<const char*>(source)};
}

void cuModuleUnload(Handle module) {
  const std::scoped_lock lock(machine().mutex);
  machine().unbuilt.erase(static_cast<Module*>(module));
  destroy<Module>(module);
}

void cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  current();
  const std::scoped_lock lock(machine().mutex);
  static_cast<Module*>(module)->name = name;
  machine().unbuilt.insert(static_cast<Module*>(module));
  *function = module;
}

void cuFuncSetAttribute(Handle function, int attribute, int value) {
  require(attribute == cuda::kMostDynamicSharedBytes, "the attribute is not emulated");
  require(value <= current().gpu.shared_bytes_per_block,
          "launch limit: the device has less shared memory for a block");
  static_cast<Module*>(function)->most_shared_bytes = value;
}

void cuLaunchKernel(Handle function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                    unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Handle stream,
                    void** arguments, void** extra) {
  const Module& module = *static_cast<Module*>(function);
  const Grid grid{blocks, threads, shared_bytes};
  require(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1 && extra == nullptr,
          "only launches along one axis are emulated");
  require(grid.is_within_limits(module.most_shared_bytes),
          "launch limit: a launch has 1 to 2^31 - 1 blocks of 1 to 1024 threads, and must ask for more than "
          "48 KiB of "
          "shared memory");
  build_kernels();

  std::vector<DevicePointer> values;
  for (int i = 0; i < module.kernel.value().parameter_count(); ++i)
    values.push_back(*static_cast<DevicePointer*>(arguments[i]));
  enqueue(stream, [&module, grid, values, &memory = current().memory]() mutable {
    std::vector<void*> addresses;
    for (DevicePointer& value : values) addresses.push_back(&value);
    try {
      run_grid(grid, memory, [&](Block& block) { module.kernel.value().run(block, addresses.data()); });
    } catch (const Fault& fault) {
      throw Failure{cuda::kLaunchFailed, module.name + ", " + fault.what()};
    }
  });
}

void cuStreamCreate(Handle* stream, unsigned) {
  current();
  *stream = new Stream;
}

void cuStreamSynchronize(Handle stream) {
  current();
  require(!static_cast<Stream*>(stream)->capture, "the stream is being captured",
          cuda::kUnsupportedInCapture);
}

void cuStreamBeginCapture_v2(Handle stream, int) {
  current_outside_capture();
  capturing = static_cast<Stream*>(stream);
  capturing->capture = std::make_unique<Graph>();
}

void cuStreamEndCapture(Handle stream, Handle* graph) {
  require(capturing == stream, "the thread is not capturing this stream", cuda::kIllegalState);
  *graph = std::exchange(capturing, nullptr)->capture.release();
}

void cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
  current();
  *executable = new Graph(*static_cast<Graph*>(graph));
}

void cuGraphLaunch(Handle executable, Handle stream) {
  current_outside_capture();
  for (const std::function<void()>& work : *static_cast<Graph*>(executable)) enqueue(stream, work);
}

void cuEventCreate(Handle* event, unsigned) {
  current();
  *event = new Event;
}

void cuEventRecord(Handle event, Handle stream) {
  enqueue(stream, [=] { *static_cast<Event*>(event) = Event::clock::now(); });
}

void cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  *milliseconds =
      std::chrono::duration<float, std::milli>(*static_cast<Event*>(end) - *static_cast<Event*>(start))
          .count();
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
  } catch (const UserError& error) {
    last_failure = error.what();
    return cuda::kCompilerNotFound;
  }
}

int add_device(const Gpu& gpu) {
  const std::scoped_lock lock(machine().mutex);
  std::deque<Device>& devices = machine().devices;
  const auto ordinal = std::ranges::find(devices, gpu, &Device::gpu) - devices.begin();
  if (ordinal == devices.size()) devices.emplace_back().gpu = gpu;
  return static_cast<int>(ordinal);
}

cuda::Driver make_driver() {
  cuda::Driver driver{.emulate = add_device};
#define SURESHOT_BIND(name, ...) driver.name.address = with_code<name, __VA_ARGS__>;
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
