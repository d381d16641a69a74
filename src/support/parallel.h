#pragma once

#include <cstddef>
#include <functional>

namespace sureshot {

/// Calls `work` for each number below `count`, on all cores that the caller may use. If any calls throw, the
/// one with the lowest number is thrown again here. The caller's watcher hears of the progress.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

}  // namespace sureshot
