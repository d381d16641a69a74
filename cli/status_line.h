#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "support/progress.h"

namespace sureshot::cli {

/// One line of standard error that says how long work is going, and is wiped at the end. It shows only on a
/// terminal, and not for work that is over in a blink.
class StatusLine {
 public:
  explicit StatusLine(std::string prefix = "") : prefix_(std::move(prefix)) {}
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  void show(std::string_view text);
  Watcher watcher();

 private:
  using Clock = std::chrono::steady_clock;

  std::string prefix_;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(300);
  bool is_shown_ = false;
};

}  // namespace sureshot::cli
