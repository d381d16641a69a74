#include <algorithm>
#include <cstring>

#include "driver/generate.h"
#include "loop/workspace.h"
#include "runtime/core/steps.h"
#include "support/cache_line.h"
#include "support/error.h"
#include "tuner/stopwatch.h"

namespace sureshot::tuner {
namespace {

#if defined(__x86_64__)
__attribute__((target("clflushopt"))) void evict(std::byte* data, size_t bytes) {
  const bool is_unordered = __builtin_cpu_supports("clflushopt");
  for (size_t i = 0; i < bytes; i += kCacheLine)
    is_unordered ? __builtin_ia32_clflushopt(data + i) : __builtin_ia32_clflush(data + i);
  __builtin_ia32_mfence();
}
#else
void evict(std::byte* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i += kCacheLine)
    __asm__ volatile("dc civac, %0" : : "r"(data + i) : "memory");
  __asm__ volatile("dsb ish" : : : "memory");
}
#endif

class CpuStopwatch : public Stopwatch {
 public:
  CpuStopwatch(Trial& trial, Target target) : trial_(trial), target_(std::move(target)) {}

  void load(std::vector<Lowered> candidates) override {
    std::vector<loop::Function> functions;
    int64_t scratch_bytes = 1;
    int64_t most_workspace_bytes = 1;
    for (const Lowered& candidate : candidates) {
      functions.push_back(candidate.function);
      scratch_bytes = std::max(scratch_bytes, candidate.function.scratch_bytes);
      most_workspace_bytes = std::max(most_workspace_bytes, loop::workspace_bytes(candidate.function));
    }
    Code code = compile_for_cpu(functions, target_);
    code_ = runtime::Pages::executable(code.bytes);
    entries_ = std::move(code.entries);
    scratch_ = runtime::Pages(scratch_bytes);
    std::memset(scratch_.data(), 0, scratch_bytes);
    workspace_.assign(most_workspace_bytes, {});
    candidates_ = std::move(candidates);
  }

  double run(size_t candidate, bool) override {
    std::vector<void*> buffers;
    for (int i = 0; i < trial_.kernel().inputs.size(); ++i) {
      const std::span<std::byte> bytes = trial_.operand(candidates_[candidate], i);
      if (trial_.kernel().inputs[i].constant) evict(bytes.data(), bytes.size());
      buffers.push_back(bytes.data());
    }
    buffers.push_back(trial_.output().data());
    buffers.push_back(workspace_.data());

    sureshot_launch launch{reinterpret_cast<sureshot_kernel*>(code_.data() + entries_[candidate]),
                           buffers.data(), candidates_[candidate].function.tasks.value()};
    const sureshot_program program{&launch, 1, nullptr, reinterpret_cast<char*>(scratch_.data())};
    int64_t nanoseconds = 0;
    if (sureshot_run_steps(&program, nullptr, &nanoseconds) >= 0)
      refuse("the kernel does not accept indices of 0 and 1");
    return std::max<int64_t>(nanoseconds, 1) / 1000.0;
  }

 private:
  Trial& trial_;
  Target target_;
  std::vector<Lowered> candidates_;
  runtime::Pages code_;
  std::vector<int64_t> entries_;
  runtime::Pages scratch_;
  std::vector<std::byte> workspace_;
};

}  // namespace

std::unique_ptr<Stopwatch> cpu_stopwatch(Trial& trial, const Target& target) {
  // Code for an earlier level of this CPU runs here too, but its schedules must be for these caches.
  const Target host = host_target();
  if (!missing_on_host(target).empty() || target.l1_bytes != host.l1_bytes ||
      target.l2_bytes != host.l2_bytes)
    refuse("timings are taken on this machine's CPU, and the target is another; give --target host");
  return std::make_unique<CpuStopwatch>(trial, target);
}

}  // namespace sureshot::tuner
