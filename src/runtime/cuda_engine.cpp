#include <algorithm>
#include <list>
#include <optional>

#include "artifact/device_layout.h"
#include "runtime/cuda/stream.h"
#include "runtime/engine.h"
#include "runtime/uploader.h"
#include "support/error.h"

namespace sureshot::runtime {
namespace {

using artifact::Space;
using cuda::DevicePointer;

/// A cubin runs on its own generation from its own minor version up, but not between a Jetson and the others.
/// Elsewhere the driver compiles the PTX.
bool takes_cubin(const Gpu& device, const Gpu& target) {
  constexpr int64_t kJetson = 87;
  return device.capability / 10 == target.capability / 10 &&
         (device.capability == kJetson) == (target.capability == kJetson);
}

void check_can_run(const cuda::Device& device, const artifact::Manifest& manifest) {
  const Gpu& target = manifest.target.gpu.value();
  if (device.gpu().capability < target.capability) {
    refuse("the model was compiled for sm_{}, and this GPU is the older sm_{}; compile it with --target cuda",
           target.capability, device.gpu().capability);
  }
  // Within one major version of CUDA any driver takes any cubin, but not PTX that is newer than itself.
  const int64_t nvrtc = manifest.cuda.value().nvrtc_version;
  if (device.driver_version() < (takes_cubin(device.gpu(), target) ? nvrtc / 1000 * 1000 : nvrtc)) {
    refuse(
        "the model was compiled with CUDA {}, and the NVIDIA driver supports only {}; update the driver, or "
        "compile "
        "with an older toolkit",
        cuda::version_text(nvrtc), cuda::version_text(device.driver_version()));
  }
}

class CudaEngine : public Engine {
 public:
  CudaEngine(const artifact::Artifact& artifact, const cuda::Driver& driver)
      : artifact(artifact), manifest(artifact.manifest), device(driver, manifest.target.gpu.value()) {
    check_can_run(device, manifest);
    const artifact::CudaCode& code = manifest.cuda.value();
    for (const artifact::Module& module : code.modules) {
      const auto text = [&](const artifact::Slice& slice) { return std::string(artifact.text_of(slice)); };
      const std::string image = device.is_emulated() ? text(code.prelude) + text(module.source)
                                : takes_cubin(device.gpu(), manifest.target.gpu.value()) ? text(module.cubin)
                                                                                         : text(module.ptx);
      kernels.push_back(device.load(image, module.name, module.threads, module.shared_bytes));
    }
    if (!code.uploads.empty()) return;
    weights = device.allocate(manifest.weights_bytes, "the weights");
    const cuda::Stream stream(device);
    stream.upload(weights.address, artifact.weights.span());
    stream.wait();
  }

  std::unique_ptr<Context> make_context() const override;
  void* allocate_on_gpu(size_t bytes) const override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's runtime, and DLPack, take it as a pointer
    return reinterpret_cast<void*>(
        device.reserve(static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX)), "a tensor"));
  }
  void free_on_gpu(void* data) const override { device.release(reinterpret_cast<DevicePointer>(data)); }

  const artifact::Artifact& artifact;
  const artifact::Manifest& manifest;
  cuda::Device device;
  std::vector<cuda::LoadedKernel> kernels;
  cuda::Allocation weights;  // unless each run uploads them
};

/// One allocation holds all that a run writes, the copies of its inputs and outputs too. So every pointer is
/// fixed, and the launches for one shape are one graph: unless the host has to feed them their weights, or up
/// to the first that sets a symbol. Tensors that lie on the GPU already are used there, and their addresses
/// are then part of the graph.
class CudaContext : public Context {
 public:
  explicit CudaContext(const CudaEngine& engine)
      : Context(engine.manifest),
        engine_(engine),
        manifest_(engine.manifest),
        phases_(phases_of(manifest_)),
        layout_(manifest_),
        memory_(engine.device.allocate(layout_.bytes, "the arena")),
        stream_(engine.device),
        status_(layout_.status_bytes / sizeof(uint32_t)),
        ready_(stream_.make_event(cuda::kUntimedEvent)),
        addresses_(inputs().size() + outputs().size()) {
    place_tensors();
    if (!manifest_.cuda.value().uploads.empty()) {
      uploader_.emplace(engine.device, engine.artifact, memory_.address);
    } else if (manifest_.symbols.empty()) {
      graph();
    }
  }

