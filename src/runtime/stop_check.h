#pragma once

#include <chrono>

namespace sureshot::runtime {

/// Lets a caller end a run whose loop goes on for too long; see `sureshot_set_stop_check`.
class StopCheck {
 public:
  using Function = bool (*)(void* context);

  /// For the runs that this thread begins from now on. The function may be null.
  static void set(Function should_stop, void* context);

  void begin_run();
  /// Between two trips of a loop. Refuses if the caller wants to stop.
  void poll();

 private:
  Function should_stop_ = nullptr;
  void* context_ = nullptr;
  std::chrono::nanoseconds due_{};  // zero until the run's first trip has ended
};

}  // namespace sureshot::runtime
