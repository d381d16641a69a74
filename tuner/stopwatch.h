#pragma once

#include <memory>
#include <string>
#include <vector>

#include "target/target.h"
#include "tuner/trial.h"

namespace sureshot::tuner {

/// Runs a kernel's candidates on a trial's operands, with their weights in no cache.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  /// Compiles candidates, in place of the earlier ones. It leaves a GPU idle.
  virtual void load(std::vector<Lowered> candidates) = 0;
  /// Returns microseconds. With `keep_result` the trial's output holds it afterwards, where it was written.
  virtual double run(size_t candidate, bool keep_result) = 0;
};

/// On the calling thread.
std::unique_ptr<Stopwatch> cpu_stopwatch(Trial& trial, const Target& target);
std::unique_ptr<Stopwatch> cuda_stopwatch(Trial& trial, const Gpu& gpu, bool emulate);

}  // namespace sureshot::tuner