  int64_t run(int64_t* nanoseconds) override {
    try {
      if (!std::exchange(has_clear_words_, false))
        stream_.fill(memory_.address + layout_.status, 0, layout_.arena_end - layout_.status);
      run_and_wait(nanoseconds);
    } catch (...) {
      stream_.drain();
      if (uploader_) uploader_->drain();
      throw;
    }
    const auto failed = std::ranges::find_if(status_, [](uint32_t word) { return word != 0; });
    has_clear_words_ = failed == status_.end();
    return has_clear_words_ ? -1 : failed - status_.begin();
  }

 private:
  using Phase = std::span<const artifact::Kernel>;

  struct Graph {
    std::vector<int64_t> symbols;
    std::vector<DevicePointer> addresses;
    cuda::Resource launches;  // null if there are none, or they have not been captured yet
  };

  /// Of the first phase, for the present sizes and addresses. The least recently used gives way. A capture
  /// takes longer than a run, so the caller's addresses get one only when they come again.
  const cuda::Resource& graph() {
    constexpr size_t kMostGraphs = 32;
    const std::span<const int64_t> symbols = sizes().symbols();
    const auto known = std::ranges::find_if(graphs_, [&](const Graph& g) {
      return std::ranges::equal(g.symbols, symbols) && g.addresses == addresses_;
    });
    const bool is_new = known == graphs_.end();
    if (is_new) {
      if (graphs_.size() == kMostGraphs) graphs_.pop_back();
      graphs_.push_front({{symbols.begin(), symbols.end()}, addresses_});
    } else {
      graphs_.splice(graphs_.begin(), graphs_, known);
    }
    cuda::Resource& launches = graphs_.front().launches;
    if (launches || (is_new && has_tensors_on_gpu())) return launches;
    const Phase first = phases_.empty() ? Phase() : phases_.front();
    if (std::ranges::any_of(first, [&](const auto& kernel) { return kernel.tasks_at(symbols) > 0; }))
      launches = stream_.capture([&] { launch(first); });
    return launches;
  }

  static DevicePointer address_of(const Binding& tensor) {
    return reinterpret_cast<DevicePointer>(tensor.data);
  }
  DevicePointer& input_address(size_t i) { return addresses_[i]; }
  DevicePointer& output_address(size_t i) { return addresses_[inputs().size() + i]; }

  void place_tensors() {
    constexpr DevicePointer kKernelAlignment = 16;
    const auto place = [&](const Binding& tensor, int64_t offset_of_copy) {
      const bool serves = tensor.on_gpu && address_of(tensor) % kKernelAlignment == 0;
      return serves ? address_of(tensor) : memory_.address + offset_of_copy;
    };
    for (size_t i = 0; i < inputs().size(); ++i) input_address(i) = place(inputs()[i], layout_.inputs[i]);
    for (size_t i = 0; i < outputs().size(); ++i) output_address(i) = place(outputs()[i], layout_.outputs[i]);
  }

  void copy_inputs() {
    for (size_t i = 0; i < inputs().size(); ++i) {
      const Binding& input = inputs()[i];
      const std::span<const std::byte> bytes = bytes_of(input.data, sizes().inputs()[i]);
      if (!input.on_gpu) {
        stream_.upload(input_address(i), bytes);
      } else if (input_address(i) != address_of(input)) {
        stream_.copy(input_address(i), address_of(input), std::ssize(bytes));
      }
    }
  }

  void copy_outputs() {
    for (size_t i = 0; i < outputs().size(); ++i) {
      const Binding& output = outputs()[i];
      const std::span<std::byte> bytes = bytes_of(output.data, sizes().outputs()[i]);
      if (!output.on_gpu) {
        stream_.download(bytes, output_address(i));
      } else if (output_address(i) != address_of(output)) {
        stream_.copy(address_of(output), output_address(i), std::ssize(bytes));
      }
    }
  }

  static std::span<std::byte> bytes_of(void* data, const sureshot_tensor& tensor) {
    return {static_cast<std::byte*>(data), tensor.bytes};
  }

  void run_and_wait(int64_t* nanoseconds) {
    place_tensors();
    const cuda::Resource none;
    const cuda::Resource& first = uploader_ ? none : graph();
    stream_.upload(memory_.address + layout_.symbols, std::as_bytes(sizes().symbols()));
    if (has_tensors_on_gpu()) stream_.follow_default_stream(ready_);
    copy_inputs();
    if (nanoseconds != nullptr && uploader_) {
      upload_and_time(nanoseconds);
    } else if (nanoseconds != nullptr) {
      launch_and_time(first, nanoseconds);
    } else if (uploader_) {
      uploader_->run(stream_, [&](int64_t i) {
        launch(manifest_.kernels[i]);
        fetch_symbols(std::span(manifest_.kernels).subspan(i, 1));
      });
    } else {
      if (first) stream_.replay(first);
      for (size_t i = 0; i < phases_.size(); ++i) {
        if (i > 0 || !first) launch(phases_[i]);
        fetch_symbols(phases_[i]);
      }
    }
    sizes().settle();
    copy_outputs();
    stream_.download(std::as_writable_bytes(std::span(status_)), memory_.address + layout_.status);
    stream_.wait();
  }

