#include "runtime/stop_check.h"

#include <cfenv>
#include <ctime>

#include "support/error.h"

namespace sureshot::runtime {
namespace {

/// Python's check may wait 5 ms for the interpreter's lock, and nobody notices a delay of this length.
constexpr std::chrono::milliseconds kInterval{100};

thread_local StopCheck threads_check;

/// Good to a few milliseconds. The exact clock takes as long to read as a small trip does to run.
std::chrono::nanoseconds coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The caller's code must not inherit the kernels' mode, in which denormals are zero.
bool call_in_default_float_mode(StopCheck::Function function, void* context) {
  std::fenv_t kernels_mode;
  std::fegetenv(&kernels_mode);
  std::fesetenv(FE_DFL_ENV);
  const bool result = function(context);
  std::fesetenv(&kernels_mode);
  return result;
}

}  // namespace

void StopCheck::set(Function should_stop, void* context) {
  threads_check.should_stop_ = should_stop;
  threads_check.context_ = context;
}

void StopCheck::begin_run() { *this = threads_check; }

void StopCheck::poll() {
  if (should_stop_ == nullptr || coarse_now() < due_) return;
  if (due_.count() > 0 && call_in_default_float_mode(should_stop_, context_))
    refuse("the run was stopped, as its caller asked");
  due_ = coarse_now() + kInterval;
}

}  // namespace sureshot::runtime
