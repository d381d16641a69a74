#include "runtime/cuda_context.h"

#include <algorithm>
#include <optional>

#include "artifact/device_layout.h"
#include "runtime/cuda/graph_cache.h"
#include "runtime/cuda/stream.h"
#include "runtime/uploader.h"

namespace sureshot::runtime {
namespace {

using artifact::Space;
using cuda::DevicePointer;

/// One allocation holds all that a run writes, the copies of its inputs and outputs too. So every pointer is
/// fixed, and the launches for one shape can be one graph: unless the host has to feed them their weights, or
/// up to the first that sets a symbol. Tensors that lie on the GPU already are used there, and their
/// addresses are then part of the graph.
class CudaContext : public Context {
 public:
  explicit CudaContext(const CudaProgram& program)
      : Context(program.artifact.manifest),
        program_(program),
        manifest_(program.artifact.manifest),
        phases_(segments_of(manifest_)),
        layout_(manifest_),
        memory_(program.device.allocate(layout_.bytes, "the arena")),
        stream_(program.device),
        status_(layout_.status_bytes / sizeof(uint32_t)),
        ready_(stream_.make_event(cuda::kUntimedEvent)),
        addresses_(inputs().size() + outputs().size()) {
    place_tensors();
    if (!manifest_.cuda.value().uploads.empty()) {
      uploader_.emplace(program.device, program.artifact, memory_.address);
    } else if (manifest_.symbols.empty()) {
      graphs_.foresee(graph_key(), capture());
    }
  }

  int64_t run(int64_t* nanoseconds) override {
    const cuda::Device::Current current(program_.device);
    stream_.require_usable();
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

  cuda::GraphCache::Key graph_key() {
    cuda::GraphCache::Key key(addresses_.begin(), addresses_.end());
    std::ranges::copy(sizes().symbols(), std::back_inserter(key));
    return key;
  }

  /// The first phase, for the present sizes and addresses; or null if it launches nothing.
  cuda::Resource capture() {
    const Phase first = phases_.empty() ? Phase() : phases_.front();
    const auto launches = [&](const artifact::Kernel& kernel) {
      return kernel.tasks_at(sizes().symbols()) > 0;
    };
    return std::ranges::any_of(first, launches) ? stream_.capture([&] { launch(first); }) : nullptr;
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
    const cuda::Resource first =
        uploader_ ? nullptr : graphs_.graph_for(graph_key(), [&] { return capture(); });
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

  /// The first waits for all that was queued before it, as any launch does.
  void launch(Phase kernels) {
    bool follows_one = false;
    for (const artifact::Kernel& kernel : kernels)
      follows_one |= launch(kernel, follows_one && program_.overlaps);
  }

  /// Returns whether it has any blocks.
  bool launch(const artifact::Kernel& kernel, bool overlaps = false) {
    const int64_t blocks = kernel.tasks_at(sizes().symbols());
    if (blocks == 0) return false;
    std::vector<DevicePointer> arguments;
    for (const artifact::Buffer& buffer : kernel.buffers) arguments.push_back(address_of(buffer));
    stream_.launch(program_.kernels[kernel.entry], blocks, std::move(arguments), overlaps);
    return true;
  }

  DevicePointer address_of(const artifact::Buffer& buffer) {
    switch (buffer.space) {
      case Space::Input: return input_address(buffer.index) + buffer.offset;
      case Space::Output: return output_address(buffer.index) + buffer.offset;
      case Space::Weights: return program_.weights.address + buffer.offset;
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
    for (int i = 0; i < kHeadStartRuns && graph && !program_.device.is_emulated(); ++i) stream_.replay(graph);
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

  const CudaProgram& program_;
  const artifact::Manifest& manifest_;
  std::vector<Phase> phases_;
  artifact::DeviceLayout layout_;
  cuda::Allocation memory_;
  cuda::Stream stream_;
  cuda::GraphCache graphs_;
  std::optional<Uploader> uploader_;
  std::vector<uint32_t> status_;
  cuda::Resource ready_;
  std::vector<DevicePointer> addresses_;  // where the kernels find the inputs, and then the outputs
  bool has_clear_words_ = false;          // the status and the counters, as a good run leaves them
};

}  // namespace

std::unique_ptr<Context> cuda_context(const CudaProgram& program) {
  return std::make_unique<CudaContext>(program);
}

}  // namespace sureshot::runtime
