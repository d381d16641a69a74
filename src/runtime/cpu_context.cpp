#include "runtime/cpu_context.h"

#include "artifact/pace.h"
#include "artifact/state.h"
#include "runtime/core/steps.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

using artifact::Space;
using Cell = FormulaTable::Cell;

/// Prefetchers stop at the end of a page, so threads with pages of their own share no lines.
constexpr int64_t kScratchAlignment = 4096;

int64_t scratch_stride(const artifact::Manifest& manifest) {
  return checked_mul(ceil_div(manifest.scratch_bytes_per_thread, kScratchAlignment), kScratchAlignment);
}

int64_t largest_that_may_be_empty(std::span<const artifact::Tensor> tensors) {
  int64_t bytes = 0;
  for (const artifact::Tensor& tensor : tensors) {
    if (element_count(tensor.shape).range().min == 0) bytes = std::max(bytes, byte_size(tensor));
  }
  return bytes;
}

size_t count_buffers(const artifact::Manifest& manifest) {
  size_t count = 0;
  for (const artifact::Kernel& kernel : manifest.kernels) count += kernel.buffers.size();
  return count;
}

/// The pool and the kernels' floating-point mode, for all the segments of a run.
class Turn {
 public:
  explicit Turn(sureshot_pool* pool) : turn_(sureshot_begin_turn(pool)) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { sureshot_end_turn(&turn_); }

  int64_t run(const sureshot_program& program, int64_t* nanoseconds) const {
    return sureshot_run_in_turn(&turn_, &program, nanoseconds);
  }

 private:
  sureshot_turn turn_;
};

/// The arena, each thread's scratch, and the launches with their pointers resolved.
class CpuContext : public Context {
 public:
  explicit CpuContext(const CpuProgram& program)
      : Context(program.artifact.manifest, program.target, page_allocator(), host_state_memory()),
        program_(program),
        manifest_(program.artifact.manifest),
        blank_(largest_that_may_be_empty(callers_inputs(manifest_))),
        segments_(segments_of(manifest_).size()) {
    const int64_t stride = scratch_stride(manifest_);
    const int64_t scratch_bytes = checked_mul(stride, program.threads);
    memory_ = Pages(checked_add(scratch_bytes, fixed_arena_bytes(manifest_)));
    fixed_arena_ = memory_.data() + scratch_bytes;

    pointers_.reserve(count_buffers(manifest_));  // launches and patches point into it
    launches_.reserve(manifest_.kernels.size());  // and segments into this
    for (const artifact::Kernel& kernel : manifest_.kernels) add_launch(kernel);
    for (Segment& segment : segments_) {
      segment.program.symbols = sizes().symbols().data();
      segment.program.scratch = reinterpret_cast<char*>(memory_.data());
      segment.program.scratch_stride = stride;
    }

    for (const artifact::Tensor& output : callers_outputs(manifest_))
      results_.push_back({GrowingBuffer(heap_allocator(), "the output " + in_quotes(output.name))});
    for (const artifact::Growth& growth : manifest_.growths) {
      if (growth.space == Space::Output) results_[growth.index].grows = true;
    }
  }

  int64_t run(int64_t* nanoseconds) override {
    if (has_tensors_on_gpu()) refuse_gpu();
    for (size_t i = 0; i < inputs().size(); ++i) {
      if (sizes().inputs()[i].bytes == 0) inputs()[i].data = blank_.data();
    }
    begin_run(nanoseconds);
    try {
      begin_results();
      const int64_t failed = run_segments(nanoseconds);
      end_results(failed < 0);
      return failed;
    } catch (...) {
      end_results(false);
      throw;
    }
  }

 private:
  /// A kernel's pointer that moves.
  struct Patch {
    void** pointer;
    void* const* base;
    int64_t offset;
    Cell shift;
  };

  /// Of a launch whose expected time varies.
  struct Estimate {
    sureshot_launch* launch;
    Cell amount;
    artifact::Pace pace;
  };

  struct Segment {
    sureshot_program program{};
    std::vector<Estimate> estimates;
    std::vector<Patch> patches;        // for each time that it runs
    std::vector<Patch> block_patches;  // for each time that blocks have moved
    int64_t block_moves = -1;
    int64_t task_changes = -1;
  };

  /// An output, in a run that has to allocate it.
  struct Result {
    GrowingBuffer buffer;
    bool grows = false;  // the segments that write it say how large it is
    bool is_wanted = false;
  };

  void add_launch(const artifact::Kernel& kernel) {
    launches_.push_back({.kernel = reinterpret_cast<sureshot_kernel*>(program_.code.data() + kernel.entry),
                         .buffers = pointers_.data() + pointers_.size(),
                         .step = kernel.step,
                         .symbol_offset = kernel.symbol_offset});
    Segment& segment = segments_[kernel.segment];
    if (segment.program.launch_count++ == 0) segment.program.launches = &launches_.back();
    if (kernel.target != program_.target) return;
    if (const auto [amount, pace] = artifact::work_of(kernel); amount.is_constant()) {
      launches_.back().expected_ns = pace.nanoseconds_for(amount.value());
    } else if (program_.threads > 1) {
      segment.estimates.push_back({&launches_.back(), sizes().formulas().add(amount), pace});
    }
    for (const artifact::Buffer& buffer : kernel.buffers) add_pointer(buffer, segment);
  }

