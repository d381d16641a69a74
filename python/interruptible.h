#pragma once

#include <pybind11/pybind11.h>

#include <functional>

namespace sureshot {

/// Does a run without the GIL. Now and then during its loops, Python handles its signals and calls `check`,
/// unless that is None. An exception from either stops the run, and is thrown from here.
void run_interruptibly(const pybind11::object& check, const std::function<void()>& run);

}  // namespace sureshot
