#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace sureshot {

/// Gives up the GIL for its lifetime. pybind11's guard aborts the process if a daemon thread comes back while
/// the interpreter exits, since Python then ends the thread by unwinding it. This one lets it sleep.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace sureshot