  void add_pointer(const artifact::Buffer& buffer, Segment& segment) {
    void*& pointer = pointers_.emplace_back();
    const auto patch = [&](void* const& base) -> Patch {
      return {&pointer, &base, buffer.offset, sizes().formulas().add(buffer.shift)};
    };
    const bool is_shifted = buffer.shift != 0;
    if (is_movable(buffer)) {
      const bool moves_with_blocks = buffer.space == Space::Block && !is_shifted;
      return (moves_with_blocks ? segment.block_patches : segment.patches).push_back(patch(base_of(buffer)));
    }
    switch (buffer.space) {
      case Space::Input: segment.patches.push_back(patch(inputs()[buffer.index].data)); break;
      case Space::Output: segment.patches.push_back(patch(outputs()[buffer.index].data)); break;
      case Space::Weights:
        pointer = const_cast<std::byte*>(program_.artifact.weights.data()) + buffer.offset;
        break;
      case Space::Symbols: pointer = std::as_writable_bytes(sizes().symbols()).data() + buffer.offset; break;
      default:
        pointer = static_cast<std::byte*>(fixed_arena_) + buffer.offset;
        if (is_shifted) segment.patches.push_back(patch(fixed_arena_));
    }
  }

  int64_t run_segments(int64_t* nanoseconds) {
    std::vector<int64_t> times(nanoseconds == nullptr ? 0 : launches_.size());
    const Turn turn(program_.pool.get());
    for (int number = next_segment(); number >= 0; number = next_segment()) {
      const sureshot_program& program = updated(number);
      const int64_t first = program.launches - launches_.data();
      const int64_t failed = turn.run(program, nanoseconds == nullptr ? nullptr : times.data());
      if (failed >= 0) return first + failed;
      for (int64_t i = 0; nanoseconds != nullptr && i < program.launch_count; ++i)
        nanoseconds[first + i] += times[i];
    }
    return -1;
  }

  const sureshot_program& updated(int number) {
    Segment& segment = segments_[number];
    const FormulaTable& formulas = sizes().formulas();
    const auto apply = [&](const std::vector<Patch>& patches) {
      for (const auto& [pointer, base, offset, shift] : patches)
        *pointer = static_cast<std::byte*>(*base) + offset + formulas[shift];
    };
    apply(segment.patches);
    if (std::exchange(segment.block_moves, block_moves()) != block_moves()) apply(segment.block_patches);
    if (const TaskCounts& tasks = tasks_of(number);
        std::exchange(segment.task_changes, tasks.changes()) != tasks.changes()) {
      for (int64_t i = 0; i < segment.program.launch_count; ++i) segment.program.launches[i].tasks = tasks[i];
    }
    for (const auto& [launch, amount, pace] : segment.estimates)
      launch->expected_ns = pace.nanoseconds_for(formulas[amount]);
    return segment.program;
  }

  void begin_results() {
    for (size_t i = 0; i < results_.size(); ++i) results_[i].is_wanted = outputs()[i].data == nullptr;
    for (size_t i = 0; i < results_.size(); ++i)
      grow_output(i, results_[i].grows ? 0 : static_cast<int64_t>(sizes().outputs()[i].bytes));
  }

  void grow_output(size_t index, int64_t bytes) override {
    if (!results_[index].is_wanted) return;
    results_[index].buffer.grow_to(bytes);
    outputs()[index].data = results_[index].buffer.data();
  }

  void end_results(bool are_good) {
    for (size_t i = 0; i < results_.size(); ++i) {
      if (!results_[i].is_wanted) continue;
      if (are_good) grow_output(i, static_cast<int64_t>(sizes().outputs()[i].bytes));
      outputs()[i].owner = results_[i].buffer.release();
      if (!are_good) outputs()[i] = {};
    }
  }

  const CpuProgram& program_;
  const artifact::Manifest& manifest_;
  Pages memory_;
  void* fixed_arena_ = nullptr;
  Pages blank_;  // stands in for an empty input, of which a failing lookup still reads the first row
  std::vector<void*> pointers_;  // of all launches, end to end
  std::vector<sureshot_launch> launches_;
  std::vector<Segment> segments_;
  std::vector<Result> results_;
};

}  // namespace

std::unique_ptr<Context> cpu_context(const CpuProgram& program) {
  return std::make_unique<CpuContext>(program);
}

void refuse_gpu() {
  refuse(
      "this model was compiled for a CPU, so its tensors cannot lie on a GPU; compile it with --target cuda");
}

}  // namespace sureshot::runtime
