#pragma once

#include <cstdint>
#include <string>

namespace sureshot {

/// How many more bytes this process can touch before Linux would have to kill something: the least that the
/// machine and the process's control groups have left, counting caches of files as free. That a mapping
/// succeeds says nothing of this. `root` is put before the paths of /proc and /sys.
int64_t available_memory(const std::string& root = "");

}  // namespace sureshot