  /// Waits for those that these kernels set.
  void fetch_symbols(Phase kernels) {
    if (std::ranges::none_of(kernels, &artifact::Kernel::sets_symbol)) return;
    stream_.download(std::as_writable_bytes(sizes().symbols()), memory_.address + layout_.symbols);
    stream_.wait();
  }

  void launch(Phase kernels) {
    for (const artifact::Kernel& kernel : kernels) launch(kernel);
  }

  void launch(const artifact::Kernel& kernel) {
    const int64_t blocks = kernel.tasks_at(sizes().symbols());
    if (blocks == 0) return;
    std::vector<DevicePointer> arguments;
    for (const artifact::Buffer& buffer : kernel.buffers) arguments.push_back(address_of(buffer));
    stream_.launch(engine_.kernels[kernel.entry], blocks, std::move(arguments));
  }

  DevicePointer address_of(const artifact::Buffer& buffer) {
    switch (buffer.space) {
      case Space::Input: return input_address(buffer.index) + buffer.offset;
      case Space::Output: return output_address(buffer.index) + buffer.offset;
      case Space::Weights: return engine_.weights.address + buffer.offset;
      default: return memory_.address + layout_.offset_of(buffer);
    }
  }

  std::vector<cuda::Resource> make_marks(size_t count) const {
    std::vector<cuda::Resource> marks(count);
    for (cuda::Resource& mark : marks) mark = stream_.make_event();
    return marks;
  }

  void launch_and_time(const cuda::Resource& graph, int64_t* nanoseconds) {
    const std::vector<cuda::Resource> marks = make_marks(manifest_.kernels.size() + 1);

    // Queueing a launch takes the host longer than most kernels run, so it gets a head start.
    constexpr int kHeadStartRuns = 8;
    for (int i = 0; i < kHeadStartRuns && graph && !engine_.device.is_emulated(); ++i) stream_.replay(graph);
    stream_.record(marks.front());
    for (size_t i = 0; i < manifest_.kernels.size(); ++i) {
      launch(manifest_.kernels[i]);
      stream_.record(marks[i + 1]);
      fetch_symbols(std::span(manifest_.kernels).subspan(i, 1));
    }
    stream_.wait();
    for (size_t i = 0; i + 1 < marks.size(); ++i)
      nanoseconds[i] = static_cast<int64_t>(1000 * stream_.microseconds(marks[i], marks[i + 1]));
  }

  /// Each launch has two marks, so that its wait for weights is left out.
  void upload_and_time(int64_t* nanoseconds) {
    const std::vector<cuda::Resource> starts = make_marks(manifest_.kernels.size());
    const std::vector<cuda::Resource> ends = make_marks(manifest_.kernels.size());
    uploader_->run(stream_, [&](int64_t i) {
      stream_.record(starts[i]);
      launch(manifest_.kernels[i]);
      stream_.record(ends[i]);
      fetch_symbols(std::span(manifest_.kernels).subspan(i, 1));
    });
    stream_.wait();
    for (size_t i = 0; i < starts.size(); ++i)
      nanoseconds[i] = static_cast<int64_t>(1000 * stream_.microseconds(starts[i], ends[i]));
  }

  const CudaEngine& engine_;
  const artifact::Manifest& manifest_;
  std::vector<Phase> phases_;
  artifact::DeviceLayout layout_;
  cuda::Allocation memory_;
  cuda::Stream stream_;
  std::list<Graph> graphs_;  // the latest first
  std::optional<Uploader> uploader_;
  std::vector<uint32_t> status_;
  cuda::Resource ready_;
  std::vector<DevicePointer> addresses_;  // where the kernels find the inputs, and then the outputs
  bool has_clear_words_ = false;          // the status and the counters, as a good run leaves them
};

std::unique_ptr<Context> CudaEngine::make_context() const { return std::make_unique<CudaContext>(*this); }

}  // namespace

std::unique_ptr<Engine> cuda_engine(const artifact::Artifact& artifact, const cuda::Driver& driver) {
  return std::make_unique<CudaEngine>(artifact, driver);
}

}  // namespace sureshot::runtime
