#pragma once

#include <chrono>
#include <deque>

#include "tuner/stopwatch.h"

namespace sureshot::tuner {

/// Tells how much slower than usual a machine is just now, by timing one small matrix product again and
/// again. A machine drifts with its clock rate, and with what runs on a core's other hardware thread.
class Gauge {
 public:
  /// What is usual takes time to learn, so a target's gauge lasts as long as the process.
  static Gauge& of(const Target& target);

  explicit Gauge(const Target& target);

  /// At least 1. It takes a new reading only so often that this costs a tenth of the time.
  double drift();

 private:
  using Clock = std::chrono::steady_clock;

  Trial trial_;
  std::unique_ptr<Stopwatch> stopwatch_;
  std::deque<double> readings_;  // the latest
  Clock::time_point due_;
  double drift_ = 1;
};

}  // namespace sureshot::tuner
