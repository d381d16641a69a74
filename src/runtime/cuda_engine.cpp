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

  const artifact::Artifact& artifact;
  const artifact::Manifest& manifest;
  cuda::Device device;
  std::vector<cuda::LoadedKernel> kernels;
  cuda::Allocation weights;  // unless each run uploads them
};

/// One allocation holds all that a run writes, the copies of its inputs and outputs too. So every pointer is
/// fixed, and the launches for one shape are one graph: unless the host has to feed them their weights, or up
/// to the first that sets a symbol.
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
        status_(layout_.status_bytes / sizeof(uint32_t)) {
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
    cuda::Resource launches;  // null if there are none
  };

  /// Of the first phase, for the present sizes. The least recently used gives way.
  const cuda::Resource& graph() {
    constexpr size_t kMostGraphs = 32;
    const std::span<const int64_t> symbols = sizes().symbols();
    const auto known =
        std::ranges::find_if(graphs_, [&](const Graph& g) { return std::ranges::equal(g.symbols, symbols); });
    if (known != graphs_.end()) {
      graphs_.splice(graphs_.begin(), graphs_, known);
      return graphs_.front().launches;
    }
    const Phase first = phases_.empty() ? Phase() : phases_.front();
    const bool has_work =
        std::ranges::any_of(first, [&](const auto& kernel) { return kernel.tasks_at(symbols) > 0; });
    if (graphs_.size() == kMostGraphs) graphs_.pop_back();
    graphs_.push_front(
        {{symbols.begin(), symbols.end()}, has_work ? stream_.capture([&] { launch(first); }) : nullptr});
    return graphs_.front().launches;
  }

  static std::span<std::byte> bytes_of(void* data, const sureshot_tensor& tensor) {
    return {static_cast<std::byte*>(data), tensor.bytes};
  }

  void run_and_wait(int64_t* nanoseconds) {
    const cuda::Resource none;
    const cuda::Resource& first = uploader_ ? none : graph();
    stream_.upload(memory_.address + layout_.symbols, std::as_bytes(sizes().symbols()));
    for (size_t i = 0; i < inputs().size(); ++i)
      stream_.upload(memory_.address + layout_.inputs[i], bytes_of(inputs()[i], sizes().inputs()[i]));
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
        if (i > 0) launch(phases_[i]);
        fetch_symbols(phases_[i]);
      }
    }
    sizes().settle();
    for (size_t i = 0; i < outputs().size(); ++i)
      stream_.download(bytes_of(outputs()[i], sizes().outputs()[i]), memory_.address + layout_.outputs[i]);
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
    for (const artifact::Buffer& buffer : kernel.buffers) {
      arguments.push_back(buffer.space == Space::Weights ? engine_.weights.address + buffer.offset
                                                         : memory_.address + layout_.offset_of(buffer));
    }
    stream_.launch(engine_.kernels[kernel.entry], blocks, std::move(arguments));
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
  bool has_clear_words_ = false;  // the status and the counters, as a good run leaves them
};

std::unique_ptr<Context> CudaEngine::make_context() const { return std::make_unique<CudaContext>(*this); }

}  // namespace

std::unique_ptr<Engine> cuda_engine(const artifact::Artifact& artifact, const cuda::Driver& driver) {
  return std::make_unique<CudaEngine>(artifact, driver);
}

}  // namespace sureshot::runtime
