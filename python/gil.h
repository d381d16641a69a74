#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace sureshot {

/// If a daemon thread takes the GIL while the interpreter exits, Python ends the thread by unwinding it. In a
/// destructor, or through the C API, that would abort the process. So such a thread sleeps here instead.
template <typename Action>
void sleep_if_python_exits(const Action& takes_gil) {
  try {
    takes_gil();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Gives up the GIL for its lifetime. Unlike pybind11's guard, it is safe in a daemon thread.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    sleep_if_python_exits([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace sureshot
