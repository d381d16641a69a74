#include "interruptible.h"

#include <sureshot/runtime.h>

#include <memory>

#include "gil.h"
#include "support/failure.h"

namespace py = pybind11;

namespace sureshot {
namespace {

struct Caller {
  PyObject* check;
  PyThreadState* thread;
};

/// An exception stays set on the caller's thread until the run has ended.
bool has_raised(PyObject* check) {
  if (PyErr_CheckSignals() != 0) return true;
  return check != Py_None && !py::reinterpret_steal<py::object>(PyObject_CallNoArgs(check));
}

bool should_stop(void* context) {
  const Caller& caller = *static_cast<const Caller*>(context);
  bool stops = false;
  sleep_if_python_exits([&] {
    PyEval_RestoreThread(caller.thread);
    stops = has_raised(caller.check);
    PyEval_SaveThread();
  });
  return stops;
}

}  // namespace

void run_interruptibly(const py::object& check, const std::function<void()>& run) {
  Caller caller{check.ptr(), PyThreadState_Get()};
  const auto clear = [](Caller*) { sureshot_set_stop_check(nullptr, nullptr); };
  const std::unique_ptr<Caller, decltype(clear)> registered(&caller);
  sureshot_set_stop_check(should_stop, &caller);
  try {
    const Unlocked unlocked;
    run();
  } catch (const Failure&) {
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    throw;
  }
}

}  // namespace sureshot
