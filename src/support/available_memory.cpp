#include "support/available_memory.h"

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace sureshot {
namespace {

/// What the two versions of control groups call the same things.
struct Controller {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr Controller kVersion1{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
                               "total_active_file", "total_inactive_file"};
constexpr Controller kVersion2{"/sys/fs/cgroup", "/memory.max", "/memory.current", "active_file",
                               "inactive_file"};

/// Nothing if there is no such file, or it says "max".
std::optional<int64_t> number_in(const std::string& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

/// Over the lines of a table that begin with one of the keys; nothing if none does.
std::optional<int64_t> sum_in(const std::string& path, std::initializer_list<std::string_view> keys) {
  std::ifstream file(path);
  std::optional<int64_t> sum;
  std::string key;
  std::string unit;
  for (int64_t number = 0; file >> key >> number; std::getline(file, unit)) {
    if (std::ranges::count(keys, key) > 0) sum = sum.value_or(0) + number;
  }
  return sum;
}

/// Walks up to the root, which is also where a container sees its own group, whatever its path outside.
int64_t left_in_groups(const std::string& root, const Controller& names, std::string group, int64_t left) {
  for (;; group.resize(group.rfind('/'))) {
    const std::string folder = root + names.mount + group;
    const int64_t unused =
        number_in(folder + names.limit).value_or(INT64_MAX) - number_in(folder + names.usage).value_or(0);
    if (unused < left) {
      const auto cache = sum_in(folder + "/memory.stat", {names.active_cache, names.inactive_cache});
      left = unused + std::min(cache.value_or(0), left - unused);
    }
    if (group.find('/') == std::string::npos) return left;
  }
}

}  // namespace

int64_t available_memory(const std::string& root) {
  constexpr int64_t kUnknownKibibytes = int64_t{1} << 50;
  int64_t left =
      1024 * sum_in(root + "/proc/meminfo", {"MemAvailable:", "SwapFree:"}).value_or(kUnknownKibibytes);
  std::ifstream membership(root + "/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(membership, id, ':') &&
                                           std::getline(membership, controllers, ':') &&
                                           std::getline(membership, group);) {
    if (controllers.empty() || controllers == "memory")
      left = left_in_groups(root, controllers.empty() ? kVersion2 : kVersion1, group, left);
  }
  return std::max<int64_t>(left, 0);
}

}  // namespace sureshot
