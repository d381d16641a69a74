#pragma once

#include <memory>
#include <span>

#include "target/target.h"
#include "tuner/trial.h"

namespace sureshot::tuner {

/// A kernel's candidates, compiled for one machine, and run on a trial's operands with their weights in no
/// cache.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  /// Returns microseconds. With `keep_result` the trial's output holds it afterwards, where it was written.
  virtual double run(size_t candidate, bool keep_result) = 0;
};

/// On the calling thread.
std::unique_ptr<Stopwatch> cpu_stopwatch(Trial& trial, std::span<const Lowered> candidates,
                                         const Target& target);
std::unique_ptr<Stopwatch> cuda_stopwatch(Trial& trial, std::span<const Lowered> candidates, const Gpu& gpu,
                                          bool emulate);

}  // namespace sureshot::tuner
