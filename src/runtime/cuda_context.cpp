#include "runtime/cuda_context.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "artifact/state.h"
#include "runtime/cuda/graph_cache.h"
#include "runtime/cuda/symbol_mirror.h"
#include "runtime/device_memory.h"
#include "runtime/device_tensors.h"
#include "runtime/uploader.h"

namespace sureshot::runtime {
namespace {

using artifact::Kernel;
using artifact::Space;
using cuda::DevicePointer;

/// One allocation holds all that a run writes, the copies of its inputs and outputs too, but for a state and
/// what has an open size. So for one shape every pointer is fixed, and the launches of the first segment can
/// be one graph: unless the host has to feed them their weights, or they are a loop's.
class CudaContext : public Context {
 public:
  CudaContext(const CudaProgram& program, TensorPool& pool, const std::shared_ptr<const cuda::Stream>& stream)
      : Context(program.artifact.manifest, 0, device_allocator(program.device, stream),
                device_state_memory(program.device, stream)),
        program_(program),
        manifest_(program.artifact.manifest),
        loops_(loops_of(manifest_.script)),
        pool_(pool),
        layout_(manifest_),
        memory_(program.device.allocate(layout_.bytes, "the arena")),
        stream_(*stream),
        symbols_(stream_, sizes().symbols(), memory_.address + layout_.symbols),
        inputs_("input", callers_inputs(manifest_), memory_.address, layout_.inputs, kept_buffers()),
        outputs_("output", callers_outputs(manifest_), memory_.address, layout_.outputs, kept_buffers()),
        status_(layout_.status_bytes / sizeof(uint32_t)),
        ready_(stream_.make_event(cuda::kUntimedEvent)) {
    if (!manifest_.cuda.value().uploads.empty()) {
      uploader_.emplace(program.device, program.artifact, memory_.address);
    } else if (manifest_.symbols.empty() && !manifest_.open_plan && !has_state(manifest_) &&
               !manifest_.kernels.empty()) {
      const int first = manifest_.kernels.front().segment;
      graphs_.foresee(graph_key(first), capture(first));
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
    has_clear_words_ = failed_launch() < 0;
    return failed_launch();
  }

 private:
  void grow_output(size_t index, int64_t bytes) override { outputs_.grow(index, bytes); }

  int64_t failed_launch() const {
    const auto failed = std::ranges::find_if(status_, [](uint32_t word) { return word != 0; });
    return failed == status_.end() ? -1 : failed - status_.begin();
  }

  /// A graph has the numbers of blocks and the pointers built in. Kernels read the seed as they run.
  cuda::GraphCache::Key graph_key(int segment) {
    cuda::GraphCache::Key key{segment};
    for (const DeviceTensors* tensors : {&inputs_, &outputs_})
      std::ranges::copy(tensors->addresses(), std::back_inserter(key));
    for (const GrowingBuffer& buffer : kept_buffers().all())
      key.push_back(std::bit_cast<int64_t>(buffer.data()));
    state_update().list_addresses(key);
    for (size_t i = 0; i < manifest_.symbols.size(); ++i) {
      if (!manifest_.symbols[i].is_seed) key.push_back(sizes().symbols()[i]);
    }
    return key;
  }

  /// For a kernel of the present segment.
  int64_t blocks_of(const Kernel& kernel) const {
    return tasks_of(kernel.segment)[&kernel - kernels_of(kernel.segment).data()];
  }

  /// For the present sizes and addresses; or null if it launches nothing.
  cuda::Resource capture(int segment) {
    const auto launches = [&](const Kernel& kernel) { return blocks_of(kernel) > 0; };
    if (std::ranges::none_of(kernels_of(segment), launches)) return nullptr;
    return stream_.capture([&] { launch(kernels_of(segment)); });
  }

  cuda::Resource graph_for(int segment) {
    const auto repeats_it = [&](const Interval& loop) { return loop.min <= segment && segment <= loop.max; };
    if (segment < 0 || uploader_ || std::ranges::any_of(loops_, repeats_it)) return nullptr;
    return graphs_.graph_for(graph_key(segment), [&] { return capture(segment); });
  }

  void run_and_wait(int64_t* nanoseconds) {
    begin_run(nanoseconds);
    symbols_.reset();
    std::ranges::fill(status_, 0);
    inputs_.place(inputs(), sizes().inputs());
    if (!sizes().data_decides_outputs()) allocate_on_gpu(pool_, outputs(), sizes().outputs());
    outputs_.place(outputs(), sizes().outputs());
    const int first = next_segment();
    const cuda::Resource graph = graph_for(first);
    if (has_tensors_on_gpu()) stream_.follow_default_stream(ready_);
    inputs_.copy_in(stream_, inputs(), sizes().inputs());
    if (uploader_) {
      run_with_uploads(*uploader_, first, nanoseconds);
    } else {
      run_segments(first, graph, nanoseconds);
    }
    if (failed_launch() < 0) {
      outputs_.copy_out(stream_, pool_, outputs(), sizes().outputs());
      download_status();
    }
    stream_.wait();
  }

  void download_status() {
    stream_.download(std::as_writable_bytes(std::span(status_)), memory_.address + layout_.status);
  }

  /// The next segment, once this one is queued; or -1. The host waits for the symbols that it sets. Those may
  /// follow from an index that was out of range, so it then looks at the status too.
  int segment_after(int segment) {
    if (sets_symbols(segment)) {
      download_status();
      symbols_.fetch();
      if (failed_launch() >= 0) return -1;
    }
    return next_segment();
  }

  /// The graph, if there is one, is that of the first.
  void run_segments(int first, cuda::Resource graph, int64_t* nanoseconds) {
    for (int segment = first; segment >= 0; segment = segment_after(segment), graph = nullptr) {
      symbols_.send();
      if (nanoseconds != nullptr) {
        launch_and_time(kernels_of(segment), graph, nanoseconds);
      } else if (graph) {
        stream_.replay(graph);
      } else {
        launch(kernels_of(segment));
      }
    }
  }

  /// Each launch has two marks, so that its wait for weights is left out of its time.
  void run_with_uploads(const Uploader& uploader, int segment, int64_t* nanoseconds) {
    const std::vector<cuda::Resource> marks =
        make_marks(nanoseconds == nullptr ? 0 : 2 * manifest_.kernels.size());
    uploader.run(stream_, [&](int64_t i) {
      if (segment < 0) return;
      const Kernel& kernel = manifest_.kernels[i];
      symbols_.send();
      if (!marks.empty()) stream_.record(marks[2 * i]);
      launch(kernel);
      if (!marks.empty()) stream_.record(marks[2 * i + 1]);
      if (&kernel == &kernels_of(segment).back()) segment = segment_after(segment);
    });
    if (marks.empty() || failed_launch() >= 0) return;
    stream_.wait();
    for (size_t i = 0; i < manifest_.kernels.size(); ++i)
      nanoseconds[i] = nanoseconds_between(marks[2 * i], marks[2 * i + 1]);
  }

  /// The first waits for all that was queued before it, as any launch does.
  void launch(std::span<const Kernel> kernels) {
    bool follows_one = false;
    for (const Kernel& kernel : kernels) follows_one |= launch(kernel, follows_one && program_.overlaps);
  }

  /// Returns whether it has any blocks.
  bool launch(const Kernel& kernel, bool overlaps = false) {
    const int64_t blocks = blocks_of(kernel);
    if (blocks <= 0) return false;
    std::vector<DevicePointer> arguments;
    for (const artifact::Buffer& buffer : kernel.buffers)
      arguments.push_back(address_of(buffer) + buffer.shift.evaluate(sizes().symbols()));
    stream_.launch(program_.kernels[kernel.entry], blocks, std::move(arguments), overlaps);
    return true;
  }

  DevicePointer address_of(const artifact::Buffer& buffer) {
    if (is_movable(buffer)) return on_device(base_of(buffer)) + buffer.offset;
    switch (buffer.space) {
      case Space::Input: return inputs_.addresses()[buffer.index] + buffer.offset;
      case Space::Output: return outputs_.addresses()[buffer.index] + buffer.offset;
      case Space::Weights: return program_.weights.address + buffer.offset;
      default: return memory_.address + layout_.offset_of(buffer);
    }
  }

  std::vector<cuda::Resource> make_marks(size_t count) const {
    std::vector<cuda::Resource> marks(count);
    for (cuda::Resource& mark : marks) mark = stream_.make_event();
    return marks;
  }

  int64_t nanoseconds_between(const cuda::Resource& from, const cuda::Resource& to) const {
    return static_cast<int64_t>(1000 * stream_.microseconds(from, to));
  }

  void launch_and_time(std::span<const Kernel> kernels, const cuda::Resource& graph, int64_t* nanoseconds) {
    const std::vector<cuda::Resource> marks = make_marks(kernels.size() + 1);

    // Queueing a launch takes the host longer than most kernels run, so it gets a head start. But a state
    // must be updated only once.
    constexpr int kHeadStartRuns = 8;
    const bool may_repeat = graph && !has_state(manifest_) && !program_.device.is_emulated();
    for (int i = 0; i < kHeadStartRuns && may_repeat; ++i) stream_.replay(graph);
    stream_.record(marks.front());
    for (size_t i = 0; i < kernels.size(); ++i) {
      launch(kernels[i]);
      stream_.record(marks[i + 1]);
    }
    stream_.wait();
    for (size_t i = 0; i < kernels.size(); ++i)
      nanoseconds[&kernels[i] - manifest_.kernels.data()] += nanoseconds_between(marks[i], marks[i + 1]);
  }

  const CudaProgram& program_;
  const artifact::Manifest& manifest_;
  std::vector<Interval> loops_;
  TensorPool& pool_;
  artifact::DeviceLayout layout_;
  cuda::Allocation memory_;
  const cuda::Stream& stream_;  // the allocator owns it
  cuda::SymbolMirror symbols_;
  DeviceTensors inputs_;
  DeviceTensors outputs_;
  cuda::GraphCache graphs_;
  std::optional<Uploader> uploader_;
  std::vector<uint32_t> status_;
  cuda::Resource ready_;
  bool has_clear_words_ = false;  // the status and the counters, as a good run leaves them
};

}  // namespace

std::unique_ptr<Context> cuda_context(const CudaProgram& program, TensorPool& pool) {
  return std::make_unique<CudaContext>(program, pool, std::make_shared<const cuda::Stream>(program.device));
}

}  // namespace sureshot::runtime
